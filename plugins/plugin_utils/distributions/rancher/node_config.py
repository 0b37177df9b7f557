"""One node's config.yaml: what it inherits, the user's base, and the variables."""

from __future__ import annotations

from ....module_utils.calls import Json
from ....module_utils.errors import Problem
from ...inputs import formats
from ...model import Cluster, Credentials, NodeSpec
from .. import kubelet
from ..blanks import Blanks
from . import join_tokens, keys
from .base_config import LIFTED, base_of
from .flavours import Flavour


def ca_hash(cluster: Cluster) -> str:
    return str(cluster.details.get("ca_hash") or join_tokens.ca_hash(cluster.authority.pem))


def _inherited(spec: NodeSpec, cluster: Cluster) -> Json:
    theirs = cluster.details.get("config", {}) if spec.host.is_control_plane else {}
    return {key: theirs[key] for key in keys.INHERITED if key in theirs}


def own_keys(flavour: Flavour, spec: NodeSpec, cluster: Cluster) -> Json:
    base, inherited = base_of(flavour, spec.host)[0], _inherited(spec, cluster)
    config = {**inherited, **{key: value for key, value in base.items() if key not in LIFTED}}
    if spec.host.is_control_plane:
        fronts = (
            each.host for each in (spec.settings.endpoint, cluster.endpoint, spec.settings.registration_address) if each
        )
        config["tls-san"] = list(dict.fromkeys([*inherited.get("tls-san", ()), *base.get("tls-san", ()), *fronts]))
    return config


def mismatches(flavour: Flavour, spec: NodeSpec, cluster: Cluster) -> list[Problem]:
    def flat(value: object) -> list[str]:
        return ",".join(map(str, value if isinstance(value, list) else [value])).split(",")

    own, theirs = own_keys(flavour, spec, cluster), _inherited(spec, cluster)
    return [
        Problem(f"the other servers have {','.join(flat(theirs[key]))}", "remove it, and it is inherited", key)
        for key in keys.MUST_MATCH
        if key in theirs
        and (sorted if key == "disable" else list)(flat(own[key]))
        != (sorted if key == "disable" else list)(flat(theirs[key]))
    ]


def build(flavour: Flavour, spec: NodeSpec, cluster: Cluster, credentials: Credentials, blanks: Blanks) -> Json:
    host, settings = spec.host, spec.settings
    config = own_keys(flavour, spec, cluster)
    if host.founds:
        # No server could confirm a pin yet.
        start: Json = {
            "token": join_tokens.password_in(credentials.token),
            **({} if "datastore-endpoint" in config else flavour.founding_keys),
        }
    else:
        config.pop("cluster-init", None)
        first = spec.addresses[0]
        start = {
            "server": f"https://{first}" if len(spec.addresses) == 1 else blanks.address(first, "https://"),
            "token": join_tokens.pinned(
                credentials.token, ca_hash(cluster), "server" if host.is_control_plane else "node"
            ),
        }
    if "agent-token" in credentials.lasting and "agent-token-file" not in config:
        config.setdefault("agent-token", credentials.lasting["agent-token"])

    arguments = dict(settings.kubelet_args)
    labels = [*(f"{key}={value}" for key, value in sorted(spec.labels.items())), *arguments.pop("node-labels", ())]
    base_taints = base_of(flavour, host)[0].get("node-taint")
    taints = kubelet.taints_of(spec, base_taints and [formats.taint(text, "node-taint") for text in base_taints])
    node = {
        "node-name": spec.name or blanks.node_name(),
        "node-ip": kubelet.pins_its_address(spec) and (",".join(spec.ips) or blanks.node_ips()),
        "node-external-ip": settings.external_ip,
        "node-label": list(map(blanks.text, labels)),
        "node-taint": list(map(formats.taint_text, taints)),
        "kubelet-arg": [
            blanks.text(f"{name}={value}") for name, values in sorted(arguments.items()) for value in values
        ],
    }
    return {
        key: value for key, value in {**start, **config, **{k: v for k, v in node.items() if v}}.items() if value != []
    }
