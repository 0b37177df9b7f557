"""Finding the cluster: declared in the variables, or read from the first control plane that answers."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace

from ...module_utils.errors import JoinError, Problem, raise_all, refuse
from ...module_utils.protocol import ApiAccess, Observation, ObserveAnswer, ObserveRequest
from .. import pki
from ..addresses import Machine
from ..distributions import DEFAULT, DISTRIBUTIONS, vip
from ..inputs import network
from ..inputs.network import API_PORT, Endpoint
from ..inputs.variables import Settings
from ..model import Cluster, ClusterState, Host, Node, tokens
from ..model.cluster import CONTROLLER
from .selection import Selection

_MANY_HOSTS = 20
_DECLARATION = "kubejoin_endpoint, kubejoin_kubernetes_version, kubejoin_ca_cert and kubejoin_token"


class Search:
    """The search for a control plane that answers. The run asks each of `sources`, and notes the answers here."""

    def __init__(
        self, selection: Selection, kubeconfig: ApiAccess | None, may_be_declared: bool, visits_hosts: bool = True
    ) -> None:
        cluster = declared(selection) if may_be_declared else None
        self._may_be_declared = may_be_declared
        self._visited = selection.hosts if visits_hosts else []
        self.selection = selection
        self.state = ClusterState(cluster) if cluster else None
        self.sources = [] if cluster else sources(selection)
        self.request = observe_request(self._visited, kubeconfig, selection.common.leaving)
        if selection.is_of_members:
            self.request["all_nodes"] = selection.is_whole or bool(selection.common.upgrade)
            self.request["names"] = list(map(likely_name, selection.hosts))
            self.request["host_ids"] = [host.id for host in selection.hosts]
        # Each source's failure, or None where it has answered.
        self.answers: dict[str, JoinError | None] = {}
        self.problems: list[Problem] = []  # that stop the run, whatever the other sources say

    @contextmanager
    def _judging(self, source: str) -> Iterator[None]:
        self.answers[source] = None
        try:
            yield
        except JoinError as error:
            self.answers[source] = error
            # What our own unfinished founding has left need not be readable yet.
            if self.selection.common.create != [source]:
                self.problems += error.about(source).problems

    def note_answer(self, source: str, answer: ObserveAnswer) -> None:
        with self._judging(source):
            if answer["observation"]:
                self.state = cluster_state(answer["observation"], self.request, source, self.selection.common)
            elif answer["traces"]:
                self.answers[source] = refuse(f"has no admin kubeconfig, but is not empty: {answer['traces'][0]}")

    def needs_second_opinion(self, source: str) -> bool:
        """Whether a control plane outside the run might be another cluster's. Those inside it are probed anyway."""
        host = next(host for host in self.selection.control_planes if host.name == source)
        machines = self.state.cluster.machines if self.state else ()
        known = {machine.name for machine in machines} | {a for machine in machines for _, a in machine.addresses}
        clues = {likely_name(host), host.ssh_address, *(host.settings.node_ip or ())}
        return all(other.name != source for other in self._visited) and known.isdisjoint(clues)

    def note_second_opinion(self, source: str, ca_cert: str) -> None:
        with self._judging(source):
            if not (ca_cert and self.state):
                return
            theirs, ours = pki.authority(ca_cert, "its kubeconfig"), self.state.cluster.authority
            if not ours.same_as(theirs.pins):
                raise refuse(
                    f"the control planes disagree on the CA: this one has {theirs}, {self.state.source} has {ours}",
                    "keep one cluster's control planes in the inventory",
                )

    def not_found(self) -> JoinError:
        problems = [
            replace(problem, host=host)
            for host, error in self.answers.items()
            for problem in (error.problems if error else [Problem("is not a control plane yet")])
        ]
        if any(self.answers.values()):
            # There may well be a cluster behind that failure, so founding one is no advice to give.
            return JoinError(
                *problems, Problem("the cluster cannot be read", "fix the error of at least one control plane")
            )
        fix = "list a working control plane in the inventory"
        if self.selection.common.leaving:
            return JoinError(*problems, Problem("no control plane that stays answers for the cluster", fix))
        if self.selection.is_of_members and not self.sources:
            cause = "the cluster must be read for this, and it is only declared, or has no control plane to log in to"
            return JoinError(Problem(cause, f"{fix}, or set kubejoin_kubeconfig"))
        if not self._may_be_declared:
            return JoinError(*problems, Problem("no control plane answers for a cluster", fix))
        fix += f", set kubejoin_kubeconfig, or set {_DECLARATION}"
        fix += "; to create a new cluster, add -e kubejoin_create=<host>"
        return JoinError(*problems, Problem("there is no cluster to join: no control plane answers for one", fix))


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
        vip=virtual_address(common.vip, common.endpoint),
        machines=tuple(map(machine_of, selection.control_planes)),
    )


