"""Taking nodes out of the cluster. Each call judges again what the plan judged, since it may have changed."""

from __future__ import annotations

import json
import select
import subprocess
import tempfile
import time

from . import api_servers, drain_costs, etcd, lease, leaving_rules
from .api import Api
from .api_paths import NODES
from .cluster_reads import labelled_nodes
from .errors import Problem, collecting, raise_all, refuse, scrub
from .nodes import CONTROL_PLANE_LABEL, REMOVAL_ANNOTATION, ready_condition, summarise
from .protocol import (
    Changed,
    CordonRequest,
    DrainRequest,
    DrainState,
    Json,
    LeaseHolder,
    LeavingCheck,
    LeavingNode,
    LeavingProblems,
    ManagedMemberRemoval,
    MemberRemoval,
    NodeReference,
    Nothing,
)
from .quorum import member_by_node, survives

_CONFIRMATION_SECONDS = 60
# A sick node may never confirm that a pod has gone. A silent one cannot use its grace period either.
_BY_READINESS = {
    "True": [],
    "False": ["--skip-wait-for-delete-timeout=1"],
    "Unknown": ["--skip-wait-for-delete-timeout=1", "--grace-period=1"],
}
_BY_ALLOWANCE = {leaving_rules.EMPTY_DIR: "--delete-emptydir-data", leaving_rules.UNMANAGED_PODS: "--force"}


def as_planned(api: Api, planned: NodeReference) -> Json | None:
    node = api.get(f"{NODES}/{planned['name']}")
    if node and node["metadata"]["uid"] != planned["uid"]:
        raise refuse(f"the Node {planned['name']} is newer than the plan, so it stays", "run again")
    return node


def _require_lease(api: Api, request: LeaseHolder) -> None:
    if (current := lease.take(api, request)["holder"]) != request["holder"]:
        raise refuse(f"another run, {current}, has taken over the cluster's Lease", "run again when it has ended")


def _objections(api: Api, planned: LeavingNode) -> list[Problem]:
    problems: list[Problem] = []
    with collecting(problems):
        node = as_planned(api, planned)
        if node and summarise(node)["ready"] and not planned["may_be_ready"]:
            raise refuse(f"the Node {planned['name']} has become Ready since the plan, so it stays", "run again")
    return problems


def check_leaving(api: Api, request: LeavingCheck) -> LeavingProblems:
    _require_lease(api, request)
    by_node = {node["name"]: [problem.data() for problem in _objections(api, node)] for node in request["nodes"]}
    if not request["api_port"]:
        return {"by_node": by_node, "of_api_servers": []}
    control_planes = labelled_nodes(api, CONTROL_PLANE_LABEL)
    staying = [node for node in control_planes if node["name"] not in request["all_leaving"] and not node["leaving"]]
    problems = leaving_rules.api_server_problems(api_servers.working(api.kubectl, staying, request["api_port"]))
    return {"by_node": by_node, "of_api_servers": [problem.data() for problem in problems]}


def _mark(api: Api, node: NodeReference, mark: str | None, unschedulable: bool) -> None:
    metadata = {"uid": node["uid"], "annotations": {REMOVAL_ANNOTATION: mark}}
    api.send("PATCH", f"{NODES}/{node['name']}", {"metadata": metadata, "spec": {"unschedulable": unschedulable}})


def _mark_text(holder: str, was_cordoned: bool) -> str:
    return json.dumps({"format": 1, "run": holder, "was_cordoned": was_cordoned})


def cordon(api: Api, request: CordonRequest) -> Changed:
    """Also notes on the Node that it is to go. An earlier removal's note stays as it is."""
    node = as_planned(api, request["node"])
    if node is None or summarise(node)["leaving"]:
        return {"changed": False}
    _mark(api, request["node"], _mark_text(request["holder"], bool(node["spec"].get("unschedulable"))), True)
    return {"changed": True}


def uncordon(api: Api, request: CordonRequest) -> Changed:
    """Takes back only what this very run has done."""
    node = api.get(f"{NODES}/{request['node']['name']}") or {}
    mark = node.get("metadata", {}).get("annotations", {}).get(REMOVAL_ANNOTATION)
    for was_cordoned in (False, True):
        if mark == _mark_text(request["holder"], was_cordoned):
            _mark(api, request["node"], None, was_cordoned)
            return {"changed": True}
    return {"changed": False}


