"""Where RKE2 or k3s keeps its data on this host."""

from __future__ import annotations

import glob
import os
import re

from .errors import refuse
from .files import read_text
from .protocol import Layout

# The last that names it counts.
_SETTINGS = (
    "/etc/default/{}*",
    "/etc/sysconfig/{}*",
    "/etc/rancher/{}/config.yaml",
    "/etc/rancher/{}/config.yaml.d/*.y*ml",
)
_DATA_DIR = re.compile(
    r"""(?:^\ufeff? *|^[^#\n]*[{,] *)["']?(?:data-dir["']? *: *|(?:RKE2|K3S)_DATA_DIR=)["']?(/[^\s"',}]+)""",
    re.MULTILINE,
)


def data_dir(name: str) -> str:
    paths = (path for pattern in _SETTINGS for path in sorted(glob.glob(pattern.format(name))))
    return str(
        [f"/var/lib/rancher/{name}", *(each for path in paths for each in _DATA_DIR.findall(read_text(path)))][-1]
    )


def require_as_stated(layout: Layout) -> None:
    """A node that is looked for in the wrong folder would pass for a blank host."""
    name = layout["service"].partition("-")[0]
    if name not in ("rke2", "k3s") or os.path.exists(layout["kubelet_kubeconfig"]):
        return
    if os.path.exists(f"{data_dir(name)}/agent/kubelet.kubeconfig"):
        cause = f"the host's {name} has the data-dir {data_dir(name)}, and the inventory gives it another"
        raise refuse(cause, "give it the same `data-dir` there", "kubejoin_distribution_config")
