"""Reading an RKE2 or k3s cluster from its servers' Nodes."""

from contextlib import suppress

from ....module_utils.errors import JoinError, refuse
from ....module_utils.nodes import ETCD_LABEL
from ....module_utils.protocol import Json, Observation
from ... import pki
from ...inputs import formats, network, readers
from ...model import Cluster, Node
from . import join_tokens, keys
from .flavours import Flavour

ROOT_CA = "/api/v1/namespaces/kube-system/configmaps/kube-root-ca.crt"


def cluster(flavour: Flavour, observation: Observation) -> Cluster | None:
    servers = sorted(
        (Node(**node) for node in observation["control_planes"]), key=lambda node: (not node.ready, node.name)
    )
    versions = [
        text for text in (observation["version"], *(node.version for node in servers)) if f"+{flavour.name}" in text
    ]
    if not versions:
        return None
    served = ((observation["objects"][ROOT_CA] or {}).get("data") or {}).get("ca.crt")
    if not served:
        raise refuse("the ConfigMap kube-system/kube-root-ca.crt is missing", "wait until the cluster has started")
    configs = {node.name: _as_config(flavour, node.flags) for node in servers}
    # Of each key, the value of the first server that has it.
    config = {key: value for each in reversed(configs.values()) for key, value in each.items() if key != "data-dir"}
    config |= next((configs[node.name] for node in servers if node.flags), {})
    names = [*config.get("tls-san", ()), *(each["address"] for node in servers for each in node.addresses)]
    return Cluster(
        distribution=flavour.name,
        # In the middle of an upgrade the oldest server is the one that an agent must not pass.
        version=min(formats.version(text, "the servers' version") for text in versions),
        authority=pki.authority(served, "kube-root-ca.crt"),
        endpoint=None,
        api_port=config.get("https-listen-port", network.API_PORT),
        machines=tuple(node.machine for node in servers),
        certified_names=frozenset(part for name in names for part in name.lower().split(",")),
        has_ready_node=observation["has_ready_node"],
        live=True,
        details={
            "ca_hash": join_tokens.ca_hash(served),
            "config": config,
            "servers": configs,
            "has_etcd": any(ETCD_LABEL in n["labels"] for n in (*observation["control_planes"], *observation["nodes"])),
            "has_datastore": any("datastore-endpoint" in node.flags for node in servers),
        },
    )


def _as_config(flavour: Flavour, flags: dict[str, list[str]]) -> Json:
    """What a server runs with, whether from its config files, its command line or its environment."""
    known, config = keys.table(flavour.name, True), {}
    for name in (name for name in keys.OBSERVED if name in flags and name in known):
        if not flags[name] and known[name] is not readers.boolean:
            config[name] = keys.HIDDEN
        else:
            given = flags[name] or ["true"]
            # The key's own reader says which of these shapes it has.
            for shape in (given, given[-1], int(given[-1]) if given[-1].isdigit() else None):
                with suppress(JoinError):
                    config[name] = known[name](shape, name)
                    break
    return config