def drain(api: Api, request: DrainRequest) -> DrainState:
    """For a few seconds at a time, so that no drain outlives its run by more."""
    name, allowed = request["node"]["name"], request["allowed"]
    _require_lease(api, request)
    node = as_planned(api, request["node"])
    if node is None:
        return {"pods": [], "waiting": ""}
    readiness = ready_condition(node).get("status", "Unknown")
    pods = drain_costs.pods_to_evict(api, name, request["taints"])
    if request["pods"] is not None:
        # Only those that were there at first: a pod that tolerates the cordon comes back as often as it is evicted.
        pods = [pod for pod in pods if pod["metadata"]["uid"] in request["pods"]]
        if all("deletionTimestamp" in pod["metadata"] for pod in pods):
            is_waiting = bool(pods) and readiness == "True"
            time.sleep(is_waiting * request["seconds"] / 3)
            return {"pods": request["pods"], "waiting": _still_ending(pods) if is_waiting else ""}
    raise_all(leaving_rules.drain_problems(drain_costs.of_node(api, name, request["taints"]), allowed))
    if request["taints"]:
        return {"pods": [pod["metadata"]["uid"] for pod in pods], "waiting": _evict(api, pods)}
    options = ["--ignore-daemonsets", *(option for kind, option in _BY_ALLOWANCE.items() if kind in allowed)]
    command = [*api.kubectl, "drain", *options, *_BY_READINESS[readiness], "--", name]
    status, said = _run_while_wanted(command, request["seconds"])
    lines = [line for line in dict.fromkeys(scrub(said).strip().splitlines()) if not line.startswith("Warning: ")]
    last_words = "\n  ".join(lines[-6:])
    if status:
        raise refuse(f"{name} could not be drained\n  {last_words}", "fix the cause, and run again")
    waiting = "" if status == 0 else last_words or _still_ending(pods)
    return {"pods": [pod["metadata"]["uid"] for pod in pods], "waiting": waiting}


def _evict(api: Api, pods: list[Json]) -> str:
    """kubectl cannot choose pods by what they tolerate. Gives what there is to wait for."""
    held = []
    for metadata in (pod["metadata"] for pod in pods):
        path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}/eviction"
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": metadata["name"]}}
        if not api.send("POST", path, eviction, tolerate=(404, 429)):
            held.append(metadata["name"])
    time.sleep(bool(held))
    return f"a disruption budget holds {', '.join(held[:10])}" if held else _still_ending(pods) * bool(pods)


def _still_ending(pods: list[Json]) -> str:
    return f"these pods are still ending: {', '.join(pod['metadata']['name'] for pod in pods[:10])}"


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


def remove_member(api: Api, request: MemberRemoval) -> Nothing:
    etcd.remove(request["etcd"], request["member_id"])
    return {}


def have_member_removed(api: Api, request: ManagedMemberRemoval) -> Nothing:
    """Ask the distribution by one annotation on the member's Node, and wait for the other."""
    name, holders = request["node"]["name"], labelled_nodes(api, request["label"])
    members = [member_by_node(n["name"], n["addresses"], n["ready"]) for n in holders if not n["has_left_etcd"]]
    if any(member["id"] == name for member in members) and not survives(members, name):
        raise refuse(f"etcd would lose its quorum if the member {name} went", "fix the other servers first")
    path, deadline = f"{NODES}/{name}", time.monotonic() + _CONFIRMATION_SECONDS
    patch = {"metadata": {"uid": request["node"]["uid"], "annotations": {request["request"]: "true"}}}
    node = as_planned(api, request["node"]) and api.send("PATCH", path, patch, tolerate=(404,))
    while node and not node["metadata"]["annotations"].get(request["confirmation"]):
        if time.monotonic() > deadline:
            raise refuse(f"the removal of {name} from etcd is not confirmed", "read the other servers' journals")
        time.sleep(0.5)
        node = api.get(path)
    return {}
