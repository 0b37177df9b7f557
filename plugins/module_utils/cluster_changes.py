"""Changing the cluster: issuing and revoking credentials, and finishing Nodes."""

from __future__ import annotations

import time
from urllib.parse import quote

from . import node_health
from .api import Api
from .api_paths import CERTIFICATE_REQUESTS, CLUSTER_INFO, NODES
from .cluster_reads import find_nodes
from .nodes import CONTROL_PLANE_LABEL, FINISHED_ANNOTATION, HOST_LABEL, SETTINGS_ANNOTATION, ready_condition
from .protocol import (
    ApproveRequest,
    Deleted,
    DeleteRequest,
    FinishAnswer,
    FinishRequest,
    Json,
    NodeProgress,
    NodeSummary,
    Nothing,
    WantedNode,
    Write,
    WriteRequest,
)

_POLL = 0.25
_SIGNATURE_WAIT = 10


def write(api: Api, request: WriteRequest) -> Nothing:
    writes = request["writes"]
    # An object must be there before the one that it owns.
    in_order = max((index + 1 for index, item in enumerate(writes) if item["owner"]), default=0)
    for item in writes[:in_order]:
        _write_one(api, item)
    api.for_each(_write_one, writes[in_order:])
    _await_signatures(api, request["signed"])
    return {}


def _write_one(api: Api, item: Write) -> None:
    body = item["body"]
    if item["owner"]:
        owner = api.send("GET", item["owner"]) or {}
        reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"]}
        reference.update(name=owner["metadata"]["name"], uid=owner["metadata"]["uid"])
        body["metadata"]["ownerReferences"] = [reference]
    # An owned object that is there by now has just been made by another run, for its own hosts.
    if api.send("POST", item["collection"], body, tolerate=() if item["owner"] else (409,)) is None:
        api.send("PATCH", f"{item['collection']}/{body['metadata']['name']}", body)


def _await_signatures(api: Api, token_ids: list[str]) -> None:
    # kubeadm would wait too, but in steps of five seconds.
    deadline = time.monotonic() + _SIGNATURE_WAIT
    while token_ids and time.monotonic() < deadline:
        signatures = (api.get(CLUSTER_INFO) or {}).get("data", {})
        token_ids = [token_id for token_id in token_ids if f"jws-kubeconfig-{token_id}" not in signatures]
        if token_ids:
            time.sleep(_POLL / 5)


def approve(api: Api, request: ApproveRequest) -> Nothing:
    """Each is sent back as it was read, so that one replaced in the meantime is refused."""
    condition = {"type": "Approved", "status": "True", "reason": "Kubejoin", "message": "It matches the inventory."}
    for resource in request["requests"]:
        path = f"{CERTIFICATE_REQUESTS}/{quote(resource['metadata']['name'], safe='')}/approval"
        api.send("PUT", path, {**resource, "status": {"conditions": [condition]}}, tolerate=(404, 409))
    return {}


def delete(api: Api, request: DeleteRequest) -> Deleted:
    """With its UID given, an object that another run has made since the plan is refused."""
    deleted = []

    def delete_one(own: Api, path: str) -> None:
        uid = request["uids"][path]
        if own.send("DELETE", path, {"preconditions": {"uid": uid}} if uid else None, tolerate=(404,)):
            deleted.append(path)

    api.for_each(delete_one, list(request["uids"]))
    return {"paths": deleted}


def finish(api: Api, request: FinishRequest) -> FinishAnswer:
    """Bring each Node as far as it gets within the time given."""
    deadline = time.monotonic() + request["seconds"]
    states = [
        NodeProgress(
            name="",
            waiting="it has not registered",
            trouble=None,
            may_pass=False,
            note="",
            has_pods_starting=False,
            used=False,
            changed=False,
        )
        for _ in request["nodes"]
    ]
    pending, is_last = list(zip(request["nodes"], states)), False

    def advance(own: Api, item: tuple[WantedNode, NodeProgress, NodeSummary]) -> None:
        wanted, state, node = item
        _advance(own, wanted, node, request["require_ready"], state)
        # Once for each call, since pods are dear to list.
        if is_last and state["waiting"] and wanted["is_tested"] and not state["trouble"]:
            problem, state["may_pass"] = node_health.of_pods(own, node["name"])
            problem = problem or node_health.of_kubelet(own, node)
            state["trouble"] = problem.data() if problem else None

    while pending and not is_last:
        is_last = time.monotonic() >= deadline
        names = [wanted["name"] for wanted, _ in pending if wanted["name"]]
        found = find_nodes(api, names, [wanted["host_id"] for wanted, _ in pending if not wanted["name"]])
        by_name = {node["name"]: node for node in found}
        by_id = {node["labels"].get(HOST_LABEL): node for node in sorted(found, key=lambda node: node["ready"])}
        registered = [
            (wanted, state, node)
            for wanted, state in pending
            if (node := by_name.get(wanted["name"]) if wanted["name"] else by_id.get(wanted["host_id"]))
        ]
        api.for_each(advance, registered)
        pending = [(wanted, state) for wanted, state in pending if state["waiting"] and wanted["awaited"]]
        time.sleep(_POLL if pending and not is_last else 0)
    return {"nodes": states}


def _advance(api: Api, wanted: WantedNode, node: NodeSummary, require_ready: bool, state: NodeProgress) -> None:
    state["name"], state["waiting"], state["trouble"] = node["name"], "", None
    awaits_cloud = node_health.awaits_cloud_controller(node)
    state["note"] = "it takes no pods until a cloud controller has initialised it" if awaits_cloud else ""
    if wanted["control_plane"] and CONTROL_PLANE_LABEL not in node["labels"]:
        state["waiting"] = "it is not a control plane yet"
        return
    if not state["used"] and not wanted["hold"]:
        state["used"] = True
        for credential in wanted["revoke"]:
            state["changed"] |= bool(api.send("DELETE", credential, tolerate=(404,)))

    metadata: Json = {}
    # Labels go first: the network plugin may select on them.
    if not wanted["labels"].items() <= node["labels"].items():
        metadata["labels"] = wanted["labels"]
    if wanted["hold"]:
        state["waiting"] = wanted["hold"]
    elif wanted["boot_id"] not in ("", node["boot_id"]) or wanted["version"] not in ("", node["version"]):
        state["waiting"] = "its kubelet has not reported since it was restarted"
    elif node["has_steps_left"] and not node["finished"]:
        state["waiting"] = "its script's last steps have not succeeded yet: see /var/lib/kubejoin/record.json there"
    elif require_ready and not node["ready"]:
        state["waiting"] = f"it is not Ready: {node['not_ready_because']}"
    elif wanted["healthy_pod"] and not _pod_ready(api, wanted["healthy_pod"].format(name=node["name"])):
        state["waiting"] = "its API server is not healthy yet"
    elif wanted["is_tested"] and (problem := node_health.of_kubelet(api, node)):
        state["waiting"], state["trouble"] = problem.cause, problem.data()
    elif wanted["is_tested"] and (why := node_health.why_pods_are_awaited(api, node["name"])):
        state["waiting"], state["has_pods_starting"] = why, True
    elif wanted["record"] and not node["finished"]:
        metadata["annotations"] = {FINISHED_ANNOTATION: "true", SETTINGS_ANNOTATION: wanted["record"]}
    if metadata:
        api.send("PATCH", f"{NODES}/{node['name']}", {"metadata": metadata})
        state["changed"] = True


def _pod_ready(api: Api, path: str) -> bool:
    return ready_condition(api.get(path) or {}).get("status") == "True"
