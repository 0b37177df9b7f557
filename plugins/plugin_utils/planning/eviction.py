"""Deciding what goes when a host is replaced or removed. Only the hosts that the user has named get here."""

from __future__ import annotations

from collections import defaultdict

from ...module_utils import api_servers, drain_costs
from ...module_utils.api_paths import NODES
from ...module_utils.calls import Json
from ...module_utils.errors import JoinError, Problem, collecting, raise_all, refuse
from ..model import Host
from . import etcd, membership
from .identification import Identity, identify
from .plan import Action, Eviction, HostPlan, Plan, Situation


def _wipe_request(host: Host, identity: Identity, facts: Json, situation: Situation) -> Json:
    raise_all(Problem(**obstacle) for obstacle in facts["leaving"]["obstacles"])
    if not identity.member and (facts["claim"] or facts["identity"]["status"] != 404):
        etcd.require_room_for_an_unseen_voter(facts["leftovers"], situation)
    cluster, distribution = situation.cluster, situation.distribution
    return {
        "layout": distribution.layout(host, cluster),
        "wipe": vars(distribution.wipe(host, cluster, _is_control_plane(host, identity))),
        "machine": facts["leaving"]["fingerprint"],
        "record": {"cluster": cluster.authority.pins[0], "node": identity.node.uid if identity.node else ""},
        "ca_cert": cluster.authority.pem,
        "seconds": host.settings.join_timeout,
    }


def _is_control_plane(host: Host, identity: Identity) -> bool:
    return identity.node.is_control_plane or bool(identity.member) if identity.node else host.is_control_plane


def _eviction(host: Host, identity: Identity, situation: Situation) -> Eviction:
    distribution, node, member = situation.distribution, identity.node, identity.member
    facts = situation.facts_of(host) if identity.has_traces else None
    records = {path: situation.inspection["objects"].get(path) for path in distribution.name_records(identity.name)}
    uids = {f"{NODES}/{node.name}": node.uid} if node else {}
    uids |= {path: record["metadata"]["uid"] for path, record in records.items() if record}
    is_alive = bool(facts or (node and node.ready) or (member and member["healthy"]))
    return Eviction(
        node=node.name if node else "",
        member=member,
        uids=uids,
        wipe=facts and _wipe_request(host, identity, facts, situation),
        fence=distribution.fence_script(host) if facts and member else "",
        may_be_ready=identity.may_be_ready and host.name not in (situation.selection.common.replace or ()),
        takes_api_server=is_alive and _is_control_plane(host, identity),
    )


def _costs(eviction: Eviction, situation: Situation) -> Json:
    costs: Json = situation.inspection.get("drain_costs", {}).get(eviction.node, {"pods": {}, "budgets": []})
    return costs


def for_replacement(row: HostPlan, situation: Situation) -> None:
    problems: list[Problem] = []
    with collecting(problems):
        if not situation.cluster.live:
            raise refuse(
                "a declared cluster cannot be changed", "reach it over SSH or with a kubeconfig", "kubejoin_replace"
            )
        identity = identify(row.host, situation)
        if identity.node and identity.node.ready:
            fix = "remove it with the playbook remove_nodes; or, if it has just died, give the cluster a minute"
            raise refuse(f"its Node {identity.node.name} is Ready", fix, "kubejoin_replace")
        row.eviction = _eviction(row.host, identity, situation)
        row.notes += [f"first: {row.eviction}"] if str(row.eviction) else []
        pods = _costs(row.eviction, situation)["pods"]
        if lost := [*pods.get(drain_costs.EMPTY_DIR, ()), *pods.get(drain_costs.UNMANAGED_PODS, ())]:
            row.notes.append(f"its pods go with the Node, these with emptyDir data or for good: {', '.join(lost)}")
    row.block(*problems, about_identity=True)


