"""Choosing the address through which one node joins."""

from collections.abc import Mapping
from fnmatch import fnmatchcase

from ...module_utils.errors import JoinError, Problem, refuse
from ...module_utils.protocol import Handshake
from .. import addresses
from ..addresses import Candidate
from ..distributions import DISTRIBUTIONS, vip
from ..inputs.network import Endpoint
from ..inputs.variables import PREFIX, Settings
from ..model import Cluster, Host
from .plan_input import PlanInput

# An address that only a default route leads to. Nothing is ever sent to it.
BY_DEFAULT_ROUTE = "192.0.2.1"
_METHOD = "kubejoin_registration_method"
_CERTIFY = "add it to the API server's certificate (apiServer.certSANs, or tls-san), or choose another address"
_FAULTS = {
    "name": ("is not in the API server's certificate", _CERTIFY),
    "ca": ("answers with the certificate of another CA", "check that it leads to this cluster, with no proxy between"),
    "time": (
        "has a certificate that is not valid at this host's time",
        "check the clock, and the certificate's expiry",
    ),
    "dns": ("does not resolve", "add the name to DNS or to the host's /etc/hosts"),
    "refused": ("refuses the connection", "check that the API server, or its load balancer, listens there"),
    "timeout": ("does not answer", "open that port in the firewalls on the way"),
    "closed": ("closes the connection", "check that the load balancer passes TCP through to a live API server"),
    "route": ("has no route to it", "check that the machine is up, and the host's routes"),
}


def method_of(settings: Settings) -> str:
    return settings.registration_method or addresses.BY_ENDPOINT


def candidates(host: Host, cluster: Cluster, common: Settings) -> list[Candidate]:
    """Every address that the host's method gives, with its port."""
    settings, method = host.settings, method_of(host.settings)
    if host.founds and cluster.endpoint:
        return [Candidate(cluster.endpoint, "founds the cluster")]
    if settings.registration_address and method != addresses.BY_ADDRESS:
        raise refuse(
            f"has no effect with the method {method}", f"set {_METHOD} to address", f"{PREFIX}registration_address"
        )
    own = cluster.endpoint or cluster.advertised
    front_port = own.port if own else cluster.api_port
    others = [machine for machine in cluster.machines if cluster.live or machine.name != host.name]
    if not (own or common.endpoint or settings.registration_method):
        # RKE2 and k3s record no endpoint, and need none: their agents follow the servers by themselves.
        method = "internal-first"
    found = addresses.candidates(others, method, settings.registration_address, common.endpoint or own, PREFIX)
    if not found:
        fix = (
            "choose another method"
            if cluster.live
            else "choose another method, or give an inventory's control plane kubejoin_node_ip or kubejoin_external_ip"
        )
        raise refuse(f"{method} finds no such address on a control plane that is Ready", fix, _METHOD)
    direct = {address for machine in cluster.machines for _, address in machine.addresses} - {own and own.host}
    join_port = DISTRIBUTIONS[cluster.distribution].join_port

    def with_port(endpoint: Endpoint) -> Endpoint:
        if join_port:
            # The endpoint's own port is the API's.
            return endpoint.or_port(join_port) if method == addresses.BY_ADDRESS else Endpoint(endpoint.host, join_port)
        by_machine = method not in (addresses.BY_ENDPOINT, addresses.BY_ADDRESS) or endpoint.host in direct
        return endpoint.or_port(cluster.api_port if by_machine else front_port)

    return [Candidate(with_port(candidate.endpoint), candidate.why) for candidate in found]


def servers(host: Host, cluster: Cluster, common: Settings) -> list[Endpoint]:
    """What the probe is to try."""
    if cluster.founder:
        return [cluster.endpoint] if host.founds and cluster.endpoint and not cluster.vip else []
    try:
        offered = [candidate.endpoint for candidate in candidates(host, cluster, common)]
    except JoinError:
        offered = []  # the planner says so, unless the host is a member
    required = _required(host, cluster)
    return list(dict.fromkeys([*required, *offered]))


def peer_of(host: Host, cluster: Cluster) -> str:
    """A control plane's own address. The endpoint would mislead: it is often public, or on the node itself."""
    return addresses.first_internal_ip(machine for machine in cluster.machines if machine.name != host.name)


def towards_endpoint(cluster: Cluster) -> str:
    return vip.beside(cluster.vip) if cluster.vip else cluster.endpoint.host if cluster.endpoint else ""


def route_targets(host: Host, inputs: PlanInput) -> list[str]:
    """The node's own address is the source of its route to the first of these that is not itself by loopback."""
    cluster = inputs.cluster
    targets = [peer_of(host, cluster)]
    if cluster.founder:
        founder = next(other for other in inputs.selection.hosts if other.founds)
        targets += [founder.ssh_address, towards_endpoint(cluster), BY_DEFAULT_ROUTE]
    return list(filter(None, targets))


def _unreachable(host: Host, endpoint: Endpoint, reach: Handshake) -> Problem:
    cause, fix = _FAULTS[reach["fault"]]
    if reach["is_own"] and reach["fault"] == "refused" and host.is_control_plane:
        cause, fix = "leads back to the host itself", "send it to the working control planes until this one has joined"
    elif reach["is_own"] and reach["fault"] == "refused":
        cause = "is a proxy on each node, as Kubespray installs, and this host has none"
        fix = "add the node with Kubespray's scale.yml, or start that proxy in kubejoin_pre_commands"
    return Problem(f"from this host, {endpoint} {cause}", fix)


def answering(host: Host, cluster: Cluster, offered: list[Candidate], reach: Mapping[Endpoint, Handshake]) -> Candidate:
    """The first address that answered the probe."""
    settings = host.settings
    may_fix = bool(settings.pre_commands) or any(file.path == "/etc/hosts" for file in settings.files)

    def fault(endpoint: Endpoint) -> str:
        found = reach[endpoint]["fault"]
        # The user's own files and commands may yet add the name, or start a local proxy. The script waits for it.
        return "" if may_fix and (found == "dns" or (found == "refused" and reach[endpoint]["is_own"])) else found

    required = _required(host, cluster)
    failed = [endpoint for endpoint in required if fault(endpoint)]
    chosen = next((candidate for candidate in offered if not fault(candidate.endpoint)), None)
    if failed or chosen is None:
        failed += [] if chosen else [candidate.endpoint for candidate in offered]
        raise JoinError(*(_unreachable(host, endpoint, reach[endpoint]) for endpoint in dict.fromkeys(failed)))
    why = [
        chosen.why,
        "not up until your commands run" if reach[chosen.endpoint]["fault"] else "answers with a valid certificate",
    ]
    why += [f"{c.endpoint} {_FAULTS[fault(c.endpoint)][0]}" for c in offered[: offered.index(chosen)]]
    return Candidate(chosen.endpoint, "; ".join(why))


def certified(cluster: Cluster, offered: list[Candidate]) -> list[Candidate]:
    """For a machine that does not exist yet: the addresses that can work, as far as the cluster tells."""
    names = cluster.certified_names
    if names is None:
        return offered
    wildcards = [name for name in names if name.startswith("*.")]
    usable = [c for c in offered if c.endpoint.host in names or any(fnmatchcase(c.endpoint.host, w) for w in wildcards)]
    if not usable:
        listed = ", ".join(candidate.endpoint.host for candidate in offered)
        raise refuse(f"the API server's certificate does not name {listed}", _CERTIFY, _METHOD)
    return usable


def _required(host: Host, cluster: Cluster) -> list[Endpoint]:
    found = DISTRIBUTIONS[cluster.distribution].required_address(host, cluster)
    return [found] if found else []
