"""Changing the cluster: issuing and revoking credentials, and finishing Nodes."""

from __future__ import annotations

import time
from collections.abc import Sequence
from urllib.parse import quote

from .api import Api
from .api_paths import CERTIFICATE_REQUESTS, CLUSTER_INFO, NODES
from .calls import Json
from .cluster_access import reach
from .cluster_reads import find_nodes
from .nodes import CONTROL_PLANE_LABEL, FINISHED_ANNOTATION, HOST_LABEL, ready_condition

_POLL = 0.25
_SIGNATURE_WAIT = 10


def write(way: Json, writes: list[Json], signed: list[str]) -> Json:
    """Create or update objects. One with an `owner` is collected once that object is gone.

    Such an object is only ever created: if it is there by now, another run has just made it for its own hosts.
    """
    with reach(way) as api:
        # What is shared comes first and in order, so that no token is made if another run has got ahead of us.
        shared = max((index + 1 for index, item in enumerate(writes) if item["owner"]), default=0)
        for item in writes[:shared]:
            _write_one(api, item)
        api.for_each(_write_one, writes[shared:])
        _await_signatures(api, signed)
    return {}


def _write_one(api: Api, item: Json) -> None:
    body = item["body"]
    if item["owner"]:
        owner = api.send("GET", item["owner"]) or {}
        reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"]}
        reference.update(name=owner["metadata"]["name"], uid=owner["metadata"]["uid"])
        body["metadata"]["ownerReferences"] = [reference]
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


def approve(way: Json, requests: list[Json]) -> Json:
    """Each is sent back as it was read, so that one replaced in the meantime is refused."""
    condition = {"type": "Approved", "status": "True", "reason": "Kubejoin", "message": "It matches the inventory."}
    with reach(way) as api:
        for request in requests:
            path = f"{CERTIFICATE_REQUESTS}/{quote(request['metadata']['name'], safe='')}/approval"
            api.send("PUT", path, {**request, "status": {"conditions": [condition]}}, tolerate=(404, 409))
    return {}


def finish(
    way: Json, revoke: list[str], nodes: Sequence[Json] = (), require_ready: bool = True, seconds: float = 0
) -> Json:
    """Delete the credentials at `revoke`, then bring each of `nodes` as far as it gets within `seconds`."""
    deadline = time.monotonic() + seconds
    states = {node["host"]: {"waiting": "it has not registered", "used": False, "changed": False} for node in nodes}
    with reach(way) as api:
        revoked = [path for path in revoke if api.send("DELETE", path, tolerate=(404,))]
        while nodes:
            found = find_nodes(api, [n["name"] for n in nodes if n["name"]], [n["id"] for n in nodes if not n["name"]])
            by_name = {node["name"]: node for node in found}
            by_id = {node["labels"].get(HOST_LABEL): node for node in found}
            for wanted in nodes:
                node = by_name.get(wanted["name"]) if wanted["name"] else by_id.get(wanted["id"])
                if node:
                    _advance(api, wanted, node, require_ready, states[wanted["host"]])
            nodes = [node for node in nodes if states[node["host"]]["waiting"] and node["awaited"]]
            if time.monotonic() >= deadline:
                break
            time.sleep(_POLL if nodes else 0)
    return {"revoked": revoked, "states": states}


def _advance(api: Api, wanted: Json, node: Json, require_ready: bool, state: Json) -> None:
    path = f"{NODES}/{node['name']}"
    state.update(name=node["name"], waiting="")
    if wanted["control_plane"] and CONTROL_PLANE_LABEL not in node["labels"]:
        state["waiting"] = "it is not a control plane yet"
        return
    if not state["used"] and not wanted.get("hold"):
        state["used"] = True
        for credential in wanted["revoke"]:
            state["changed"] |= bool(api.send("DELETE", credential, tolerate=(404,)))

    metadata: Json = {}
    # Labels go first: the network plugin may select on them.
    if not wanted["labels"].items() <= node["labels"].items():
        metadata["labels"] = wanted["labels"]
    if wanted.get("hold"):
        state["waiting"] = wanted["hold"]
    elif require_ready and not node["ready"]:
        state["waiting"] = f"it is not Ready: {node['not_ready_because']}"
    elif wanted["healthy_pod"] and not _pod_ready(api, wanted["healthy_pod"].format(name=node["name"])):
        state["waiting"] = "its API server is not healthy yet"
    elif not node["finished"]:
        metadata["annotations"] = {FINISHED_ANNOTATION: "true"}
    if metadata:
        api.send("PATCH", path, {"metadata": metadata})
        state["changed"] = True


def _pod_ready(api: Api, path: str) -> bool:
    return ready_condition(api.get(path) or {}).get("status") == "True"
