"""Which Node each host of the inventory is, for the operations that work on members."""

from collections import defaultdict
from collections.abc import Mapping

from ...module_utils.errors import JoinError, Problem
from ...module_utils.member_protocol import MemberFacts, MemberRequest
from ...module_utils.protocol import EtcdMember
from ..distributions.parts import DirectEtcd, ManagedEtcd
from ..model import Host, Node
from ..model.member import Member
from . import etcd, membership
from .discovery import likely_name
from .plan_input import PlanInput

_CORRECT = "correct the host's address in the inventory"


def hosts_to_look_at(inputs: PlanInput, with_all_control_planes: bool) -> list[Host]:
    """Before a control plane is stopped, another must be known that can answer for the cluster meanwhile."""
    selection = inputs.selection
    hosts = {host.name: host for host in (*selection.control_planes * with_all_control_planes, *selection.hosts)}
    return [host for host in hosts.values() if host.delivery.reaches_host and host.name not in selection.problems]


def request(host: Host, inputs: PlanInput, needs_etcd: bool) -> MemberRequest:
    distribution, access = inputs.distribution, etcd.access(inputs)
    part = distribution.require(distribution.hosts, "hosts that SSH reaches")
    return MemberRequest(
        layout=part.layout(host, inputs.cluster),
        expected=part.expected_files(host),
        certificates=part.certificates(host),
        etcd=access.files if needs_etcd and isinstance(access, DirectEtcd) else None,
    )


def find(hosts: list[Host], inputs: PlanInput) -> list[Member]:
    labelled: dict[str | None, list[Node]] = defaultdict(list)
    for node in inputs.state.nodes.values():
        labelled[node.joined_as].append(node)
    found = [_member(host, labelled, inputs) for host in hosts]
    claimants = defaultdict(list)
    for member in found:
        if member.node and not member.is_in_doubt:
            claimants[member.node.name].append(member)
    for name, members in claimants.items():
        for member in members if members[1:] else ():
            listed = " and ".join(each.host.name for each in members)
            _doubt(member, Problem(f"{listed} are both the Node {name}", "list each machine once, at its own address"))
    return found


def _doubt(member: Member, problem: Problem) -> None:
    member.facts, member.is_in_doubt = None, True
    member.problems.append(problem)


def _member(host: Host, labelled: Mapping[str | None, list[Node]], inputs: PlanInput) -> Member:
    own, facts = labelled.get(host.id, []), inputs.member_facts.get(host.name)
    member = Member(host, own, problems=list(inputs.selection.problems.get(host.name, ())))
    if host.settings.pool:
        return member
    member.nodes = sorted(own, key=lambda node: not node.ready)[:1] or _unlabelled(host, inputs)
    if isinstance(facts, JoinError):
        member.problems += facts.problems
    elif facts:
        _by_proof(member, facts, own, inputs)
    return member


def _unlabelled(host: Host, inputs: PlanInput) -> list[Node]:
    """Where the machine cannot be asked, a Node of its name is taken to be it."""
    node = inputs.state.nodes.get(likely_name(host))
    return [node] if node and node.joined_as not in inputs.selection.inventory_ids else []


def _by_proof(member: Member, facts: MemberFacts, labelled: list[Node], inputs: PlanInput) -> None:
    host, name = member.host, facts["identity"]["name"]
    node = inputs.state.nodes.get(name)
    if problem := membership.other_cluster(host, facts, inputs):
        _doubt(member, problem)
    elif member.node and not node:
        cause = f"the machine at its address is not its Node, {member.node.name}"
        _doubt(member, Problem(cause, f"{_CORRECT}; if it was re-imaged, join it with -e kubejoin_replace=<host>"))
    elif name and not node:
        member.problems.append(Problem(f"its kubelet is {name}, but there is no such Node", "run join_cluster"))
    elif node and _is_another_hosts(node, member, labelled, inputs):
        _doubt(member, Problem(f"the machine at its address is the Node {name}, which is another host's", _CORRECT))
    elif node and (membership.is_elsewhere(node, facts) or node.machine_id not in ("", facts["machine_id"])):
        cause = f"holds the certificate of the Node {name}, but has not that machine's address and id"
        _doubt(member, Problem(cause, "if it is a clone, wipe and join it with -e kubejoin_replace=<host>"))
    elif node:
        member.nodes, member.facts = [node], facts


def _is_another_hosts(node: Node, member: Member, labelled: list[Node], inputs: PlanInput) -> bool:
    if node in labelled:
        return False
    # A Node that another tool has joined has no label, so its name must do.
    is_named_otherwise = member.node not in (None, node) or (
        node.name in inputs.selection.inventory_ids and node.name not in (member.host.id, likely_name(member.host))
    )
    return node.joined_as in inputs.selection.inventory_ids or is_named_otherwise


def control_planes(inputs: PlanInput) -> list[Member]:
    """Those that have answered and are proved, in the run or not."""
    return [
        member for member in find(hosts_to_look_at(inputs, True), inputs) if member.facts and member.is_control_plane
    ]


def etcd_members(members: list[Member], inputs: PlanInput) -> list[EtcdMember] | None:
    """Empty where etcd is not on the control planes, and None where it could not be read."""
    access = etcd.access(inputs)
    if not isinstance(access, DirectEtcd):
        return etcd.members(inputs) if isinstance(access, ManagedEtcd) else []
    views = [member.facts["etcd"] for member in members if member.facts and member.facts["etcd"]]
    return max(views, key=lambda view: sum(each["healthy"] for each in view or ()), default=None)
