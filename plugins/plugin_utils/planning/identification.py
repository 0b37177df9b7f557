"""Whether a machine, a Node and an etcd member are the host that the user named. Any evidence against stops the run."""

from collections.abc import Iterable
from dataclasses import dataclass

from ...module_utils.errors import JoinError, Unreachable, raise_all, refuse
from ...module_utils.nodes import short_name
from ...module_utils.protocol import EtcdMember, HostFacts
from ..inputs import formats, network
from ..model import Host, Node
from . import etcd, membership
from .plan_input import PlanInput


@dataclass(frozen=True)
class Identity:
    node: Node | None
    member: EtcdMember | None
    name: str  # what the cluster knows it by, with or without a Node; empty if that name is another's
    has_traces: bool  # its machine answers, and there is something on it to wipe
    may_be_ready: bool  # the proof is strong enough to take a Node that works


def identify(host: Host, inputs: PlanInput) -> Identity:
    """The one function that decides. What it returns may be destroyed; where there is doubt, it raises."""
    answer = inputs.facts.get(host.name)
    if isinstance(answer, JoinError) and not isinstance(answer, Unreachable):
        raise answer
    facts, names = inputs.facts_of(host), _Names(host, inputs)
    machine = _Machine(facts, inputs) if facts else None
    node = _find_node(names, machine, inputs)
    if machine:
        _check_machine(names, machine, node, inputs)
    if node and not (machine and (machine.is_named(node) or names.includes(machine.hostname))):
        _check_address(names, machine, node, inputs)
    name = node.name if node else next(iter([*(machine.node_names if machine else ()), names.likeliest]))
    name = "" if not node and name in inputs.state.nodes else name
    member = _find_member(names, name, machine, node, inputs)
    if not node:
        _check_near_matches(names, machine, member, inputs)

    if host.delivery.reaches_host:
        may_be_ready = bool(node and machine and machine.proves(node))
    else:
        may_be_ready = bool(node and (node.joined_as == host.id or node.name == names.stated))
    if node and node.ready and not may_be_ready and not names.is_replaced:
        raise _unproved(host, node, answer)
    if member and member["healthy"] and not member["learner"] and not (node and node.ready and names.is_replaced):
        _check_live_member(member, machine, bool(node) and not host.delivery.reaches_host)
    return Identity(node, member, name, bool(machine and machine.has_traces), may_be_ready)


def may_be_control_plane(host: Host, inputs: PlanInput) -> bool:
    """By its group or by its files, whatever has become of its Node."""
    facts = inputs.facts_of(host)
    return host.is_control_plane or bool(facts and facts["leaving"]["is_control_plane"])


def is_like(one: str, other: str) -> bool:
    """The same name, with or without its domain."""
    one, other = one.lower(), other.lower()
    if network.as_ip(one) or network.as_ip(other):
        return one == other
    return one in (other, short_name(other)) or other == short_name(one)


class _Names:
    """What the inventory says of the host, and of the others."""

    def __init__(self, host: Host, inputs: PlanInput) -> None:
        given = host.settings.node_name or ""
        self.host = host
        self.stated = "" if formats.uses_instance_data(given) else given
        self.likeliest = self.stated or host.name.lower()
        self.is_replaced = inputs.is_replaced(host)
        self.other_ids = inputs.selection.inventory_ids - {host.id}
        dialled = inputs.inspection["resolved"].get(host.ssh_address, ())
        # Kubespray's `ip` is the node's own, whatever address SSH takes.
        self.addresses = set(filter(None, host.settings.node_ip or [network.as_ip(host.ssh_address), *dialled]))

    def other_host(self, name: str) -> str:
        """The other host of the inventory that goes by this name, if any."""
        if name in (self.stated, self.host.name.lower()):
            return ""
        return next((other for other in sorted(self.other_ids) if is_like(other, name)), "")

    def resembles(self, name: str) -> bool:
        return any(is_like(name, own) for own in (self.likeliest, self.host.name, self.host.ssh_address))

    def includes(self, name: str) -> bool:
        return self.resembles(name) and not self.other_host(name)

    def belongs_to_another(self, node: Node) -> bool:
        return node.joined_as in self.other_ids if node.joined_as else bool(self.other_host(node.name))


