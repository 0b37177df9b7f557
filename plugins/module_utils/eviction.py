"""Taking nodes out of the cluster."""

from __future__ import annotations

import subprocess
import time

from . import etcd
from .api import Api, connect
from .api_paths import NODES
from .calls import Json
from .cluster_access import locate, reach
from .errors import refuse, scrub

_CONFIRMATION_SECONDS = 60


def drain(way: Json, nodes: list[Json]) -> Json:
    """All are cordoned first, so that no pod moves twice. If one cannot be drained, all are as they were."""
    _, kubectl = locate([way])
    with connect(kubectl) as api:
        open_before = [
            n["name"] for n in nodes if not (api.get(f"{NODES}/{n['name']}") or {}).get("spec", {}).get("unschedulable")
        ]
        _cordon(api, open_before, True)
        for node in nodes:
            # A dead node never confirms that a pod has gone.
            dead = [] if node["ready"] else ["--skip-wait-for-delete-timeout=1"]
            options = ["--ignore-daemonsets", "--delete-emptydir-data", f"--timeout={node['seconds']}s", *dead]
            done = subprocess.run([*kubectl, "drain", *options, "--", node["name"]], capture_output=True, text=True)
            if done.returncode:
                _cordon(api, open_before, None)
                said = list(dict.fromkeys(scrub(done.stderr).strip().splitlines()))[-6:]
                fix = "make room in the disruption budget, or delete the pods that no controller owns"
                raise refuse("\n  ".join([f"{node['name']} could not be drained", *said]), fix)
    return {}


def _cordon(api: Api, names: list[str], value: bool | None) -> None:
    for name in names:
        api.send("PATCH", f"{NODES}/{name}", {"spec": {"unschedulable": value}}, tolerate=(404,))


def remove_members(access: Json, ids: list[str]) -> Json:
    for member_id in ids:
        etcd.remove(access, member_id)
    return {}


def have_members_removed(way: Json, names: list[str], request: str, confirmation: str) -> Json:
    """Ask the distribution by one annotation on each member's Node, and wait for the other."""
    with reach(way) as api:
        for name in names:
            path, deadline = f"{NODES}/{name}", time.monotonic() + _CONFIRMATION_SECONDS
            node = api.send("PATCH", path, {"metadata": {"annotations": {request: "true"}}}, tolerate=(404,))
            while node and not node["metadata"]["annotations"].get(confirmation):
                if time.monotonic() > deadline:
                    raise refuse(
                        f"the removal of {name} from etcd is not confirmed", "read the other servers' journals"
                    )
                time.sleep(0.5)
                node = api.get(path)
    return {}
