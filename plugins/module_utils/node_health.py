"""Whether a registered Node works: its address, its first pods, and the API server's way to its kubelet."""

from __future__ import annotations

import json
from datetime import datetime, timedelta
from urllib.parse import quote

from . import pod_failures
from .api import Api
from .api_paths import NODES
from .errors import Problem
from .nodes import moment_of
from .protocol import Json, NodeSummary

_UNINITIALISED = "node.cloudprovider.kubernetes.io/uninitialized"
# How long a container of the network must have run.
_SETTLING_SECONDS, _SETTLING_AFTER_A_CRASH = 4, 15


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
    _, failure = api.from_kubelet(f"{NODES}/{quote(name, safe='')}/proxy/healthz", pod_failures.KUBELET_SECONDS)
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
    if pods and not any(map(pod_failures.has_sandbox, pods)):
        return "none of its pods has started"
    starting = [pod["metadata"]["name"] for pod in pods if _is_of_network(pod) and not _has_settled(pod, api.time)]
    return f"its pod {starting[0]} is starting" if starting else ""


def of_pods(api: Api, name: str) -> tuple[Problem | None, bool]:
    """Why none is getting on any more, and whether that may yet pass by itself."""
    pods, now = _first_pods(api, name) + _unscheduled(api, name), api.time
    running = (each for pod in pods if _has_settled(pod, now) for each in pod["status"]["containerStatuses"])
    # A network plugin may well crash until kube-proxy is up.
    settling = timedelta(seconds=_SETTLING_SECONDS)
    others_up = [moment_of(each["state"]["running"]["startedAt"]) + settling for each in running]
    found = [pod_failures.of_pod(api, pod, others_up) for pod in pods if not _has_settled(pod, now)]
    failures = list(filter(None, found))
    if not failures or len(failures) < len(found):
        return None, False
    cause = "\n  ".join(["its pods do not start", *(failure.text for failure in failures[:3])])
    fix = "remove that cause, and run again; an unfinished join takes new kubelet settings only with kubejoin_replace"
    return Problem(cause, fix), any(failure.may_pass for failure in failures)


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