class _Machine:
    """What the machine at the host's address says of itself."""

    def __init__(self, facts: HostFacts, inputs: PlanInput) -> None:
        identity, leaving, self._facts = facts["identity"], facts["leaving"], facts
        self.hostname: str = facts["hostname"].lower()
        self.addresses: set[str] = {entry["address"] for entry in facts["addresses"]}
        self._wiped = [node.name for node in inputs.state.nodes.values() if node.uid == leaving["wiped_node"]]
        own = filter(None, (identity["name"], *leaving["other_names"], *facts["claim"].split()[2:3], *self._wiped))
        original = self._original()
        self.original = original.name if original else ""
        # A clone's certificate and flags speak of the machine that it was copied from.
        self.joined_as: str = "" if original else leaving["joined_as"]
        self.node_names = list(dict.fromkeys(name for name in own if name != self.original))
        holds_our_keys = leaving["keys"] and membership.is_of_this_cluster(facts, inputs)
        self.has_traces = bool(facts["leftovers"] or identity["name"] or facts["claim"] or holds_our_keys)

    def _original(self) -> Node | None:
        """The Node whose certificate it holds, if that Node is at work on a machine that is provably another."""
        found, facts = self._facts["identity"]["node"], self._facts
        if not (found and (node := Node(**found)).ready and membership.is_elsewhere(node, facts)):
            return None
        own_ids = (facts["product_uuid"], facts["leaving"]["fingerprint"]["machine_id"])
        pairs = zip(own_ids, (node.system_uuid, node.machine_id), strict=True)
        return node if any(own and theirs and own != theirs for own, theirs in pairs) else None

    def is_named(self, node: Node) -> bool:
        return node.name in self.node_names

    def proves(self, node: Node) -> bool:
        """The cluster takes its certificate for that Node's, or did when an unfinished wipe began."""
        identity = self._facts["identity"]
        is_accepted = (identity["status"], identity["name"]) == (200, node.name) or node.name in self._wiped
        return is_accepted and not membership.is_elsewhere(node, self._facts)


def _find_node(names: _Names, machine: _Machine | None, inputs: PlanInput) -> Node | None:
    nodes, host = inputs.state.nodes, names.host
    labelled = [node for node in nodes.values() if node.joined_as == host.id]
    if stated := nodes.get(names.stated):
        if not (machine and machine.is_named(stated)):
            if stated.joined_as in names.other_ids:
                cause = f"the Node {stated.name} was joined as the host {stated.joined_as}"
                raise refuse(cause, "correct the name, or name that host instead", "kubejoin_node_name")
            if labelled and stated not in labelled:
                cause = f"names the Node {stated.name}, but this host was joined as {labelled[0].name}"
                raise refuse(cause, "correct it", "kubejoin_node_name")
        return stated
    if len(labelled) > 1:
        listed = ", ".join(node.name for node in labelled)
        raise refuse(f"several Nodes were joined as this host: {listed}", "name one in kubejoin_node_name")
    # A host that the inventory names by its address is whichever machine has that address.
    is_address = bool(network.as_ip(host.name))
    own = [*machine.node_names, machine.hostname] if machine else []
    candidates = [names.likeliest, *(name for name in own if is_address or names.includes(name))]
    named = [nodes[name] for name in candidates if name in nodes and not names.belongs_to_another(nodes[name])]
    return next(iter(labelled + named), None)


