"""The few facts of a Node object that a join needs. A whole Node is mostly its list of images."""

from __future__ import annotations

from . import rancher
from .calls import Json

# Set by the kubelet at registration: which inventory host this Node was joined as.
HOST_LABEL = "kubejoin.nodes/host"
# Set through the API once the Node is verified. A Node with the label and without this is ours to finish.
FINISHED_ANNOTATION = "kubejoin.nodes/finished"
CONTROL_PLANE_LABEL = "node-role.kubernetes.io/control-plane"


def ready_condition(resource: Json) -> Json:
    conditions = resource.get("status", {}).get("conditions") or ()
    return next((condition for condition in conditions if condition.get("type") == "Ready"), {})


def summarise(node: Json) -> Json:
    metadata, status, condition = node["metadata"], node.get("status", {}), ready_condition(node)
    return {
        "name": metadata["name"],
        "uid": metadata["uid"],
        "labels": metadata.get("labels") or {},
        "taints": node.get("spec", {}).get("taints") or [],
        "addresses": status.get("addresses") or [],
        "ready": condition.get("status") == "True",
        "not_ready_because": condition.get("message", "it has not reported yet"),
        "version": status.get("nodeInfo", {}).get("kubeletVersion", ""),
        "system_uuid": status.get("nodeInfo", {}).get("systemUUID", "").lower(),
        "flags": rancher.flags_of(metadata.get("annotations") or {})
        if CONTROL_PLANE_LABEL in metadata.get("labels", {})
        else {},
        "finished": FINISHED_ANNOTATION in (metadata.get("annotations") or {}),
    }
