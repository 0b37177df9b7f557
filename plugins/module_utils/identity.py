"""Who a host's kubelet is, and the proof that the cluster agrees."""

from __future__ import annotations

import base64
import os
import re
import ssl
from pathlib import Path
from urllib.parse import urlsplit

from . import direct
from .calls import Json
from .layout import RECORD

_NODE_PREFIX = b"system:node:"
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----(.+?)-----END CERTIFICATE-----", re.DOTALL)


def read_text(path: str) -> str:
    try:
        return Path(path).read_text(errors="replace")
    except (FileNotFoundError, NotADirectoryError):
        return ""


def _kubeconfig_value(kubeconfig: str, key: str) -> str:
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


def prove(layout: Json, ca_cert: str, servers: direct.Servers) -> Json:
    """Fetch the host's own Node with the kubelet's certificate. `name` is empty where there is no certificate."""
    kubeconfig = read_text(layout["kubelet_kubeconfig"])
    pair = [_kubeconfig_value(kubeconfig, key) for key in ("client-certificate", "client-key")]
    pair = pair if all(pair) else layout["kubelet_pair"]
    embedded_ca = base64.b64decode(_kubeconfig_value(kubeconfig, "certificate-authority-data"))
    identity = {
        "name": _node_name(read_text(pair[0])),
        "ca_cert": embedded_ca.decode(errors="replace") or read_text(layout["ca_cert"]),
        "status": 0,
        "node": None,
    }
    if identity["name"]:
        own = urlsplit(_kubeconfig_value(kubeconfig, "server"))
        own_server: direct.Servers = [[own.hostname, own.port or 443]] if own.hostname else []
        try:
            context = direct.trusting(ca_cert, pair)
        except (ssl.SSLError, FileNotFoundError):
            return {**identity, "status": 401}
        identity.update(direct.get_node(context, own_server + servers, str(identity["name"])))
    return identity


def last_join_step() -> int:
    """When a join of ours last took a step on this host; 0 if none has."""
    return os.stat(RECORD).st_mtime_ns if os.path.exists(RECORD) else 0
