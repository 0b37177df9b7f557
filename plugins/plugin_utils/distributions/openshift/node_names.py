"""Whether the kubelet will use the name for which certificates are to be approved.

We write the name to /etc/hostname. On some platforms the operator's units take it from the instance's metadata instead.
"""

import re
from contextlib import suppress
from dataclasses import dataclass

from ....module_utils.errors import JoinError, Problem
from ...formats.ignition import config, data_url
from ...inputs.readers import shown
from ...model import Cluster, NodeSpec

_SETTING = "kubejoin_node_name"
_HOSTNAME, _NODE_ENV = "/etc/hostname", "/etc/kubernetes/node.env"
_NAME_IN = {_HOSTNAME: r"^\s*([^#\s]\S*)", _NODE_ENV: r"""^\s*KUBELET_NODE_NAME=["']?([^"'\s]+)"""}


@dataclass(frozen=True)
class _Naming:
    title: str
    source: str
    shape: str = ""  # empty where the user chooses the instance's name, so that any could be right
    example: str = ""


_FROM_METADATA = {
    "aws": _Naming(
        "AWS",
        "the instance's private DNS name",
        r"(ip(-\d{1,3}){4}|i-[0-9a-f]+)(\..+)?",
        "ip-10-0-0-24.ec2.internal",
    ),
    "alibabacloud": _Naming("Alibaba Cloud", "the region and instance ID", r"[^.]+\.i-\w+", "cn-hangzhou.i-bp1abc"),
    "openstack": _Naming("OpenStack", "the server's name"),
    "powervs": _Naming("PowerVS", "the instance's host name"),
}


def problems(spec: NodeSpec, cluster: Cluster) -> list[Problem]:
    naming = _naming(spec, cluster)
    if not spec.name:
        fix = f"set it to {naming.source}" if naming else "set it"
        return [Problem("certificates are approved for a name known beforehand", fix, _SETTING)]
    # The operator's units leave a name in node.env alone, and it beats the host name.
    for path in (_NODE_ENV,) if naming else (_NODE_ENV, _HOSTNAME):
        own = _name_in(spec, path)
        if own is None:
            continue
        if own in ("", spec.name):
            return []
        cause = f"the kubelet will use {shown(own)}, from your {path}, but certificates are approved for {spec.name}"
        return [Problem(cause, "make the two agree", _SETTING)]
    if naming and naming.shape and not re.fullmatch(naming.shape, spec.name):
        cause = f"on {naming.title} the kubelet uses {naming.source}, so it will ask for no certificate as {spec.name}"
        return [Problem(cause, f"set it to {naming.source}, such as {naming.example}", _SETTING)]
    # There any name could be right, so only the user can tell.
    if naming and not naming.shape and not (spec.settings.node_name or spec.settings.node_name_from):
        fix = "set it to that; or, if the inventory has those names, set kubejoin_node_name_from to inventory"
        return [Problem(f"on {naming.title} the kubelet uses {naming.source}, which must be known here", fix, _SETTING)]
    return []


def _naming(spec: NodeSpec, cluster: Cluster) -> _Naming | None:
    # The cluster's word comes first: one installed with the platform None has no such units, wherever it runs.
    return _FROM_METADATA.get(str(cluster.details.get("platform") or spec.settings.platform).lower())


def _name_in(spec: NodeSpec, path: str) -> str | None:
    """The name that the user's own file gives: None if it gives none, and empty if it is only fetched at boot."""
    contents = [file.content for file in spec.settings.files or () if file.path == path]
    # The delivery reports a faulty config.
    with suppress(JoinError):
        native = config.read(spec.settings.ignition_config) if spec.settings.ignition_config else {}
        for file in native.get("storage", {}).get("files", ()):
            if file["path"] == path:
                parts = [part for part in (file.get("contents", {}), *file.get("append", ())) if part.get("source")]
                if not all(map(data_url.is_inline, parts)):
                    return ""
                contents += [data_url.content_of(part, path) for part in parts]
    names = re.findall(_NAME_IN[path], b"\n".join(contents).decode(errors="replace"), re.MULTILINE)
    return str(names[-1 if path == _NODE_ENV else 0]).lower().rstrip(".") if names else None