def virtual_address(is_wanted: bool, endpoint: Endpoint | None) -> str:
    if is_wanted and not (endpoint and network.as_ip(endpoint.host) and network.is_reachable_ip(endpoint.host)):
        fix = "set it to a free IP address in the control planes' network"
        raise refuse("with kubejoin_vip, it must be the address that is to float", fix, "kubejoin_endpoint")
    return endpoint.host if is_wanted and endpoint else ""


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
    if named and not DISTRIBUTIONS[named].hosts:
        raise refuse(f"{named} is reached from the controller only", "set it", "kubejoin_kubeconfig")
    passed_over = {*selection.problems, *selection.common.leaving}
    return [
        host.name for host in selection.control_planes if host.delivery.reaches_host and host.name not in passed_over
    ]


def likely_name(host: Host) -> str:
    return (host.settings.node_name or host.name).lower()


def observe_request(hosts: list[Host], kubeconfig: ApiAccess | None, leaving: Collection[str] = ()) -> ObserveRequest:
    # A host that is probed proves its own membership, so a large inventory of them costs the API nothing here.
    looked_up = [host for host in hosts if not host.delivery.reaches_host or host.name in leaving]
    named = looked_up if len(hosts) - len(looked_up) > _MANY_HOSTS else hosts
    parts = [each.hosts for each in DISTRIBUTIONS.values() if each.hosts]
    return ObserveRequest(
        accesses=[kubeconfig] if kubeconfig else [part.access for part in parts],
        paths=[*dict.fromkeys(path for each in DISTRIBUTIONS.values() for path in each.observed_paths), vip.RECORD],
        traces=[] if kubeconfig else [path for part in parts for path in part.traces],
        names=[likely_name(host) for host in named],
        host_ids=[host.id for host in looked_up],
        all_nodes=False,
    )


def cluster_state(observation: Observation, request: ObserveRequest, source: str, common: Settings) -> ClusterState:
    cluster = next(filter(None, (each.cluster(observation) for each in DISTRIBUTIONS.values())), None)
    if cluster is None:
        raise refuse(f"this cluster is of none of the kinds {', '.join(DISTRIBUTIONS)}", "point the run at one that is")
    raise_all(_disagreements(common, cluster))
    if address := vip.recorded(observation["objects"][vip.RECORD]):
        cluster = replace(cluster, vip=address, endpoint=cluster.endpoint or Endpoint(address, cluster.api_port))
    return ClusterState(
        cluster=cluster,
        source=source,
        access=request["accesses"][observation["access"]],
        nodes={node["name"]: Node(**node) for node in (*observation["control_planes"], *observation["nodes"])},
        looked_for=set(request["names"]),
        tokens=[tokens.read_issued(metadata) for metadata in observation["tokens"]],
        etcd_names=observation["etcd_names"],
    )


def _disagreements(common: Settings, cluster: Cluster) -> list[Problem]:
    stated = (
        ("distribution", common.distribution, cluster.distribution, common.distribution == cluster.distribution),
        (
            "kubernetes_version",
            common.kubernetes_version,
            cluster.version,
            common.kubernetes_version == cluster.version or common.upgrade,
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
