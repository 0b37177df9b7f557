"""What RKE2 and k3s note on a server's Node. It is read on the host, so that no secret in it travels."""

from __future__ import annotations

import json
import re
from contextlib import suppress

_MAY_BE_SECRET = re.compile(r"token|key|auth|datastore|s3-(proxy|endpoint-ca)|-arg$|-env$")
_PASSWORD_IN_ADDRESS = re.compile(r":.*@(?!sha256:)")
_FLAG = re.compile(r"--?([a-z][a-z0-9-]*)(?:=(.*))?", re.DOTALL)
_ALIASES = {
    "d": "data-dir",
    "t": "token",
    "kube-controller-arg": "kube-controller-manager-arg",
    "kube-cloud-controller-arg": "kube-cloud-controller-manager-arg",
    "cis-profile": "profile",
}
# Only some flags can be set by a variable.
_VARIABLE = re.compile(
    r"(?:RKE2|K3S)_(CNI|INGRESS_CONTROLLER|ENABLE_SERVICELB|PRIME|CLOUD_PROVIDER_(?:NAME|CONFIG)|CIS_PROFILE"
    r"|AUDIT_POLICY_FILE|POD_SECURITY_ADMISSION_CONFIG_FILE|\w+_EXTRA_(?:MOUNT|ENV)|SYSTEM_DEFAULT_REGISTRY"
    r"|DATASTORE_ENDPOINT|AGENT_TOKEN(?:_FILE)?|DATA_DIR)"
)
# Older k3s sets K3S_DATA_DIR itself, to where it has unpacked its programs.
_UNPACKED = re.compile(r"/data/[0-9a-f]{64}$")


def flags_of(annotations: dict[str, str]) -> dict[str, list[str]]:
    """A server's flags, from its config files, command line and environment. A possible secret has no values."""
    from_variables: dict[str, list[str]] = {}
    flags: dict[str, list[str]] = {}
    with suppress(ValueError, TypeError, AttributeError):
        for variable, value in json.loads(_noted(annotations, "env") or "{}").items():
            if (match := _VARIABLE.fullmatch(variable)) and value and not _UNPACKED.search(value):
                name = match[1].lower().replace("_", "-")
                from_variables[_ALIASES.get(name, name)] = [value]
    with suppress(ValueError, TypeError, AttributeError):
        name, words = "", iter(json.loads(_noted(annotations, "args") or "[]"))
        for word in words:
            if match := _FLAG.fullmatch(word):
                name, word = _ALIASES.get(match[1], match[1]), match[2]
                flags.setdefault(name, [])
                if word is None and _MAY_BE_SECRET.search(name):
                    # Its value may itself look like a flag.
                    word = next(words, None)
            if name and word is not None:
                flags[name].append(word)
    return {
        name: [] if _MAY_BE_SECRET.search(name) or any(map(_PASSWORD_IN_ADDRESS.search, values)) else values
        for name, values in {**from_variables, **flags}.items()
        if name != "token" and len(name) > 1
    }


def _noted(annotations: dict[str, str], what: str) -> str | None:
    return annotations.get(f"rke2.io/node-{what}") or annotations.get(f"k3s.io/node-{what}")


def has_left_etcd(annotations: dict[str, str]) -> bool:
    return any(annotations.get(f"etcd.{kind}.cattle.io/removed-node-name") for kind in ("rke2", "k3s"))