def _check_machine(names: _Names, machine: _Machine, node: Node | None, inputs: PlanInput) -> None:
    """Nothing on the machine may say that it is another."""
    nodes, host = inputs.state.nodes, names.host
    others = [other for other in nodes.values() if other is not node]

    def another(evidence: str, name: str = "") -> JoinError:
        instead = f"; or, if {name} is the one to go, set kubejoin_node_name to {name}" if name else ""
        cause = f"the machine at its address seems to be another: {evidence}"
        return refuse(cause, f"correct the host's address in the inventory{instead}")

    if names.stated in machine.node_names and len(machine.node_names) == 1:
        return  # the user has named the very Node that it says it is
    for name in machine.node_names:
        is_free = name not in nodes and not names.other_host(name)
        is_tied = names.resembles(name) or machine.joined_as == host.id or network.as_ip(host.name)
        if not ((node and name == node.name) or (is_free and is_tied)):
            label = nodes[name].joined_as if name in nodes else None
            joined = f", which was joined as the host {label}" if label not in (None, name) else ""
            raise another(f"it is, or was, the Node {name}{joined}", name)
    if machine.joined_as in names.other_ids:
        raise another(f"it was joined as the host {machine.joined_as}")
    if not (node and is_like(machine.hostname, node.name)):
        if twin := next((other for other in others if is_like(machine.hostname, other.name)), None):
            raise another(f"its host name is that of the Node {twin.name}", "" if machine.original else twin.name)
        if other_host := names.other_host(machine.hostname):
            raise another(f"its host name is that of the host {other_host}")
    # Under NAT every machine has the same address, which then says nothing against one that names its Node.
    telling = machine.addresses - set(node.ips if node and machine.is_named(node) else ())
    for other in others:
        if shared := telling.intersection(other.ips):
            raise another(f"it has {min(shared)}, the address of the Node {other.name}", other.name)
    if machine.has_traces and not machine.node_names:
        # It is to be wiped, and no certificate or flag says whose it is.
        if (stated := host.settings.node_ip) and machine.addresses.isdisjoint(stated):
            raise another(f"it does not have the host's {stated[0]}")
        is_its_name = names.resembles(machine.hostname) or (node and is_like(machine.hostname, node.name))
        if not (is_its_name or names.stated or machine.joined_as == host.id or network.as_ip(host.name)):
            raise another(f"its host name is {machine.hostname}", node.name if node else machine.hostname)


def _check_address(names: _Names, machine: _Machine | None, node: Node, inputs: PlanInput) -> None:
    """With nothing but a name or a label to go by, the Node must not be somewhere else: clusters share host names."""
    if node.name == names.stated or (machine and is_like(machine.hostname, node.name)):
        return
    known = {address for kind, address in node.machine.addresses if kind.endswith("IP")}
    _require_overlap(f"the Node {node.name}", node.name, known, machine.addresses if machine else names.addresses)


def _require_overlap(title: str, name: str, known: set[str], expected: set[str]) -> None:
    if known and expected and known.isdisjoint(expected):
        raise refuse(
            f"{title} is at {', '.join(sorted(known))}, but this host is at {', '.join(sorted(expected))}",
            f"check that the inventory is this cluster's; if {name} is this host, set kubejoin_node_name to {name}",
        )


def _ips(addresses: Iterable[str]) -> set[str]:
    return set(filter(None, map(network.as_ip, addresses)))


def _find_member(
    names: _Names, name: str, machine: _Machine | None, node: Node | None, inputs: PlanInput
) -> EtcdMember | None:
    if may_be_control_plane(names.host, inputs) or (node and node.is_control_plane):
        etcd.require_visible_members(inputs)
    on_machine = machine.addresses if machine else set()
    addresses = {*(node.ips if node else ()), *on_machine} or names.addresses
    found = []
    for member in etcd.members(inputs):
        is_anothers = member["name"] in inputs.state.nodes or names.other_host(member["name"])
        if name and member["name"] == name:
            found.append(member)
        elif is_anothers and not on_machine.isdisjoint(member["addresses"]):
            cause = f"the machine at its address seems to be another: it has the address of {etcd.title(member)}"
            raise refuse(cause, "correct the host's address in the inventory")
        elif not is_anothers and not addresses.isdisjoint(member["addresses"]):
            # One that has never started has no name. Other tools name theirs as they like.
            found += [member] if not member["name"] or node or (machine and machine.node_names) else []
    if len(found) > 1:
        titles = " and ".join(map(etcd.title, found))
        raise refuse(f"both {titles} could be this host's", "remove the stale one with `etcdctl member remove`")
    if found and not (node or machine or name == names.stated):
        _require_overlap(f"the etcd member {name}", name, _ips(found[0]["addresses"]), addresses)
    return found[0] if found else None


