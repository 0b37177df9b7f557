"""The container runtime of a host, as it runs: its files may say something else until it is restarted."""

from __future__ import annotations

import json
import re

from . import grpc, programs
from .protocol import Json, PullAnswer, PullRequest, Runtime

_CRI = "/runtime.v1.RuntimeService"
_IMAGES = "/runtime.v1.ImageService"
_CONTAINERD = "/containerd.services"
_VERBOSE = b"\x08\x01"
_RUNNING, _WITHIN_TEN_SECONDS = grpc.with_field(2, b"\x08\x01"), b"\x10\x0a"
_SANDBOX_SECONDS = 20
_ONLY_CRI = grpc.with_field(1, b"type==io.containerd.grpc.v1,id==cri")


def describe(sockets: list[str]) -> Runtime | None:
    """A few settings of the one runtime that answers. The whole of its configuration may hold registry passwords."""
    if len(sockets) != 1:
        return None
    [path] = sockets
    if "crio" in path:
        return _crio(path)
    # Docker's and k3s's own have other sockets and other files.
    return _containerd(path) if path.endswith("/run/containerd/containerd.sock") else None


def pull(request: PullRequest) -> PullAnswer:
    return {"is_there": has_or_pulls(request["socket"], request["image"], _SANDBOX_SECONDS)}


def has_or_pulls(path: str, image: str, seconds: float) -> bool:
    """As the runtime will for a pod, with its own mirrors and passwords."""
    named = grpc.with_field(1, grpc.with_field(1, image.encode()))
    is_present = grpc.call(path, f"{_IMAGES}/ImageStatus", named)
    return bool(is_present or grpc.call(path, f"{_IMAGES}/PullImage", named, seconds))


def running_component(path: str, name: str) -> list[bytes]:
    """The ids of the containers of a control plane's component."""
    labels = {b"io.kubernetes.pod.namespace": b"kube-system", b"io.kubernetes.container.name": name.encode()}
    selector = (
        grpc.with_field(4, grpc.with_field(1, key) + grpc.with_field(2, value)) for key, value in labels.items()
    )
    listed = grpc.call(path, f"{_CRI}/ListContainers", grpc.with_field(1, _RUNNING + b"".join(selector))) or b""
    return [grpc.field(container, 1) for container in grpc.fields(listed, 1)]


def stop(path: str, container: bytes) -> None:
    grpc.call(path, f"{_CRI}/StopContainer", grpc.with_field(1, container) + _WITHIN_TEN_SECONDS)


def _number(printed: bytes) -> str:
    found = re.search(rb"\d+\.\d+\.\d+", printed)
    return found[0].decode() if found else ""


def _told_driver(path: str) -> str:
    """What it would tell a kubelet. containerd 1 tells nothing."""
    answer = grpc.call(path, f"{_CRI}/RuntimeConfig")
    if answer is None:
        return ""
    return "cgroupfs" if grpc.field(grpc.field(answer, 1), 1) == b"1" else "systemd"


def _crio(path: str) -> Runtime:
    driver = _told_driver(path)
    if not driver:
        written = re.search(r'^\s*cgroup_manager = "(\w+)"', programs.output(["crio", "config"]) or "", re.MULTILINE)
        driver = written[1] if written else "systemd"
    return Runtime(
        name="CRI-O",
        cgroup_driver=driver,
        tells_driver=True,
        cri_disabled=False,
        sandbox="",
        version=_number(grpc.field(grpc.call(path, f"{_CRI}/Version") or b"", 3)),
        cni_folders=[],
    )


def _containerd(path: str) -> Runtime | None:
    status = grpc.call(path, f"{_CRI}/Status", _VERBOSE)
    if status is None and not _lacks_cri(path):
        return None
    info = {grpc.field(entry, 1): grpc.field(entry, 2) for entry in grpc.fields(status or b"", 2)}
    config: Json = json.loads(info.get(b"config", b"{}"))
    told, cni = _told_driver(path), config.get("cni") or {}
    return Runtime(
        name="containerd",
        cgroup_driver=told or _default_driver(config),
        tells_driver=bool(told),
        cri_disabled=status is None,
        sandbox=config.get("sandboxImage", ""),
        version=_number(grpc.field(grpc.call(path, f"{_CONTAINERD}.version.v1.Version/Version") or b"", 1)),
        cni_folders=[cni["binDir"]] if cni.get("binDir") else cni.get("binDirs") or [],
    )


def _lacks_cri(path: str) -> bool:
    """Whether the plugin is disabled or has failed to load, and not merely still starting."""
    answer = grpc.call(path, f"{_CONTAINERD}.introspection.v1.Introspection/Plugins", _ONLY_CRI)
    return answer is not None and all(grpc.fields(plugin, 7) for plugin in grpc.fields(answer, 1))


def _default_driver(config: Json) -> str:
    """That of the runtime which pods get unless they name another."""
    own: Json = config.get("containerd") or {}
    options = (own.get("runtimes") or {}).get(own.get("defaultRuntimeName"), {}).get("options") or {}
    return "systemd" if options.get("SystemdCgroup") or config.get("systemdCgroup") else "cgroupfs"
