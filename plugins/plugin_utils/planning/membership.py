"""Who is a member already, who may join, and whose identity is in doubt."""

from collections import defaultdict
from contextlib import suppress

from ...module_utils.errors import JoinError, Problem
from ...module_utils.protocol import HostFacts
from .. import pki
from ..distributions import DISTRIBUTIONS
from ..model import Host, Node
from ..model.plan import Action, HostPlan
from . import drift, etcd
from .discovery import likely_name
from .plan_input import PlanInput

_WIPE = "wipe and join it with -e kubejoin_replace=<host>"


def classify(inputs: PlanInput) -> list[HostPlan]:
    nodes = inputs.state.nodes.values()
    labelled = {node.joined_as: node for node in sorted(nodes, key=lambda node: node.ready)}
    waiting = {issued.host for issued in inputs.state.tokens if issued.first_boot} | inputs.ledger.waiting.keys()
    other_ids = inputs.selection.inventory_ids
    joined, distribution = set(inputs.ledger.joined), inputs.distribution
    rows = []
    for host in inputs.selection.hosts:
        row = HostPlan(
            host,
            (Action.FOUND if host.founds else Action.JOIN) if host.delivery.reaches_host else Action.RENDER,
            notes=[*inputs.notes.get(host.name, ())],
        )
        facts, node = inputs.facts.get(host.name), inputs.state.nodes.get(likely_name(host))
        if host.name in inputs.selection.problems:
            row.block(*inputs.selection.problems[host.name])
        elif isinstance(facts, JoinError):
            row.block(*facts.problems)
        elif facts is not None:
            _by_proof(row, facts, inputs)
        elif host.settings.pool or inputs.is_replaced(host):
            pass
        elif host.id in labelled:
            _as_member(row, labelled[host.id], inputs)
        elif host.name in joined and not inputs.cluster.live:
            row.action = Action.MEMBER
        elif node and host.name not in waiting and node.joined_as not in other_ids and (node.ready or node.joined_as):
            # No one can ask a first-boot host who it is, so a healthy Node of its name is taken to be it.
            _as_member(row, node, inputs)
        elif node and host.name in waiting and not node.joined_as and not distribution.kubelet_takes_labels:
            row.name, row.action = node.name, Action.FINISH
        rows.append(row)
    return rows


def has_our_claim(facts: HostFacts, inputs: PlanInput) -> bool:
    return facts["claim"].partition(" ")[0] in inputs.cluster.authority.pins and bool(facts["leftovers"])


def is_of_this_cluster(facts: HostFacts, inputs: PlanInput) -> bool:
    """Of a host that is to leave: whether what it holds is this cluster's."""
    pins = [facts["leaving"]["cluster"], facts["claim"].partition(" ")[0]]
    with suppress(JoinError):
        pins += pki.authority(facts["identity"]["ca_cert"], "").pins
    return facts["identity"]["status"] in (200, 404) or inputs.cluster.authority.same_as(pins)


def is_elsewhere(node: Node, facts: HostFacts) -> bool:
    """A certificate proves a name, not a machine: a clone has it too."""
    own = {entry["address"] for entry in facts["addresses"]}
    return bool(own and node.ips) and own.isdisjoint(node.ips)


def other_cluster(host: Host, facts: HostFacts, inputs: PlanInput) -> Problem | None:
    identity, authority, distribution = facts["identity"], inputs.cluster.authority, inputs.cluster.distribution
    fix = "take it out of the inventory, or remove it from that cluster first"
    foreign = {
        each.hosts.traces[0]: name for name, each in DISTRIBUTIONS.items() if each.hosts and name != distribution
    }
    if kind := next((foreign[path] for path in facts.get("leftovers", ()) if path in foreign), None):
        return Problem(f"belongs to another cluster, of {kind}", fix)
    with suppress(JoinError):
        if identity["status"] != 200 and not authority.same_as((theirs := pki.authority(identity["ca_cert"], "")).pins):
            ours = inputs.state.source or "this one"
            cause = f"belongs to another cluster: its CA is {theirs}, and {ours} has {authority}"
            return Problem(
                f"the control planes disagree on the CA. This host {cause}" if host.is_control_plane else cause, fix
            )
    return None


