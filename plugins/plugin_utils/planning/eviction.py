"""Deciding what goes when a host is replaced or removed. Only the hosts that the user has named get here."""

from __future__ import annotations

from contextlib import suppress

from ...module_utils.api_paths import NODES
from ...module_utils.calls import Json
from ...module_utils.errors import JoinError, Problem, collecting, refuse
from ..model import Host, Node, host_id
from . import etcd, membership, node_spec
from .finding import likely_name
from .plan import Action, Eviction, HostPlan, Plan, Situation


def names_in_question(host: Host, facts: Json | None) -> list[str]:
    """What its Node may be called, the likeliest first."""
    names = [likely_name(host)]
    with suppress(JoinError):
        names.insert(0, node_spec.name_of(host, facts))
    return list(filter(None, dict.fromkeys(names)))


def _node_of(host: Host, facts: Json | None, situation: Situation) -> tuple[Node | None, bool]:
    """Its Node, and whether the host has proved to be that very machine."""
    nodes = situation.seen.nodes
    labelled = [node for node in nodes.values() if node.joined_as == host.id]
    others = situation.selection.inventory_ids - {host.id}
    if facts and facts["identity"]["status"] == 200:
        own = Node(**facts["identity"]["node"])
        if not membership.is_elsewhere(own, facts):
            _require_no_mix_up(host, own, labelled, others)
            return own, True
    named = [
        nodes[name] for name in names_in_question(host, facts) if name in nodes and nodes[name].joined_as not in others
    ]
    if len(labelled) > 1:
        raise refuse(
            f"several Nodes were joined as this host: {', '.join(n.name for n in labelled)}", "delete the stale ones"
        )
    return next(iter(labelled + named), None), False


def _require_no_mix_up(host: Host, own: Node, labelled: list[Node], others: frozenset[str]) -> None:
    """A dead host's address may have gone to another member, which would then prove itself in its place."""
    is_anothers = (own.joined_as or host_id(own.name)) in others or (own.is_control_plane and not host.is_control_plane)
    if (is_anothers or (labelled and own.joined_as != host.id)) and host.settings.node_name != own.name:
        raise refuse(
            f"the machine at its address is the Node {own.name}, which seems to be another host",
            f"correct the address; or, if that Node is the one to go, set kubejoin_node_name to {own.name}",
        )


def _addresses(host: Host, node: Node | None, facts: Json | None, situation: Situation) -> set[str]:
    if node or facts:
        return {*(node.ips if node else ()), *(entry["address"] for entry in (facts or {}).get("addresses", ()))}
    stated = {*(host.settings.node_ip or ()), host.ssh_address}
    others = situation.selection.inventory_ids
    for holder in situation.seen.nodes.values():
        if stated.intersection(holder.ips) and (holder.joined_as or host_id(holder.name)) not in others:
            raise refuse(
                f"the Node {holder.name} has its address, and nothing else shows that it is this host",
                f"if it is, set kubejoin_node_name to {holder.name}",
            )
    return stated


def _eviction(host: Host, node: Node | None, facts: Json | None, reset: bool, situation: Situation) -> Eviction:
    distribution = situation.distribution
    name = (
        node.name
        if node
        else (facts and facts["identity"]["status"] == 404 and facts["identity"]["name"])
        or names_in_question(host, facts)[0]
    )
    if not node and name in situation.seen.nodes:
        # That Node is another host's, and so are the member and the record of that name.
        name = ""
    ips = _addresses(host, node, facts, situation)
    member = etcd.member_of(name, ips, situation, host.is_control_plane or bool(node and node.is_control_plane))
    if member and member["healthy"] and not member["learner"] and not (node or reset):
        raise refuse(
            f"the etcd member {member['name']} is alive, and nothing shows that it is this host", "check the name"
        )
    if reset and facts and not member and (facts["claim"] or facts["identity"]["status"] != 404):
        etcd.require_room_for_an_unseen_voter(facts["leftovers"], situation)
    records = {path: situation.inspection["objects"].get(path) for path in distribution.name_records(name)}
    uids = {f"{NODES}/{node.name}": node.uid} if node else {}
    uids |= {path: record["metadata"]["uid"] for path, record in records.items() if record}
    return Eviction(
        node.name if node else "",
        member,
        uids,
        distribution.reset_script(host, situation.cluster) if reset else "",
        distribution.fence_script(host) if reset and member else "",
        facts["last_step"] if facts else 0,
    )


