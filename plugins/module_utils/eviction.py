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
from .nodes import ready_condition

_CONFIRMATION_SECONDS = 60
# A sick node may never confirm that a pod has gone. A silent one cannot use its grace period either.
_BY_READINESS = {
    "True": [],
    "False": ["--skip-wait-for-delete-timeout=1"],
    "Unknown": ["--skip-wait-for-delete-timeout=1", "--grace-period=1"],
}


def drain(way: Json, uids: dict[str, str], seconds: dict[str, int]) -> Json:
    """Each Node within its `seconds`. All are cordoned first, so that no pod moves twice, and uncordoned on failure."""
    _, kubectl = locate([way])
    with connect(kubectl) as api:
        nodes = {name: node for name, uid in uids.items() if (node := _as_planned(api, name, uid))}
        open_before = [name for name, node in nodes.items() if not node["spec"].get("unschedulable")]
        _cordon(api, open_before, True)
        for name, node in nodes.items():
            options = ["--ignore-daemonsets", "--delete-emptydir-data", f"--timeout={seconds[name]}s"]
            options += _BY_READINESS[ready_condition(node).get("status", "Unknown")]
            done = subprocess.run([*kubectl, "drain", *options, "--", name], capture_output=True, text=True)
            if done.returncode:
                _cordon(api, open_before, None)
                said = list(dict.fromkeys(scrub(done.stderr).strip().splitlines()))[-6:]
                fix = "make room in the disruption budget, or delete the pods that no controller owns"
                raise refuse("\n  ".join([f"{name} could not be drained", *said]), fix)
    return {}


def _as_planned(api: Api, name: str, uid: str) -> Json | None:
    node = api.get(f"{NODES}/{name}")
    if node and node["metadata"]["uid"] != uid:
        raise refuse(f"the Node {name} is newer than the plan, so it stays", "run again")
    return node


def _cordon(api: Api, names: list[str], value: bool | None) -> None:
    for name in names:
        api.send("PATCH", f"{NODES}/{name}", {"spec": {"unschedulable": value}}, tolerate=(404,))


def remove_members(access: Json, ids: list[str]) -> Json:
    for member_id in ids:
        etcd.remove(access, member_id)
    return {}


def have_members_removed(way: Json, uids: dict[str, str], request: str, confirmation: str) -> Json:
    """Ask the distribution by one annotation on each member's Node, and wait for the other."""
    with reach(way) as api:
        for name, uid in uids.items():
            path, deadline = f"{NODES}/{name}", time.monotonic() + _CONFIRMATION_SECONDS
            patch = {"metadata": {"uid": uid, "annotations": {request: "true"}}}
            node = _as_planned(api, name, uid) and api.send("PATCH", path, patch, tolerate=(404,))
            while node and not node["metadata"]["annotations"].get(confirmation):
                if time.monotonic() > deadline:
                    raise refuse(
                        f"the removal of {name} from etcd is not confirmed", "read the other servers' journals"
                    )
                time.sleep(0.5)
                node = api.get(path)
    return {}


def delete(way: Json, uids: dict[str, str]) -> Json:
    """The objects at these paths, but none that another run has made since the plan saw them."""
    deleted = []
    with reach(way) as api:
        for path, uid in uids.items():
            if api.send("DELETE", path, {"preconditions": {"uid": uid}}, tolerate=(404,)):
                deleted.append(path)
    return {"deleted": deleted}