def _for_removal(row: HostPlan, situation: Situation) -> None:
    host, facts = row.host, situation.facts_of(row.host)
    if host.settings.pool:
        fix = "list the one that is to go as a host of its own, with its Node's name in kubejoin_node_name"
        raise refuse("stands for many machines", fix, "kubejoin_pool")
    if facts and (other := membership.other_cluster(host, facts, situation)):
        raise JoinError(other)
    identity = identify(host, situation)
    if facts and identity.has_traces and not (identity.node or membership.is_of_this_cluster(facts, situation)):
        cause = f"holds files of a join, and nothing shows that it was to this cluster: {', '.join(facts['leftovers'])}"
        raise refuse(cause, "wipe it by hand, or wipe and join it with -e kubejoin_replace=<host>")
    row.eviction = _eviction(host, identity, situation)
    row.name, row.why = row.eviction.node, str(row.eviction) or "no Node or etcd member has its label, name or address"
    row.action = Action.REMOVE if str(row.eviction) else Action.ABSENT
    if isinstance(failure := situation.facts.get(host.name), JoinError):
        reason = failure.problems[0].cause.removeprefix("unreachable: ").rstrip(".")
        row.notes.append(f"it does not answer, so it is not reset: wipe it before it starts again ({reason})")
    elif row.action is Action.REMOVE and not host.over_ssh:
        row.notes.append("SSH does not reach it, so it is not reset: destroy the machine, which holds its keys")

    costs, allowed = _costs(row.eviction, situation), host.settings.drain_allow
    row.notes += [drain_costs.sentence(kind, pods) for kind, pods in costs["pods"].items() if kind in allowed]
    row.notes += [f"the disruption budget {name} allows no eviction now: the drain waits" for name in costs["budgets"]]
    # Not raised, so that the cluster's own blockers are found as well.
    row.problems += drain_costs.problems(costs, allowed)


def plan_removal(situation: Situation) -> Plan:
    rows = [HostPlan(host, Action.REMOVE) for host in situation.selection.hosts]
    for row in rows:
        problems = list(situation.selection.problems.get(row.host.name, ()))
        with collecting(problems):
            if not problems:
                _for_removal(row, situation)
        row.block(*problems, about_identity=True)
    about_cluster = [*problems_of_leaving(rows, situation), *_endpoint_problems(rows, situation)]
    about_cluster += etcd.problems(rows, situation)
    for row in rows:
        costly, row.problems = (row.problems, []) if row.eviction else ([], row.problems)
        row.block(*costly, about_identity=True)
    names = {row.host.name for row in rows}
    stale = [grant.path for grant in situation.seen.grants if grant.host in names]
    return Plan(rows, situation.ledger, about_cluster, stale=stale)


def problems_of_leaving(rows: list[HostPlan], situation: Situation) -> list[Problem]:
    evictions = {row.host.name: row.eviction for row in rows if row.eviction}
    claimants = defaultdict(list)
    for name, eviction in evictions.items():
        for target in {eviction.node, eviction.member and eviction.member["name"]} - {"", None}:
            claimants[target].append(name)
    problems = [
        Problem(f"{' and '.join(names)} are both taken for {target}", "give kubejoin_node_name to one host at a time")
        for target, names in claimants.items()
        if len(names) > 1
    ]
    control_planes = [node for node in situation.seen.nodes.values() if node.is_control_plane]
    staying = [node for node in control_planes if node.name not in claimants and not node.leaving]
    if any(eviction.takes_api_server for eviction in evictions.values()):
        working = situation.inspection.get("api_servers", {})
        problems += api_servers.none_left({node.name: bool(working.get(node.name)) for node in staying})
    elif control_planes and not staying:
        problems += api_servers.none_left({})
    return problems


def _endpoint_problems(rows: list[HostPlan], situation: Situation) -> list[Problem]:
    going = [situation.seen.nodes[row.eviction.node] for row in rows if row.eviction and row.eviction.node]
    endpoint = situation.endpoint
    targets = set(situation.inspection.get("resolved") or [endpoint.host] if endpoint else ())
    if targets and targets <= {address for node in going for _, address in node.machine.addresses}:
        fix = "point the endpoint at a load balancer or at another control plane first"
        return [Problem(f"the cluster's endpoint, {endpoint}, leads only to what is to go", fix)]
    return []
