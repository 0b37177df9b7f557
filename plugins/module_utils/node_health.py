"""Whether a registered Node works: its address, its first pods, and the API server's way to its kubelet."""

from __future__ import annotations

from urllib.parse import quote

from .api import Api
from .api_paths import NODES
from .errors import Problem
from .protocol import Json, NodeSummary

_UNINITIALISED = "node.cloudprovider.kubernetes.io/uninitialized"
_KUBELET_SECONDS = 4
_STILL_STARTING = ("ContainerCreating", "PodInitializing")


def of_kubelet(api: Api, node: NodeSummary) -> Problem | None:
    """`kubectl logs`, `exec` and metrics all take this way."""
    name = node["name"]
    if any(taint["key"] == _UNINITIALISED for taint in node["taints"]):
        return None  # its addresses are yet to come, from the cloud's controller
    if not any(address["type"].endswith("IP") for address in node["addresses"]):
        return Problem(
            f"the Node {name} has no InternalIP, as when the machine lacks the address that its kubelet is given",
            "make the machine's address and kubejoin_node_ip (or `ip`) agree, and replace the host",
        )
    failure = api.failure_behind(f"{NODES}/{quote(name, safe='')}/proxy/healthz", _KUBELET_SECONDS)
    if not failure:
        return None
    if "tls: internal error" in failure:
        fix = "approve its request, which `kubectl get csr` shows, and run again"
        return Problem("its kubelet has no serving certificate, so `kubectl logs` fails", fix)
    fix = "let the control planes reach the node's port 10250, and run again"
    return Problem(f"the API server cannot reach its kubelet, so `kubectl logs` fails: {failure}", fix)


def first_pods(api: Api, name: str) -> list[Json]:
    """Those that need no network plugin: the plugin itself, kube-proxy and static pods."""
    pods = api.items("/api/v1/pods", fieldSelector=f"spec.nodeName={name}")
    return [
        pod
        for pod in pods
        if pod["spec"].get("hostNetwork")
        and pod["status"].get("phase") != "Failed"
        and "deletionTimestamp" not in pod["metadata"]
    ]


def _containers(pod: Json) -> list[Json]:
    return [*pod["status"].get("initContainerStatuses", ()), *pod["status"].get("containerStatuses", ())]


def has_sandbox(pod: Json) -> bool:
    return any(
        each["state"].get("waiting", {}).get("reason") not in _STILL_STARTING for each in _containers(pod)
    ) or any(
        (condition["type"], condition["status"]) == ("PodReadyToStartContainers", "True")
        for condition in pod["status"].get("conditions", ())
    )


def of_pods(api: Api, pods: list[Json]) -> Problem | None:
    """Only when none is getting on any more: a network plugin may well crash until kube-proxy is up."""
    unready = [pod for pod in pods if not all(each["ready"] for each in _containers(pod) or [{"ready": False}])]
    failures = [_failure(api, pod) for pod in unready]
    if not (failures and all(failures)):
        return None
    return Problem("\n  ".join(["its pods do not start", *failures[:3]]), "remove that cause, and run again")


def _failure(api: Api, pod: Json) -> str:
    metadata = pod["metadata"]
    said = next(filter(None, map(_container_failure, _containers(pod))), "")
    if not (said or has_sandbox(pod)):
        uid = metadata.get("annotations", {}).get("kubernetes.io/config.mirror") or metadata["uid"]
        selector = f"involvedObject.uid={uid},reason=FailedCreatePodSandBox"
        events = api.items(f"/api/v1/namespaces/{metadata['namespace']}/events", fieldSelector=selector)
        said = events[-1]["message"] if events else ""
    return said and f"{metadata['namespace']}/{metadata['name']}: {said[:600]}"


def _container_failure(container: Json) -> str:
    waiting, ended = container["state"].get("waiting"), container["state"].get("terminated", {})
    if waiting and waiting.get("reason") not in _STILL_STARTING:
        return f"{waiting.get('reason')}: {waiting.get('message', '')}"
    return f"its container {container['name']} exits with status {ended['exitCode']}" if ended.get("exitCode") else ""
