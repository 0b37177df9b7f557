"""Finding the cluster: declared in the variables, or read from the first control plane that answers."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from ...module_utils.calls import Json
from ...module_utils.errors import JoinError, Problem, raise_all, refuse
from .. import pki, tokens
from ..addresses import Machine
from ..distributions import DEFAULT, DISTRIBUTIONS
from ..distributions.base import Distribution
from ..inputs.network import API_PORT
from ..inputs.variables import Settings
from ..model import Cluster, Host, Node
from ..tokens import Grant
from .selection import Selection

CONTROLLER = "(controller)"
_DECLARATION = "kubejoin_endpoint, kubejoin_kubernetes_version, kubejoin_ca_cert and kubejoin_token"


@dataclass
class Sighting:
    """What has been read of the cluster so far."""

    cluster: Cluster
    source: str = ""  # the host that answers for it; empty for a declared cluster
    way: Json = field(default_factory=dict)
    nodes: dict[str, Node] = field(default_factory=dict)
    looked_for: set[str] = field(default_factory=set)
    grants: list[Grant] = field(default_factory=list)
    etcd_names: list[str] | None = None  # the names and addresses of its members, where they could be read

    @property
    def distribution(self) -> Distribution:
        return DISTRIBUTIONS[self.cluster.distribution]


def declared(selection: Selection) -> Cluster | None:
    common = selection.common
    if common.kubeconfig or common.create or not (common.endpoint and common.kubernetes_version and common.authority):
        return None
    if sources(selection) and (common.leaving or not any(host.settings.token for host in selection.hosts)):
        return None
    return as_declared(selection)


def as_declared(selection: Selection) -> Cluster:
    common = selection.common
    if not (common.endpoint and common.kubernetes_version and common.authority):
        needed = {
            "endpoint": common.endpoint,
            "kubernetes_version": common.kubernetes_version,
            "ca_cert": common.authority,
        }
        raise JoinError(
            *(Problem("missing", "set it, to declare the cluster", f"kubejoin_{n}") for n, v in needed.items() if not v)
        )
    return Cluster(
        distribution=declared_distribution(common),
        version=common.kubernetes_version,
        authority=common.authority,
        endpoint=common.endpoint.or_port(API_PORT),
        machines=tuple(map(machine_of, selection.control_planes)),
    )


def declared_distribution(common: Settings) -> str:
    """A version such as v1.34.3+k3s1 says which it is."""
    by_version = next((name for name in DISTRIBUTIONS if f"+{name}" in str(common.kubernetes_version)), None)
    if by_version and common.distribution not in (None, by_version):
        cause = f"is a release of {by_version}, not of {common.distribution}"
        raise refuse(cause, "correct it, or kubejoin_distribution", "kubejoin_kubernetes_version")
    return common.distribution or by_version or DEFAULT


def machine_of(host: Host) -> Machine:
    internal = [("InternalIP", address) for address in host.settings.node_ip or ()]
    external = [("ExternalIP", host.settings.external_ip)] if host.settings.external_ip else []
    return Machine(host.name, (*internal, *external))


def sources(selection: Selection) -> list[str]:
    """Whom to ask, in order."""
    if selection.common.kubeconfig:
        return [CONTROLLER]
    named = selection.common.distribution
    if named and not DISTRIBUTIONS[named].kubectl:
        raise refuse(f"{named} is reached from the controller only", "set it", "kubejoin_kubeconfig")
    passed_over = {*selection.problems, *selection.common.leaving}
    return [host.name for host in selection.control_planes if host.over_ssh and host.name not in passed_over]


def ways(kubeconfig: Json | None) -> list[Json]:
    if kubeconfig:
        return [kubeconfig]
    return [way_of(each) for each in DISTRIBUTIONS.values() if each.kubectl]


def way_of(distribution: Distribution) -> Json:
    etcd = distribution.own_etcd and vars(distribution.own_etcd)
    return {"kubeconfig": distribution.kubeconfig, "kubectl": distribution.kubectl, "etcd": etcd}


def likely_name(host: Host) -> str:
    return (host.settings.node_name or host.name).lower()


def observe_request(hosts: list[Host], kubeconfig: Json | None, leaving: Collection[str] = ()) -> Json:
    # A host that SSH reaches proves its own membership, so a large inventory of them costs the API nothing here.
    unborn = [host for host in hosts if not host.over_ssh or host.name in leaving]
    guessed = unborn if len(hosts) - len(unborn) > 20 else hosts
    return {
        "ways": ways(kubeconfig),
        "paths": list(dict.fromkeys(path for each in DISTRIBUTIONS.values() for path in each.observed_paths)),
        "traces": [] if kubeconfig else [path for each in DISTRIBUTIONS.values() for path in each.traces],
        "names": [likely_name(host) for host in guessed],
        "host_ids": [host.id for host in unborn],
    }


def sighting(observation: Json, request: Json, source: str, common: Settings) -> Sighting:
    cluster = next(filter(None, (each.cluster(observation) for each in DISTRIBUTIONS.values())), None)
    if cluster is None:
        raise refuse(f"this cluster is of none of the kinds {', '.join(DISTRIBUTIONS)}", "point the run at one that is")
    raise_all(_disagreements(common, cluster))
    return Sighting(
        cluster,
        source,
        observation["way"],
        {node["name"]: Node(**node) for node in (*observation["control_planes"], *observation["nodes"])},
        set(request["names"]),
        [tokens.read_grant(metadata) for metadata in observation["tokens"]],
        observation["etcd_names"],
    )


def _disagreements(common: Settings, cluster: Cluster) -> list[Problem]:
    stated = (
        ("distribution", common.distribution, cluster.distribution, common.distribution == cluster.distribution),
        (
            "kubernetes_version",
            common.kubernetes_version,
            cluster.version,
            common.kubernetes_version == cluster.version,
        ),
        (
            "ca_cert",
            common.authority,
            cluster.authority,
            common.authority and cluster.authority.same_as(common.authority.pins),
        ),
    )
    fix = "correct or remove the variable, and check that this is the intended cluster"
    return [
        Problem(f"says {said}, but the cluster has {found}", fix, f"kubejoin_{name}")
        for name, said, found, agrees in stated
        if said and not agrees
    ]


def needs_second_opinion(name: str, selection: Selection, seen: Sighting) -> bool:
    """Whether a control plane outside the run might belong to another cluster. Those inside it are probed anyway."""
    host = next(host for host in selection.control_planes if host.name == name)
    known = {value for machine in seen.cluster.machines for value in (machine.name, *(a for _, a in machine.addresses))}
    clues = {likely_name(host), host.ssh_address, *(host.settings.node_ip or ())}
    return all(other.name != name for other in selection.hosts) and known.isdisjoint(clues)


def check_second_opinion(ca_cert: str, seen: Sighting) -> None:
    if ca_cert and not seen.cluster.authority.same_as((theirs := pki.authority(ca_cert, "its kubeconfig")).pins):
        raise refuse(
            f"the control planes disagree on the CA: this one has {theirs}, {seen.source} has {seen.cluster.authority}",
            "keep one cluster's control planes in the inventory",
        )


def not_found(answers: dict[str, JoinError | None]) -> JoinError:
    """`answers` has each source's failure, or None where it answered and is no control plane."""
    problems = [
        replace(problem, host=host)
        for host, error in answers.items()
        for problem in (error.problems if error else [Problem("is not a control plane yet")])
    ]
    fix = f"list a working control plane in the inventory, set kubejoin_kubeconfig, or set {_DECLARATION}"
    fix += "; to found a new cluster, add -e kubejoin_create=<host>"
    return JoinError(*problems, Problem("there is no cluster to join: no control plane answers for one", fix))
