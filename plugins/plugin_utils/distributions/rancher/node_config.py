"""One node's config.yaml: what it inherits, the user's base, and the variables."""

from dataclasses import replace

from ....module_utils.errors import Problem, refuse
from ....module_utils.protocol import Json
from ...inputs import formats
from ...model import Cluster, Credentials, Host, NodeSpec
from .. import kubelet
from ..blanks import Blanks
from . import agreement, join_tokens, keys
from .base_config import LIFTED, base_of
from .flavours import Flavour


def ca_hash(cluster: Cluster) -> str:
    return str(cluster.details.get("ca_hash") or join_tokens.ca_hash(cluster.authority.pem))


def own_keys(flavour: Flavour, spec: NodeSpec, cluster: Cluster) -> Json:
    base, inherited = base_of(flavour, spec.host)[0], agreement.inherited(cluster) if spec.host.is_control_plane else {}
    config = {**inherited, **{key: value for key, value in base.items() if key not in LIFTED}}
    if spec.host.is_control_plane:
        fronts = (
            each.host for each in (spec.settings.endpoint, cluster.endpoint, spec.settings.registration_address) if each
        )
        config["tls-san"] = list(dict.fromkeys([*inherited.get("tls-san", ()), *base.get("tls-san", ()), *fronts]))
    # An empty value stands for none, but the program would take the key as set.
    return {key: value for key, value in config.items() if key not in keys.OBSERVED or value not in ("", [""])}


def mismatches(flavour: Flavour, spec: NodeSpec, cluster: Cluster) -> list[Problem]:
    host, found = spec.host, []
    own = agreement.with_drop_ins(flavour, host, own_keys(flavour, spec, cluster))
    if own.keys() & {"cloud-provider-name", "cloud-provider-config"} and (
        spec.settings.external_ip or own.get("node-external-ip")
    ):
        cause = "RKE2 does not start with both this and a cloud provider"
        fix = "remove the external address, and keep the provider, on which the cluster's storage drivers may depend"
        found.append(Problem(cause, fix, "kubejoin_external_ip" if spec.settings.external_ip else "node-external-ip"))
    if own.get("cloud-provider-config") and not own.get("cloud-provider-name"):
        found.append(Problem("needs cloud-provider-name beside it", "add that, or remove it", "cloud-provider-config"))
    if host.is_control_plane and not host.founds:
        given = agreement.with_drop_ins(flavour, host, base_of(flavour, host)[0])
        found += agreement.problems(flavour, given, own, agreement.servers_of(flavour, host, cluster))
    return found


def _require_agent_token(flavour: Flavour, host: Host, cluster: Cluster, config: Json) -> None:
    """Without it, a server takes the server token for the agents' password, and turns away those that have theirs."""
    given = agreement.with_drop_ins(flavour, host, {**base_of(flavour, host)[0], **config})
    servers = agreement.servers_of(flavour, host, cluster).values()
    if given.keys().isdisjoint(keys.AGENT_TOKEN) and any(each.get(key) for each in servers for key in keys.AGENT_TOKEN):
        cause = "the other servers set it, and it could not be read from one of them over SSH"
        raise refuse(cause, "give this server theirs in kubejoin_distribution_config", "agent-token")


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
    if host.is_control_plane:
        _require_agent_token(flavour, host, cluster, config)
    if "cloud-provider-name" in config:
        # An inherited provider, too, chooses the node's address.
        on_cloud = replace(settings, kubelet_args={"cloud-provider": [], **settings.kubelet_args})
        spec = replace(spec, host=replace(host, settings=on_cloud))

    arguments = dict(settings.kubelet_args)
    labels = [*(f"{key}={value}" for key, value in sorted(spec.labels.items())), *arguments.pop("node-labels", ())]
    base_taints = base_of(flavour, host)[0].get("node-taint")
    taints = kubelet.taints_of(spec, base_taints and [formats.taint(text, "node-taint") for text in base_taints])
    node = {
        "node-name": spec.name or (not host.named_by_distribution and blanks.node_name()),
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
