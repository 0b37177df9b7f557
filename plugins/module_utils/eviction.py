"""Taking nodes out of the cluster. Each call judges again what the plan judged, since it may have changed."""

from __future__ import annotations

import select
import subprocess
import tempfile
import time

from . import api_servers, drain_costs, etcd, lease
from .api import Api, connect
from .api_paths import NODES
from .calls import Json
from .cluster_access import locate, reach
from .errors import raise_all, refuse, scrub
from .nodes import CONTROL_PLANE_LABEL, REMOVAL_ANNOTATION, ready_condition, summarise
from .quorum import members_by_nodes, survives

_CONFIRMATION_SECONDS = 60
# A sick node may never confirm that a pod has gone. A silent one cannot use its grace period either.
_BY_READINESS = {
    "True": [],
    "False": ["--skip-wait-for-delete-timeout=1"],
    "Unknown": ["--skip-wait-for-delete-timeout=1", "--grace-period=1"],
}
_BY_ALLOWANCE = {drain_costs.EMPTY_DIR: "--delete-emptydir-data", drain_costs.UNMANAGED_PODS: "--force"}


def _as_planned(api: Api, name: str, uid: str) -> Json | None:
    node = api.get(f"{NODES}/{name}")
    if node and node["metadata"]["uid"] != uid:
        raise refuse(f"the Node {name} is newer than the plan, so it stays", "run again")
    return node


def _require_lease(api: Api, holder: str) -> None:
    if (current := lease.take(api, holder)) != holder:
        raise refuse(f"another run, {current}, has taken over the cluster's Lease", "run again when it has ended")


def check_leaving(way: Json, holder: str, nodes: list[Json], api_port: int) -> Json:
    """With an `api_port`, a live control plane is among those that leave, and another must serve on that port."""
    _, kubectl = locate([way])
    with connect(kubectl) as api:
        _require_lease(api, holder)
        for planned in nodes:
            node = _as_planned(api, planned["name"], planned["uid"])
            if node and summarise(node)["ready"] and not planned["may_be_ready"]:
                raise refuse(f"the Node {planned['name']} has become Ready since the plan, so it stays", "run again")
        if api_port:
            leaving = {planned["name"] for planned in nodes}
            control_planes = map(summarise, api.items(NODES, labelSelector=CONTROL_PLANE_LABEL))
            staying = [node for node in control_planes if node["name"] not in leaving and not node["leaving"]]
            raise_all(api_servers.none_left(api_servers.working(kubectl, staying, api_port)))
    return {}


def cordon(way: Json, name: str, uid: str, holder: str) -> Json:
    """Also notes on the Node that it is to go. `undo` is the patch that takes back what this call has changed."""
    with reach(way) as api:
        node = _as_planned(api, name, uid)
        if node is None or summarise(node)["leaving"]:
            return {"undo": None}
        metadata = {"uid": uid, "annotations": {REMOVAL_ANNOTATION: holder}}
        api.send("PATCH", f"{NODES}/{name}", {"metadata": metadata, "spec": {"unschedulable": True}})
    undone = {"uid": uid, "annotations": {REMOVAL_ANNOTATION: None}}
    return {"undo": {"metadata": undone, "spec": {"unschedulable": node["spec"].get("unschedulable")}}}


def uncordon(way: Json, name: str, undo: Json) -> Json:
    with reach(way) as api:
        api.send("PATCH", f"{NODES}/{name}", undo, tolerate=(404, 409, 422))
    return {}


def drain(way: Json, holder: str, name: str, uid: str, allowed: list[str], seconds: float) -> Json:
    """For at most `seconds`, so that no drain outlives its run by more. `waiting` is empty once the Node is drained."""
    _, kubectl = locate([way])
    with connect(kubectl) as api:
        _require_lease(api, holder)
        node = _as_planned(api, name, uid)
        if node is None:
            return {"waiting": ""}
        raise_all(drain_costs.problems(drain_costs.of_node(api, name), allowed))
    options = ["--ignore-daemonsets", *(option for kind, option in _BY_ALLOWANCE.items() if kind in allowed)]
    options += _BY_READINESS[ready_condition(node).get("status", "Unknown")]
    status, said = _run_while_wanted([*kubectl, "drain", *options, "--", name], seconds)
    last_words = "\n  ".join(list(dict.fromkeys(scrub(said).strip().splitlines()))[-6:])
    if status is None:
        return {"waiting": last_words or "its pods are still ending"}
    if status:
        raise refuse(f"{name} could not be drained\n  {last_words}", "fix the cause, and run again")
    return {"waiting": ""}


def _run_while_wanted(command: list[str], seconds: float) -> tuple[int | None, str]:
    """The status is None where the time ran out, or nobody reads our output any more: the run has been killed."""
    deadline, hang_up = time.monotonic() + seconds, select.poll()
    hang_up.register(1, select.POLLERR | select.POLLHUP)
    with tempfile.TemporaryFile() as errors:
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=errors, close_fds=False
        ) as process:
            while process.poll() is None and time.monotonic() < deadline and not hang_up.poll(50):
                pass
            status = process.poll()
            process.kill()
        errors.seek(0)
        return status, errors.read().decode(errors="replace")


def remove_member(access: Json, member_id: str) -> Json:
    etcd.remove(access, member_id)
    return {}


def have_member_removed(way: Json, name: str, uid: str, request: str, confirmation: str, label: str) -> Json:
    """Ask the distribution by one annotation on the member's Node, and wait for the other."""
    with reach(way) as api:
        members = members_by_nodes(map(summarise, api.items(NODES, labelSelector=label)))
        if any(member["id"] == name for member in members) and not survives(members, name):
            raise refuse(f"etcd would lose its quorum if the member {name} went", "fix the other servers first")
        path, deadline = f"{NODES}/{name}", time.monotonic() + _CONFIRMATION_SECONDS
        patch = {"metadata": {"uid": uid, "annotations": {request: "true"}}}
        node = _as_planned(api, name, uid) and api.send("PATCH", path, patch, tolerate=(404,))
        while node and not node["metadata"]["annotations"].get(confirmation):
            if time.monotonic() > deadline:
                raise refuse(f"the removal of {name} from etcd is not confirmed", "read the other servers' journals")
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
