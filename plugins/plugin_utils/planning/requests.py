"""What to ask of each host, and what more of the cluster, before deciding."""

from contextlib import suppress

from ...module_utils.errors import JoinError
from ...module_utils.protocol import HostFacts, InspectRequest, LeavingQuery, ProbeRequest
from ..distributions import DISTRIBUTIONS
from ..distributions.parts import DirectEtcd, SharingNeeds
from ..inputs.network import as_ip
from ..model import Host, tokens
from . import etcd, identification, membership, node_spec, registration
from .plan_input import PlanInput


def _name(host: Host, facts: HostFacts | None) -> str:
    with suppress(JoinError):
        return node_spec.name_of(host, facts)
    return ""


def _bootstrap_token(host: Host, inputs: PlanInput) -> str:
    credentials = inputs.distribution.credentials
    with suppress(JoinError):
        if credentials and host.settings.token:
            return credentials.bootstrap_token_in(host.settings.token) or ""
    return ""


def hosts_to_probe(inputs: PlanInput) -> list[Host]:
    selection = inputs.selection
    return [host for host in selection.hosts if host.delivery.reaches_host and host.name not in selection.problems]


def needs_ledger(inputs: PlanInput) -> bool:
    """A founding has read it already."""
    return not inputs.cluster.founder and not all(host.delivery.reaches_host for host in inputs.selection.hosts)


def probe_request(host: Host, inputs: PlanInput) -> ProbeRequest:
    cluster, distribution = inputs.cluster, inputs.distribution
    part = distribution.require(distribution.hosts, "joins over SSH")
    layout, servers = part.layout(host, cluster), registration.servers(host, cluster, inputs.selection.common)
    foreign = [other.hosts.traces[0] for other in DISTRIBUTIONS.values() if other.hosts and other is not distribution]
    is_leaving = host.name in inputs.selection.common.leaving
    floats = cluster.vip and host.is_control_plane
    return ProbeRequest(
        layout={**layout, "leftovers": [*layout["leftovers"], *foreign]},
        ca_cert=cluster.authority.pem,
        servers=list(servers),
        api_servers=[(each.host, cluster.api_port if distribution.join_port else each.port) for each in servers],
        peers=registration.route_targets(host, inputs),
        name=_name(host, None),
        token="" if cluster.live else _bootstrap_token(host, inputs),
        virtual_address={"address": cluster.vip, "must_be_free": host.founds} if floats else None,
        wipe=part.wipe(host, cluster, host.is_control_plane) if is_leaving else None,
    )


def inspect_request(inputs: PlanInput) -> InspectRequest | None:
    """What the plan still needs from the cluster, now that it is known who joins or leaves. None if nothing."""
    cluster, common, credentials = inputs.cluster, inputs.selection.common, inputs.distribution.credentials
    if cluster.founder or not cluster.live:
        return None
    leaving = [host for host in inputs.selection.hosts if host.name in common.leaving]
    joining = [] if common.remove else [row.host for row in membership.classify(inputs) if row.joins]
    control_planes = [host for host in joining if host.is_control_plane]
    names = {_name(host, inputs.facts_of(host)) for host in joining} - {""}
    query = _leaving_query(leaving, inputs) if leaving else None
    possible_names = names | {clue.lower() for clue in (query["clues"] if query else ()) if not as_ip(clue)}
    needs = credentials.sharing_needs(cluster, common, control_planes) if credentials else SharingNeeds()
    turned_away = [host for host in inputs.selection.hosts if membership.is_turned_away(host, inputs)]
    supplied = {tokens.path_of(token) for host in (*joining, *turned_away) if (token := _bootstrap_token(host, inputs))}
    waiting = {issued.host for issued in inputs.state.tokens if issued.first_boot}
    # With a kubeconfig we are on the controller, whose files are not the cluster's.
    access = None if common.kubeconfig or not (leaving or control_planes) else etcd.access(inputs)
    to_resolve = [host.ssh_address for host in leaving] + (
        [inputs.endpoint.host] if leaving and inputs.endpoint else []
    )
    request = InspectRequest(
        names=sorted(names - inputs.state.looked_for),
        host_ids=[host.id for host in turned_away],
        paths=[
            *needs.paths,
            *sorted(supplied),
            *sorted(p for name in possible_names for p in inputs.name_records(name)),
        ],
        files=[] if common.kubeconfig else list(needs.files),
        tokens=any(host.name in waiting for host in joining),
        etcd=access.files if isinstance(access, DirectEtcd) else None,
        resolve=[name for name in to_resolve if not as_ip(name)],
        leaving=query,
        static_pods=[
            each.name for each in cluster.machines if control_planes or (query and query["has_control_plane"])
        ],
    )
    return request if any(request.values()) else None


def _leaving_query(leaving: list[Host], inputs: PlanInput) -> LeavingQuery:
    ids = {host.id for host in leaving}
    return LeavingQuery(
        clues=sorted({clue for host in leaving for clue in identification.clues(host, inputs.facts_of(host))}),
        known=[node.name for node in inputs.state.nodes.values() if node.joined_as in ids],
        api_port=inputs.cluster.api_port,
        has_control_plane=any(identification.may_be_control_plane(host, inputs) for host in leaving),
    )