def _check_near_matches(names: _Names, machine: _Machine | None, member: EtcdMember | None, inputs: PlanInput) -> None:
    """Before a host counts as having no Node, nothing may be left that could be its own."""
    nodes, original = inputs.state.nodes, machine.original if machine else ""
    addresses = machine.addresses if machine else names.addresses
    # A dead control plane that no host accounts for may be this one, under any name.
    may_be_any = names.host.is_control_plane and not (machine or member)

    def is_near(name: str, its_addresses: Iterable[str], is_dead_control_plane: bool) -> bool:
        return (
            names.resembles(name) or not addresses.isdisjoint(its_addresses) or (may_be_any and is_dead_control_plane)
        )

    candidates = {
        node.name: f"the Node {node.name}"
        for node in nodes.values()
        if not names.belongs_to_another(node)
        and node.name != original
        and is_near(
            node.name, dict.fromkeys(a for _, a in node.machine.addresses), node.is_control_plane and not node.ready
        )
    }
    for other in etcd.members(inputs):
        name = other["name"]
        is_loose = other != member and name and name not in nodes and not names.other_host(name)
        if is_loose and is_near(name, other["addresses"], not other["healthy"]):
            candidates[name] = etcd.title(other)
    raise_all(
        refuse(
            f"{title} may be this host, but nothing proves it",
            f"if it is, set kubejoin_node_name to {name}; if it is not, list it in the inventory as a host of its own",
        ).problems[0]
        for name, title in candidates.items()
    )


def _unproved(host: Host, node: Node, answer: HostFacts | JoinError | None) -> JoinError:
    if not host.delivery.reaches_host:
        cause = f"the Node {node.name} is Ready, and does not carry this host's label"
        return refuse(cause, f"if it is this host, set kubejoin_node_name to {node.name}")
    if isinstance(answer, JoinError):
        cause = f"the Node {node.name} is Ready, but this host is {answer.problems[0].cause}"
        return refuse(cause, "correct its address; if it has just died, give the cluster a minute to notice")
    cause = f"the Node {node.name} is Ready, but this host is not that machine, or cannot prove it"
    return refuse(cause, "check the host's address; if it has just been re-imaged, give the cluster a minute")


def _check_live_member(member: EtcdMember, machine: _Machine | None, is_first_boot_node: bool) -> None:
    """A member that answers runs on a machine that is alive, and that would keep the cluster's keys."""
    peers = _ips(member["addresses"])
    is_here = machine and machine.has_traces and (not peers or not peers.isdisjoint(machine.addresses))
    if not (is_here or is_first_boot_node):
        raise refuse(
            f"the etcd member {member['name']} is alive, but not on a machine that answers for this host",
            "correct the host's address or its login; or switch that machine off first",
        )


def clues(host: Host, facts: HostFacts | None) -> list[str]:
    """Every name and address by which a Node could have a bearing on this host."""
    found = [host.name, host.ssh_address, host.settings.node_name, *(host.settings.node_ip or ())]
    if facts:
        found += [facts["hostname"], facts["identity"]["name"], *facts["leaving"]["other_names"]]
        found += [*facts["claim"].split()[2:3], *(entry["address"] for entry in facts["addresses"])]
    return list(filter(None, found))
