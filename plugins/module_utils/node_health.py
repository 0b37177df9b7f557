"""Whether a registered Node works: its address, its first pods, and the API server's way to its kubelet."""

from __future__ import annotations

import json
from datetime import datetime
from urllib.parse import quote, urlencode

from .api import Api
from .api_paths import NODES
from .errors import Problem
from .nodes import condition_of, moment_of
from .protocol import Json, NodeSummary

_UNINITIALISED = "node.cloudprovider.kubernetes.io/uninitialized"
_KUBELET_SECONDS = 4
# How long a container of the network must have run.
_SETTLING_SECONDS, _SETTLING_AFTER_A_CRASH = 4, 15
_STILL_STARTING = ("ContainerCreating", "PodInitializing")


def awaits_cloud_controller(node: NodeSummary) -> bool:
    return any(taint["key"] == _UNINITIALISED for taint in node["taints"])


def of_kubelet(api: Api, node: NodeSummary) -> Problem | None:
    """`kubectl logs`, `exec` and metrics all take this way."""
    name = node["name"]
    if awaits_cloud_controller(node):
        return None  # its addresses are yet to come, from the cloud's controller
    if not any(address["type"].endswith("IP") for address in node["addresses"]):
        return Problem(
            f"the Node {name} has no InternalIP, as when the machine lacks the address that its kubelet is given",
            "make the machine's address and kubejoin_node_ip (or `ip`) agree, and replace the host",
        )
    _, failure = api.from_kubelet(f"{NODES}/{quote(name, safe='')}/proxy/healthz", _KUBELET_SECONDS)
    if not failure:
        return None
    if "tls: internal error" in failure:
        fix = "approve its request, which `kubectl get csr` shows, and run again"
        return Problem("its kubelet has no serving certificate, so `kubectl logs` fails", fix)
    fix = "check that the kubelet runs, let the control planes reach its port 10250, and run again"
    return Problem(f"the API server cannot reach its kubelet, so `kubectl logs` fails: {failure}", fix)


def why_pods_are_awaited(api: Api, name: str) -> str:
    """A Node is Ready as soon as a network plugin's configuration is there, even if the plugin then crashes."""
    pods = _first_pods(api, name)
    if pods and not any(map(_has_sandbox, pods)):
        return "none of its pods has started"
    starting = [pod["metadata"]["name"] for pod in pods if _is_of_network(pod) and not _has_settled(pod, api.time)]
    return f"its pod {starting[0]} is starting" if starting else ""


def of_pods(api: Api, name: str) -> Problem | None:
    """Only when none is getting on any more: a network plugin may well crash until kube-proxy is up."""
    pods = _first_pods(api, name) + _unscheduled(api, name)
    failures = [_failure(api, pod) for pod in pods if not _has_settled(pod, api.time)]
    if not (failures and all(failures)):
        return None
    fix = "remove that cause, and run again; to change its kubelet's settings, add -e kubejoin_replace=<host>"
    return Problem("\n  ".join(["its pods do not start", *failures[:3]]), fix)


def _first_pods(api: Api, name: str) -> list[Json]:
    """Those that need no network plugin: the plugin itself, kube-proxy and static pods."""
    pods = api.items("/api/v1/pods", fieldSelector=f"spec.nodeName={name}")
    return [
        pod
        for pod in pods
        if pod["spec"].get("hostNetwork")
        and pod["status"].get("phase") not in ("Failed", "Succeeded")
        and "deletionTimestamp" not in pod["metadata"]
    ]


def _unscheduled(api: Api, name: str) -> list[Json]:
    """The network's pods that a DaemonSet has made for this Node, and that the scheduler has not placed."""
    pods = api.items("/api/v1/pods", fieldSelector="spec.nodeName=", labelSelector="pod-template-generation")
    return [pod for pod in pods if _is_of_network(pod) and f'["{name}"]' in json.dumps(pod["spec"].get("affinity"))]


def _is_of_network(pod: Json) -> bool:
    paths = (volume.get("hostPath", {}).get("path", "") for volume in pod["spec"].get("volumes", ()))
    return (
        any("/cni/" in f"{path}/" for path in paths) or pod["metadata"].get("labels", {}).get("k8s-app") == "kube-proxy"
    )


def _containers(pod: Json) -> list[Json]:
    return [*pod["status"].get("initContainerStatuses", ()), *pod["status"].get("containerStatuses", ())]


def _has_sandbox(pod: Json) -> bool:
    reasons = (each["state"].get("waiting", {}).get("reason") for each in _containers(pod))
    is_past_it = any(reason not in _STILL_STARTING for reason in reasons)
    return is_past_it or condition_of(pod, "PodReadyToStartContainers").get("status") == "True"


def _has_settled(pod: Json, now: datetime) -> bool:
    """Running, and not Ready: Calico's pods are not Ready while any other node is down."""

    def has_lasted(container: Json) -> bool:
        if not (started := container["state"].get("running", {}).get("startedAt")):
            return False
        age = (now - moment_of(started)).total_seconds()
        # Below zero, the node's clock is ahead and tells nothing.
        return age < 0 or age >= (_SETTLING_AFTER_A_CRASH if container["restartCount"] else _SETTLING_SECONDS)

    containers = pod["status"].get("containerStatuses")
    return bool(containers) and all(map(has_lasted, containers))


def _failure(api: Api, pod: Json) -> str:
    metadata, scheduled = pod["metadata"], condition_of(pod, "PodScheduled")
    said = next(filter(None, (_container_failure(api, pod, each) for each in _containers(pod))), "")
    if scheduled.get("status") == "False":
        said = scheduled.get("message", "it cannot be scheduled")
    elif not (said or _has_sandbox(pod)):
        uid = metadata.get("annotations", {}).get("kubernetes.io/config.mirror") or metadata["uid"]
        selector = f"involvedObject.uid={uid},reason=FailedCreatePodSandBox"
        events = api.items(f"/api/v1/namespaces/{metadata['namespace']}/events", fieldSelector=selector)
        said = events[-1]["message"] if events else ""
    return said and f"{metadata['namespace']}/{metadata['name']}: {said[:600]}"


def _container_failure(api: Api, pod: Json, container: Json) -> str:
    name, state = container["name"], container["state"]
    if container["restartCount"] > 1 and state.get("terminated", {}).get("exitCode") != 0:
        path = f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}/log"
        query = urlencode({"container": name, "tailLines": 1, "previous": str("running" in state).lower()})
        return (
            f"its container {name} keeps crashing: {api.from_kubelet(f'{path}?{query}', _KUBELET_SECONDS)[0].strip()}"
        )
    waiting = state.get("waiting")
    if waiting and waiting.get("reason") not in _STILL_STARTING:
        return f"{waiting.get('reason')}: {waiting.get('message', '')}"
    return ""
