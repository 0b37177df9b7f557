"""What draining a Node would cost. The plan asks, and the drain asks again."""

from __future__ import annotations

from collections.abc import Sequence

from .api import Api
from .leaving_rules import EMPTY_DIR, LOCAL_VOLUMES, UNMANAGED_PODS
from .protocol import DrainCosts, Json, LocalVolume, Taint


def pods_to_evict(api: Api, name: str, taints: Sequence[Taint] = ()) -> list[Json]:
    """With `taints`, only those that do not tolerate them all for good."""
    pods = filter(_is_evicted, api.items("/api/v1/pods", fieldSelector=f"spec.nodeName={name}"))
    return [pod for pod in pods if not (taints and all(_tolerates(pod, taint) for taint in taints))]


def _tolerates(pod: Json, taint: Taint) -> bool:
    return any(
        each.get("key", taint["key"]) == taint["key"]
        and each.get("effect", taint["effect"]) == taint["effect"]
        and (each.get("operator") == "Exists" or each.get("value", "") == taint.get("value", ""))
        and "tolerationSeconds" not in each
        for each in pod["spec"].get("tolerations", ())
    )


def of_node(api: Api, name: str, taints: Sequence[Taint] = ()) -> DrainCosts:
    # One that is being deleted has nothing more to lose.
    pods = [pod for pod in pods_to_evict(api, name, taints) if "deletionTimestamp" not in pod["metadata"]]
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


def local_volumes(api: Api) -> list[LocalVolume]:
    """All that are a folder on some host, in use or not."""
    return [
        LocalVolume(
            name=volume["metadata"]["name"],
            path=source["path"],
            nodes=[value for rule in _affinity(volume["spec"]) for value in rule["values"]],
        )
        for volume in api.items("/api/v1/persistentvolumes")
        if (source := volume["spec"].get("local") or volume["spec"].get("hostPath"))
    ]


def _affinity(volume_spec: Json) -> list[Json]:
    terms = volume_spec.get("nodeAffinity", {}).get("required", {}).get("nodeSelectorTerms", ())
    return [rule for term in terms for rules in term.values() for rule in rules if rule["operator"] == "In"]


def _title(resource: Json) -> str:
    return f"{resource['metadata']['namespace']}/{resource['metadata']['name']}"


def _volumes(pod: Json) -> list[Json]:
    return pod["spec"].get("volumes") or []


def _controller(pod: Json) -> str:
    return next((each["kind"] for each in pod["metadata"].get("ownerReferences", ()) if each.get("controller")), "")


def _is_evicted(pod: Json) -> bool:
    """Static pods and those of DaemonSets stay. One that has ended has nothing to lose."""
    metadata = pod["metadata"]
    stays = "kubernetes.io/config.mirror" in metadata.get("annotations", {}) or _controller(pod) == "DaemonSet"
    return not (stays or pod["status"].get("phase") in ("Succeeded", "Failed"))


def _is_local(api: Api, pod: Json, volume: Json) -> bool:
    if "persistentVolumeClaim" not in volume:
        return False
    claims = f"/api/v1/namespaces/{pod['metadata']['namespace']}/persistentvolumeclaims"
    claim = api.get(f"{claims}/{volume['persistentVolumeClaim']['claimName']}")
    bound = claim and claim["spec"].get("volumeName")
    spec = (api.get(f"/api/v1/persistentvolumes/{bound}") or {}).get("spec", {}) if bound else {}
    # A CSI driver for local disks pins its volumes to the node, under a key of its own.
    rules = _affinity(spec)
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
