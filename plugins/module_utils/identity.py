"""Who a host's kubelet is, and the proof that the cluster agrees."""

from __future__ import annotations

import base64
import os
import re
import socket
import ssl
from pathlib import Path
from urllib.parse import urlsplit

from . import direct, host_facts, kubelet_settings
from .files import read_text
from .layout import RECORD
from .protocol import Fingerprint, KubeletIdentity, Layout, Server

_NODE_PREFIX = b"system:node:"
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----(.+?)-----END CERTIFICATE-----", re.DOTALL)


def kubeconfig_value(kubeconfig: str, key: str) -> str:
    # Programs write this file, one plain value a line, and a host has no YAML parser.
    match = re.search(rf"^\s*{key}: *\"?([^\s\"]+)", kubeconfig, re.MULTILINE)
    return match.group(1) if match else ""


def _node_name(pair: str) -> str:
    """The subject's common name. DER puts a string's length just before it: in one byte, or the last of several."""
    match = _CERTIFICATE.search(pair)
    der = base64.b64decode(match.group(1)) if match else b""
    start = der.find(_NODE_PREFIX)
    if start < 0:
        return ""
    length = int.from_bytes(der[start - 2 : start], "big") if der[start - 3] == 0x82 else der[start - 1]
    return der[start + len(_NODE_PREFIX) : start + length].decode(errors="replace")


def kubelet_pair(layout: Layout) -> list[str]:
    kubeconfig = read_text(layout["kubelet_kubeconfig"])
    pair = [kubeconfig_value(kubeconfig, key) for key in ("client-certificate", "client-key")]
    return pair if all(pair) else list(layout["kubelet_pair"])


def certificate(path: str) -> str:
    """The first in a PEM file, or the client's in a kubeconfig. Never a key."""
    text = read_text(path)
    embedded = base64.b64decode(kubeconfig_value(text, "client-certificate-data")).decode(errors="replace")
    match = _CERTIFICATE.search(embedded or text)
    return match[0] if match else ""


def claimed(layout: Layout) -> KubeletIdentity:
    """By its files alone."""
    kubeconfig = read_text(layout["kubelet_kubeconfig"])
    embedded_ca = base64.b64decode(kubeconfig_value(kubeconfig, "certificate-authority-data"))
    return KubeletIdentity(
        name=_node_name(read_text(kubelet_pair(layout)[0])),
        ca_cert=embedded_ca.decode(errors="replace") or read_text(layout["ca_cert"]),
        status=0,
        node=None,
    )


def own_server(layout: Layout) -> list[Server]:
    own = urlsplit(kubeconfig_value(read_text(layout["kubelet_kubeconfig"]), "server"))
    return [(own.hostname, own.port or 443)] if own.hostname else []


def prove(layout: Layout, ca_cert: str, servers: list[Server]) -> KubeletIdentity:
    """Fetch the host's own Node with the kubelet's certificate."""
    identity = claimed(layout)
    if not identity["name"]:
        return identity
    try:
        context = direct.trusting(ca_cert, kubelet_pair(layout))
    except (ssl.SSLError, FileNotFoundError):
        return {**identity, "status": 401}
    return {**identity, **direct.get_node(context, own_server(layout) + servers, identity["name"])}


def other_names(layout: Layout) -> list[str]:
    """What else says which Node this host has been: an embedded or earlier certificate, and the kubelet's flags."""
    embedded = base64.b64decode(kubeconfig_value(read_text(layout["kubelet_kubeconfig"]), "client-certificate-data"))
    earlier = sorted(Path(kubelet_pair(layout)[0]).parent.glob("kubelet-client-2*.pem"))[-1:]
    subjects = map(_node_name, [embedded.decode(errors="replace"), *(read_text(str(path)) for path in earlier)])
    return [*filter(None, subjects), *kubelet_settings.node_names(layout)]


def fingerprint(layout: Layout) -> Fingerprint:
    return {
        "hostname": socket.gethostname(),
        "machine_id": host_facts.machine_id(),
        "node_name": _node_name(read_text(kubelet_pair(layout)[0])),
        "last_step": os.stat(RECORD).st_mtime_ns if os.path.exists(RECORD) else 0,
    }
