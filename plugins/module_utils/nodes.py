"""The few facts of a Node object that a join needs. A whole Node is mostly its list of images."""

from __future__ import annotations

from datetime import datetime

from . import rancher
from .protocol import Json, NodeSummary, Taint

# Set by the kubelet at registration: which inventory host this Node was joined as.
HOST_LABEL = "kubejoin.nodes/host"
# Set through the API once the Node is verified. A Node with the label and without this is ours to finish.
FINISHED_ANNOTATION = "kubejoin.nodes/finished"
# A first-boot script that has steps left once its Node is there gives it the first, and ends by adding the second.
REPORTING_LABEL, ENDED_ANNOTATION = "kubejoin.nodes/reports-its-end", "kubejoin.nodes/script-ended"
# Set along with the cordon as a removal begins. Uncordoning the Node voids it.
REMOVAL_ANNOTATION = "kubejoin.nodes/removal"
# Set along with the cordon of a roll, to say what it is for. Uncordoning the Node voids it.
CORDON_ANNOTATION = "kubejoin.nodes/cordoned-for"
FIELD_MANAGER = "kubejoin"
# Which of its labels, taints and kubelet arguments are ours.
SETTINGS_ANNOTATION = "kubejoin.nodes/settings"
_MANAGERS = {"cluster.x-k8s.io/machine": "Cluster API", "v1.kubeone.io/operating-system": "KubeOne"}
CONTROL_PLANE_LABEL = "node-role.kubernetes.io/control-plane"
ETCD_LABEL = "node-role.kubernetes.io/etcd"  # on RKE2 and k3s, where a server may run etcd alone


def condition_of(resource: Json, kind: str) -> Json:
    conditions = resource.get("status", {}).get("conditions") or ()
    return next((condition for condition in conditions if condition.get("type") == kind), {})


def ready_condition(resource: Json) -> Json:
    return condition_of(resource, "Ready")


def summarise(node: Json) -> NodeSummary:
    metadata, status, condition = node["metadata"], node.get("status", {}), ready_condition(node)
    annotations, is_cordoned = metadata.get("annotations") or {}, bool(node.get("spec", {}).get("unschedulable"))
    flags, marks = rancher.flags_of(annotations), {*annotations, *(metadata.get("labels") or ())}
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
        "flags": flags if CONTROL_PLANE_LABEL in metadata.get("labels", {}) else {},
        "finished": FINISHED_ANNOTATION in annotations,
        "has_steps_left": REPORTING_LABEL in metadata.get("labels", {}) and ENDED_ANNOTATION not in annotations,
        "leaving": REMOVAL_ANNOTATION in annotations and is_cordoned,
        "has_left_etcd": rancher.has_left_etcd(annotations),
        "runtime": status.get("nodeInfo", {}).get("containerRuntimeVersion", ""),
        "boot_id": status.get("nodeInfo", {}).get("bootID", ""),
        "is_cordoned": is_cordoned,
        "cordoned_for": annotations.get(CORDON_ANNOTATION, "") if is_cordoned and _has_our_cordon(metadata) else "",
        "record": annotations.get(SETTINGS_ANNOTATION, ""),
        "labels_at_start": [pair.partition("=")[0] for each in flags.get("node-label", ()) for pair in each.split(",")],
        "manager": next((name for mark, name in _MANAGERS.items() if mark in marks), ""),
    }


def _has_our_cordon(metadata: Json) -> bool:
    """Our note may be left from a cordon that the user has since taken back, and then made anew."""
    ours = (entry for entry in metadata.get("managedFields", ()) if entry.get("manager") == FIELD_MANAGER)
    return any("f:unschedulable" in entry["fieldsV1"].get("f:spec", {}) for entry in ours)


def taint_key(taint: Taint) -> str:
    """A Node has at most one taint with each."""
    return f"{taint['key']}:{taint['effect']}"


def moment_of(timestamp: str) -> datetime:
    return datetime.fromisoformat(timestamp.replace("Z", "+00:00"))


def short_name(name: str) -> str:
    return name.lower().partition(".")[0]