def _by_proof(row: HostPlan, facts: HostFacts, inputs: PlanInput) -> None:
    name, status = facts["identity"]["name"], facts["identity"]["status"]
    node = Node(**found) if (found := facts["identity"]["node"]) else None
    row.name = name
    if problem := other_cluster(row.host, facts, inputs):
        row.block(problem, about_identity=True)
    elif inputs.is_replaced(row.host):
        row.action = Action.REPLACE
    elif (half_removed := node or inputs.state.nodes.get(likely_name(row.host))) and half_removed.leaving:
        _as_member(row, half_removed, inputs)
    elif has_our_claim(facts, inputs):
        row.action = Action.RESUME
    elif node and node.joined_as in inputs.selection.inventory_ids - {row.host.id}:
        cause = f"the machine at its address is the Node {node.name}, which was joined as the host {node.joined_as}"
        row.block(Problem(cause, "correct the host's address in the inventory"))
    elif is_turned_away(row.host, inputs):
        _for_a_new_token(row, facts, inputs)
    elif node and is_elsewhere(node, facts):
        cause = f"holds the certificate of the Node {name}, whose address {node.ips[0]} it does not have"
        row.block(Problem(cause, f"if it is a clone, {_WIPE}"))
    elif node:
        _as_member(row, node, inputs)
    elif name and status == 404:
        # A node that asks for its certificate at every start is given none without its Node.
        fix = _WIPE if _may_get_a_token(inputs) else f"restart its kubelet, which registers it again; or, {_WIPE}"
        row.block(Problem(f"its kubelet is {name}, but that Node has been deleted", fix), about_identity=True)
    elif name and status:
        fix = f"check its clock and the certificate's expiry; {_WIPE}"
        row.block(Problem(f"the cluster refuses the certificate of its kubelet, {name}", fix), about_identity=True)
    elif name:
        cause = f"its kubelet is {name}, but no API server answers from there to confirm it"
        row.block(Problem(cause, "make the cluster's endpoint reachable from the host"))
    elif facts["leftovers"] and _has_been_a_member(row.host, facts, inputs):
        fix = f"restore that from a backup; or {_WIPE}"
        row.block(Problem("it has joined this cluster, but its kubelet's client certificate is gone", fix))
    elif facts["leftovers"]:
        row.block(Problem(f"holds files of a join by another tool: {', '.join(facts['leftovers'])}", _WIPE))


def _may_get_a_token(inputs: PlanInput) -> bool:
    return bool(inputs.distribution.credentials and inputs.distribution.credentials.new_token)


def is_turned_away(host: Host, inputs: PlanInput) -> bool:
    """Whether it is a worker that we have joined, and that only a token can get a certificate again."""
    facts, credentials = inputs.facts_of(host), inputs.distribution.credentials
    if not (facts and credentials and credentials.new_token and inputs.cluster.live) or host.is_control_plane:
        return False
    identity, is_ours = facts["identity"], facts.get("recorded_cluster") in inputs.cluster.authority.pins
    is_refused = not identity["name"] or identity["status"] == 401 or "is_refused" in facts
    return is_ours and is_refused and bool(facts["leftovers"]) and credentials.name_password in facts["paths"]


def _for_a_new_token(row: HostPlan, facts: HostFacts, inputs: PlanInput) -> None:
    """The servers check the node password too, but a clone has that as well."""
    nodes = [node for node in inputs.state.nodes.values() if node.joined_as == row.host.id]
    needs = "it needs a new token, but"
    if not nodes:
        row.block(
            Problem(f"{needs} no Node was joined as this host", f"check its address; if its Node was deleted, {_WIPE}")
        )
    elif nodes[1:]:
        listed = ", ".join(node.name for node in nodes)
        row.block(
            Problem(f"{needs} several Nodes were joined as this host: {listed}", "delete the stale one with kubectl")
        )
    elif is_elsewhere(nodes[0], facts) or facts["identity"]["name"] not in ("", nodes[0].name):
        cause = f"{needs} the machine at its address does not seem to be its Node, {nodes[0].name}"
        row.block(Problem(cause, "correct the host's address in the inventory"))
    elif nodes[0].leaving or nodes[0].is_control_plane:
        _as_member(row, nodes[0], inputs)
    else:
        row.name, row.action = nodes[0].name, Action.NEW_TOKEN


