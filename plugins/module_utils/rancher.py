"""What RKE2 and k3s note on a server's Node. It is read on the host, so that no secret in it travels."""

from __future__ import annotations

import json
import re
from contextlib import suppress

_MAY_BE_SECRET = re.compile(r"token|key|auth|datastore|s3|-arg$|-env$")


def flags_of(annotations: dict[str, str]) -> dict[str, list[str]]:
    """RKE2 and k3s note their arguments on the Node, those from config files included."""
    flags: dict[str, list[str]] = {}
    name = ""
    with suppress(ValueError, TypeError, AttributeError):
        for word in json.loads(annotations.get("rke2.io/node-args") or annotations.get("k3s.io/node-args") or "[]"):
            if word.startswith("--"):
                flags.setdefault(name := word[2:], [])
            elif re.fullmatch(r"-[a-z](=.*)?", word):
                name = ""
            elif name and not _MAY_BE_SECRET.search(name):
                flags[name].append(word)
    if any('_DATASTORE_ENDPOINT"' in annotations.get(f"{kind}.io/node-env", "") for kind in ("rke2", "k3s")):
        flags["datastore-endpoint"] = []
    return flags


def has_left_etcd(annotations: dict[str, str]) -> bool:
    return any(annotations.get(f"etcd.{kind}.cattle.io/removed-node-name") for kind in ("rke2", "k3s"))
