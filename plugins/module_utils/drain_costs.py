"""What draining a Node would cost. The plan asks, and the drain asks again."""

from __future__ import annotations

from collections.abc import Collection

from .api import Api
from .calls import Json
from .errors import Problem

EMPTY_DIR, UNMANAGED_PODS, LOCAL_VOLUMES = "emptydir", "unmanaged-pods", "local-volumes"
_CONSEQUENCES = {
    EMPTY_DIR: "delete the emptyDir data of",
    UNMANAGED_PODS: "delete for good, since no controller would make them again,",
    LOCAL_VOLUMES: "leave without their local volumes",
}
KINDS = tuple(_CONSEQUENCES)
_PODS_NAMED = 20


def of_node(api: Api, name: str) -> Json:
    """`pods` has the pods that bear each kind of cost. `budgets` are those over them that allow no eviction now."""
    pods = list(filter(_is_evicted, api.items("/api/v1/pods", fieldSelector=f"spec.nodeName={name}")))
    bearers = {
        EMPTY_DIR: [pod for pod in pods if any("emptyDir" in volume for volume in _volumes(pod))],
        UNMANAGED_PODS: [pod for pod in pods if not _controller(pod)],
        LOCAL_VOLUMES: [pod for pod in pods if any(_is_local(api, pod, volume) for volume in _volumes(pod))],
    }
    budgets = [
        budget
        for namespace in sorted({pod["metadata"]["namespace"] for pod in pods})
        for budget in api.items(f"/apis/policy/v1/namespaces/{namespace}/poddisruptionbudgets")
        if not budget["status"].get("disruptionsAllowed") and any(_covers(budget, pod) for pod in pods)
    ]
    return {
        "pods": {kind: list(map(_title, found)) for kind, found in bearers.items() if found},
        "budgets": list(map(_title, budgets)),
    }


def sentence(kind: str, pods: list[str]) -> str:
    more = f" and {len(pods) - _PODS_NAMED} more" if len(pods) > _PODS_NAMED else ""
    return f"the drain would {_CONSEQUENCES[kind]} {', '.join(pods[:_PODS_NAMED])}{more}"


def problems(costs: Json, allowed: Collection[str]) -> list[Problem]:
    return [
        Problem(sentence(kind, pods), f"move those pods first, or add {kind} to accept that", "kubejoin_drain_allow")
        for kind, pods in costs["pods"].items()
        if kind not in allowed
    ]


def _title(resource: Json) -> str:
    return f"{resource['metadata']['namespace']}/{resource['metadata']['name']}"


def _volumes(pod: Json) -> list[Json]:
    return pod["spec"].get("volumes") or []


def _controller(pod: Json) -> str:
    return next((each["kind"] for each in pod["metadata"].get("ownerReferences", ()) if each.get("controller")), "")


def _is_evicted(pod: Json) -> bool:
    """Static pods and those of DaemonSets stay. One that has ended, or is being deleted, has nothing to lose."""
    metadata = pod["metadata"]
    stays = "kubernetes.io/config.mirror" in metadata.get("annotations", {}) or _controller(pod) == "DaemonSet"
    return not (stays or "deletionTimestamp" in metadata or pod["status"].get("phase") in ("Succeeded", "Failed"))


def _is_local(api: Api, pod: Json, volume: Json) -> bool:
    if "persistentVolumeClaim" not in volume:
        return False
    claims = f"/api/v1/namespaces/{pod['metadata']['namespace']}/persistentvolumeclaims"
    claim = api.get(f"{claims}/{volume['persistentVolumeClaim']['claimName']}")
    bound = claim and claim["spec"].get("volumeName")
    spec = (api.get(f"/api/v1/persistentvolumes/{bound}") or {}).get("spec", {}) if bound else {}
    terms = spec.get("nodeAffinity", {}).get("required", {}).get("nodeSelectorTerms", ())
    # A CSI driver for local disks pins its volumes to the node, under a key of its own.
    rules = [rule for term in terms for rules in term.values() for rule in rules if rule["operator"] == "In"]
    is_pinned = any(rule["values"] == [pod["spec"]["nodeName"]] or rule["key"].endswith("/hostname") for rule in rules)
    return "local" in spec or "hostPath" in spec or is_pinned


def _covers(budget: Json, pod: Json) -> bool:
    selector, labels = budget["spec"].get("selector"), pod["metadata"].get("labels", {})
    if selector is None or budget["metadata"]["namespace"] != pod["metadata"]["namespace"]:
        return False

    def holds(rule: Json) -> bool:
        found = labels.get(rule["key"]) in rule["values"] if rule.get("values") else rule["key"] in labels
        return found == (rule["operator"] in ("In", "Exists"))

    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        map(holds, selector.get("matchExpressions", ()))
    )