def _has_been_a_member(host: Host, facts: HostFacts, inputs: PlanInput) -> bool:
    node = inputs.state.nodes.get(likely_name(host))
    return facts["recorded_cluster"] in inputs.cluster.authority.pins or bool(node and not is_elsewhere(node, facts))


def _as_member(row: HostPlan, node: Node, inputs: PlanInput) -> None:
    row.name = node.name
    if problem := _half_removed(node, inputs):
        row.block(problem)
        return
    if node.joined_as == row.host.id and not node.finished and inputs.cluster.live:
        row.action = Action.FINISH
        return
    row.action = Action.MEMBER
    row.notes = _differences(row.host, node, inputs)
    if not node.ready:
        row.notes.append(f"the Node is not Ready: {node.not_ready_because}")
    if pressure := [taint["key"] for taint in node.taints if taint["key"].endswith("-pressure")]:
        row.notes.append(f"the Node takes no new pods, because of {', '.join(pressure)}")


def _half_removed(node: Node, inputs: PlanInput) -> Problem | None:
    lacks_member = etcd.lacks_member(node, inputs)
    if node.leaving:
        may_stay = not lacks_member and (not node.is_control_plane or inputs.state.etcd_names)
        keep = f"; or keep it, with `kubectl uncordon {node.name}`" if may_stay else ""
        fix = f"repeat the command that began it, with kubejoin_remove or kubejoin_replace{keep}"
        return Problem("its removal was begun and not finished", fix)
    if lacks_member:
        return Problem("it is a control plane with no etcd member", "remove it with remove_nodes, and join it again")
    return None


def _differences(host: Host, node: Node, inputs: PlanInput) -> list[str]:
    with suppress(JoinError):
        found = drift.of(host, node, None, inputs.distribution)
        return [f"{each}; a join leaves members alone{': run update_nodes' * each.is_updatable}" for each in found]
    return []


def check_names(rows: list[HostPlan], inputs: PlanInput) -> None:
    """kubeadm takes over a Node that is not Ready without a word, and two kubelets then share it."""
    holders = defaultdict(list)
    for row in rows:
        if row.name:
            holders[row.name].append(row.host.name)
    in_run = {row.host.name for row in rows}
    reserved = {g.name: g.host for g in inputs.state.tokens if g.name and g.first_boot and g.host not in in_run}
    rename = "set another kubejoin_node_name"
    for row in rows:
        if not row.name:
            continue
        other = next((name for name in holders[row.name] if name != row.host.name), None)
        node = _node_named(row, inputs)
        if other or (row.joins and row.name in reserved):
            cause = f"the name {row.name} is also that of the host {other or reserved[row.name]}"
            row.block(Problem(cause, f"{rename}, or list each machine once"), about_identity=True)
        elif row.joins and node:
            cause = f"the name {row.name} is taken by a Node that is {'Ready' if node.ready else 'not Ready'}"
            fix = f"{rename}; or, if this host takes that machine's place, add -e kubejoin_replace=<host>"
            # At first boot that Node may well be this very host, switched off.
            row.block(Problem(cause, fix), about_identity=row.host.delivery.reaches_host or node.ready)
        elif record := _stale_name_record(row, inputs):
            cause = f"node password rejected: the name {row.name} belongs to an earlier installation"
            row.block(Problem(cause, f"{rename}, or delete the Secret kube-system/{record}"), about_identity=True)


def _stale_name_record(row: HostPlan, inputs: PlanInput) -> str:
    """A host that still has a password, or that may be booting just now, could be that installation."""
    credentials, facts = inputs.distribution.credentials, inputs.facts_of(row.host)
    if credentials is None:
        return ""
    may_own = credentials.name_password in facts.get("paths", ()) if facts else row.host.name in inputs.ledger.waiting
    found = next(map(inputs.inspection["objects"].get, inputs.name_records(row.name)), None)
    return str(found["metadata"]["name"]) if found and row.joins and not (may_own or row.removal) else ""


def _node_named(row: HostPlan, inputs: PlanInput) -> Node | None:
    """The Node that has this host's name, unless the host has proved that it is its own."""
    facts = inputs.facts_of(row.host)
    if row.removal and row.removal.node_name == row.name:
        return None
    if facts:
        if facts["identity"]["name"] == row.name and not row.removal:
            return None
        if "token_check" in facts and (found := facts["token_check"]["node"]):
            return Node(**found)
    return inputs.state.nodes.get(row.name)
