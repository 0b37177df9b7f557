"""The container runtime of a host."""

from __future__ import annotations

import os
import re

from . import programs
from .protocol import Runtime

_CONTAINERD_CONFIG = "/etc/containerd/config.toml"


def describe(sockets: list[str]) -> Runtime | None:
    """The settings of the one runtime that answers. The whole of its configuration may hold registry passwords."""
    if len(sockets) == 1 and "crio" in sockets[0]:
        driver = re.search(r'^\s*cgroup_manager = "(\w+)"', programs.output(["crio", "config"]) or "", re.MULTILINE)
        manager = driver[1] if driver else "systemd"
        return Runtime(
            name="CRI-O",
            cgroup_driver=manager,
            tells_driver=True,
            cri_disabled=False,
            sandbox="",
            version="",
            cni_folders=[],
        )
    if len(sockets) != 1 or not sockets[0].endswith("/run/containerd/containerd.sock"):
        return None
    stock = "/usr/share/containerd/config.toml"  # Flatcar's
    path = stock if os.path.exists(stock) and not os.path.exists(_CONTAINERD_CONFIG) else _CONTAINERD_CONFIG
    dump = programs.output(["containerd", "--config", path, "config", "dump"])
    if not dump:
        return None
    sandbox = re.search(r"""^\s*sandbox(?:_image)? = ['"](.+)['"]""", dump, re.MULTILINE)
    return {
        "name": "containerd",
        "cri_disabled": bool(re.search(r"""^disabled_plugins = .*['".]cri['".]""", dump, re.MULTILINE)),
        "cgroup_driver": "systemd"
        if re.search(r"^\s*(?:SystemdCgroup|systemd_cgroup) = true", dump, re.MULTILINE)
        else "cgroupfs",
        "version": "",
        "cni_folders": [],
        "sandbox": sandbox[1] if sandbox else "",
        "tells_driver": not re.search(r"^version = [12]$", dump, re.MULTILINE),
    }
