"""What to ask of each host, and what more of the cluster, before deciding."""

from __future__ import annotations

from contextlib import suppress

from ...module_utils.calls import Json
from ...module_utils.errors import JoinError
from ...module_utils.layout import CLAIM
from .. import tokens
from ..distributions import DISTRIBUTIONS
from ..distributions.base import DirectEtcd
from ..inputs.network import Endpoint, as_ip
from ..model import Host
from . import identification, membership, node_spec, registration
from .plan import Situation


def _name(host: Host, facts: Json | None) -> str:
    with suppress(JoinError):
        return node_spec.name_of(host, facts)
    return ""


def _bootstrap_token(host: Host, situation: Situation) -> str:
    with suppress(JoinError):
        return (host.settings.token and situation.distribution.bootstrap_token_in(host.settings.token)) or ""
    return ""


def probe_request(host: Host, situation: Situation) -> Json:
    cluster, distribution = situation.cluster, situation.distribution
    layout, servers = (
        distribution.layout(host, cluster),
        registration.servers(host, cluster, situation.selection.common),
    )
    foreign = [path for other in DISTRIBUTIONS.values() if other is not distribution for path in other.traces[:1]]
    return {
        "layout": {**layout, "leftovers": [*layout["leftovers"], *foreign]},
        "claim": CLAIM,
        "ca_cert": cluster.authority.pem,
        "servers": servers,
        "api_servers": [Endpoint(each.host, cluster.api_port) for each in servers]
        if distribution.join_port
        else servers,
        "peers": registration.route_targets(host, situation),
        "wipe": vars(distribution.wipe(host, cluster, host.is_control_plane))
        if host.name in situation.selection.common.leaving
        else None,
        "name": _name(host, None),
        "token": "" if cluster.live else _bootstrap_token(host, situation),
    }


def inspect_request(situation: Situation) -> Json | None:
    """What the plan still needs from the cluster, now that it is known who joins. None if nothing."""
    cluster, seen, distribution = situation.cluster, situation.seen, situation.distribution
    if cluster.founder or not cluster.live:
        return None
    common = situation.selection.common
    leaving = [host for host in situation.selection.hosts if host.name in common.leaving]
    joining = [] if common.remove else [row.host for row in membership.classify(situation) if row.joins]
    names = {_name(host, situation.facts_of(host)) for host in joining} - {""}
    clues = {clue for host in leaving for clue in identification.clues(host, situation.facts_of(host))}
    control_planes = [host for host in joining if host.is_control_plane]
    needs = distribution.sharing_needs(cluster, situation.selection.common, control_planes)
    supplied = {tokens.path_of(token) for host in joining if (token := _bootstrap_token(host, situation))}
    records = distribution.name_records(*names, *(clue.lower() for clue in clues if not as_ip(clue)))
    waiting = {grant.host for grant in seen.grants if grant.first_boot}
    access = distribution.etcd_access(cluster)
    request = {
        "names": sorted(names - seen.looked_for),
        "paths": [*needs.paths, *sorted(supplied), *sorted(records)],
        # With a kubeconfig we are on the controller, whose files are not the cluster's.
        "files": [] if situation.selection.common.kubeconfig else list(needs.files),
        "tokens": any(host.name in waiting for host in joining),
        "etcd_access": vars(access)
        if isinstance(access, DirectEtcd) and not common.kubeconfig and (leaving or control_planes)
        else None,
        "resolve": situation.endpoint.host if common.remove and situation.endpoint else "",
        "leaving": leaving
        and {
            "clues": sorted(clues),
            "dialled": [host.ssh_address for host in leaving if not as_ip(host.ssh_address)],
            "known": [node.name for node in seen.nodes.values() if node.joined_as in {host.id for host in leaving}],
            "api_port": cluster.api_port,
            "has_control_plane": any(host.is_control_plane for host in leaving),
        },
    }
    return {"way": seen.way, **request} if any(request.values()) else None
