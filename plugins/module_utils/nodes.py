"""The few facts of a Node object that a join needs. A whole Node is mostly its list of images."""

from __future__ import annotations

from . import rancher
from .protocol import Json, NodeSummary

# Set by the kubelet at registration: which inventory host this Node was joined as.
HOST_LABEL = "kubejoin.nodes/host"
# Set through the API once the Node is verified. A Node with the label and without this is ours to finish.
FINISHED_ANNOTATION = "kubejoin.nodes/finished"
# A first-boot script that has steps left once its Node is there gives it the first, and ends by adding the second.
REPORTING_LABEL, ENDED_ANNOTATION = "kubejoin.nodes/reports-its-end", "kubejoin.nodes/script-ended"
# Set along with the cordon as a removal begins. Uncordoning the Node voids it.
REMOVAL_ANNOTATION = "kubejoin.nodes/removal"
CONTROL_PLANE_LABEL = "node-role.kubernetes.io/control-plane"
ETCD_LABEL = "node-role.kubernetes.io/etcd"  # on RKE2 and k3s, where a server may run etcd alone


def condition_of(resource: Json, kind: str) -> Json:
    conditions = resource.get("status", {}).get("conditions") or ()
    return next((condition for condition in conditions if condition.get("type") == kind), {})


def ready_condition(resource: Json) -> Json:
    return condition_of(resource, "Ready")


def summarise(node: Json) -> NodeSummary:
    metadata, status, condition = node["metadata"], node.get("status", {}), ready_condition(node)
    annotations = metadata.get("annotations") or {}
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
        "machine_id": status.get("nodeInfo", {}).get("machineID", ""),
        "flags": rancher.flags_of(annotations) if CONTROL_PLANE_LABEL in metadata.get("labels", {}) else {},
        "finished": FINISHED_ANNOTATION in annotations,
        "has_steps_left": REPORTING_LABEL in metadata.get("labels", {}) and ENDED_ANNOTATION not in annotations,
        "leaving": REMOVAL_ANNOTATION in annotations and bool(node.get("spec", {}).get("unschedulable")),
        "has_left_etcd": rancher.has_left_etcd(annotations),
    }


def short_name(name: str) -> str:
    return name.lower().partition(".")[0]