def for_replacement(row: HostPlan, situation: Situation) -> None:
    facts = situation.facts_of(row.host)
    problems: list[Problem] = []
    with collecting(problems):
        if not situation.cluster.live:
            raise refuse(
                "a declared cluster cannot be changed", "reach it over SSH or with a kubeconfig", "kubejoin_replace"
            )
        node, _ = _node_of(row.host, facts, situation)
        if node and node.ready:
            fix = "remove it with the playbook remove_nodes; or, if it has just died, give the cluster a minute"
            raise refuse(f"its Node {node.name} is Ready", fix, "kubejoin_replace")
        has_traces = bool(facts and (facts["leftovers"] or facts["identity"]["name"] or facts["claim"]))
        row.eviction = _eviction(row.host, node, facts, has_traces, situation)
        row.notes += [f"first: {row.eviction}"] if str(row.eviction) else []
    row.block(*problems, about_identity=True)


def _for_removal(row: HostPlan, situation: Situation) -> None:
    host, facts = row.host, situation.facts_of(row.host)
    if host.settings.pool:
        raise refuse("stands for many machines", "list the one that is to go under its Node's name", "kubejoin_pool")
    if facts and (other := membership.other_cluster(host, facts, situation)):
        raise JoinError(other)
    node, is_proved = _node_of(host, facts, situation)
    if facts and node and node.ready and not is_proved:
        raise refuse(f"the Node {node.name} is Ready, but this host is not that machine", "check the host's address")
    # The cluster has accepted its certificate, though the Node is gone; or the unfinished join on it is ours.
    is_ours = bool(facts and (facts["identity"]["status"] == 404 or membership.has_our_claim(facts, situation)))
    row.eviction = _eviction(host, node, facts, is_proved or is_ours, situation)
    row.name, row.why = row.eviction.node, str(row.eviction) or "no Node or etcd member has its label or its name"
    row.action = Action.REMOVE if str(row.eviction) else Action.ABSENT
    if node and not row.eviction.reset and (facts is None or facts["leftovers"]):
        why = "does not answer" if facts is None else "cannot prove that it is that Node"
        row.notes.append(f"it {why}, so it is not reset: wipe it before it starts again")


def plan_removal(situation: Situation) -> Plan:
    rows = [HostPlan(host, Action.REMOVE) for host in situation.selection.hosts]
    for row in rows:
        problems = list(situation.selection.problems.get(row.host.name, ()))
        with collecting(problems):
            if not problems:
                _for_removal(row, situation)
        row.block(*problems, about_identity=True)
    names = {row.host.name for row in rows}
    stale = [grant.path for grant in situation.seen.grants if grant.host in names]
    return Plan(
        rows, situation.ledger, [*etcd.problems(rows, situation), *_what_must_stay(rows, situation)], stale=stale
    )


def _what_must_stay(rows: list[HostPlan], situation: Situation) -> list[Problem]:
    leaving = {row.eviction.node for row in rows if row.eviction}
    control_planes = [node for node in situation.seen.nodes.values() if node.is_control_plane]
    going = [node for node in control_planes if node.name in leaving]
    problems = []
    # Without a network plugin no Node is Ready, healthy or not.
    staying = [
        node for node in control_planes if node not in going and (node.ready or not situation.cluster.has_ready_node)
    ]
    if going and not staying:
        problems.append(Problem("no working control plane would be left", "join another one first"))
    endpoint = situation.endpoint
    targets = set(situation.inspection.get("resolved") or [endpoint.host] if endpoint else ())
    if targets and targets <= {address for node in going for _, address in node.machine.addresses}:
        fix = "point the endpoint at a load balancer or at another control plane first"
        problems.append(Problem(f"the cluster's endpoint, {endpoint}, leads only to what is to go", fix))
    return problems
