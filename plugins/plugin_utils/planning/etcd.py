"""What etcd's members allow: who may join, and who may leave."""

from ...module_utils import quorum
from ...module_utils.errors import Problem, refuse
from ...module_utils.protocol import EtcdMember
from ..distributions.parts import DirectEtcd, ManagedEtcd
from ..model import Node
from ..model.plan import Action, HostPlan
from .plan_input import PlanInput


def access(inputs: PlanInput) -> DirectEtcd | ManagedEtcd | None:
    """None where etcd is outside the cluster, or not ours to touch."""
    part = inputs.distribution.etcd
    return part(inputs.cluster) if part else None


def members(inputs: PlanInput) -> list[EtcdMember]:
    """Those that this run can see."""
    managed = access(inputs)
    if not isinstance(managed, ManagedEtcd):
        return inputs.inspection["etcd"] or []
    holders = [node for node in inputs.state.nodes.values() if managed.label in node.labels and not node.has_left_etcd]
    return [quorum.member_by_node(node.name, node.addresses, node.ready) for node in holders]


def title(member: EtcdMember) -> str:
    kind = "learner" if member["learner"] else "member"
    return f"the etcd {kind} {member['name'] or 'with no name'} at {', '.join(member['addresses'])}"


def require_visible_members(inputs: PlanInput) -> None:
    """A control plane can leave only where its member can be seen."""
    if inputs.distribution.etcd is None:
        raise refuse("the cluster's own operators remove control planes, and their etcd members", "name only workers")
    if isinstance(access(inputs), DirectEtcd) and inputs.inspection["etcd"] is None:
        raise refuse("etcd can only be reached on a control plane", "reach the cluster over SSH", "kubejoin_kubeconfig")


def lacks_member(node: Node, inputs: PlanInput) -> bool:
    """Whether it is a control plane that should have an etcd member, and has none."""
    names = inputs.state.etcd_names
    if names and isinstance(access(inputs), DirectEtcd):
        return node.is_control_plane and {node.name, *node.ips}.isdisjoint(names)
    return node.has_left_etcd


def require_room_for_an_unseen_voter(leftovers: list[str], inputs: PlanInput) -> None:
    """Where members are known only by their Nodes, a server can vote before it has one."""
    managed, known = access(inputs), members(inputs)
    has_data = isinstance(managed, ManagedEtcd) and any(path.endswith(managed.data) for path in leftovers)
    if has_data and known and not quorum.has_quorum([*known, quorum.member_by_node("", [], ready=False)]):
        raise refuse(
            "it has etcd data and no Node, so it may vote, and etcd would have no quorum without it",
            "let a plain run finish its join, and then remove it",
        )


def in_leaving_order(rows: list[HostPlan]) -> list[HostPlan]:
    """Live voters last: each dead member that goes makes the quorum easier to keep."""

    def is_live_voter(row: HostPlan) -> bool:
        member = row.removal.member if row.removal else None
        return member is not None and member["healthy"] and not member["learner"]

    return sorted(rows, key=is_live_voter)


def problems(rows: list[HostPlan], inputs: PlanInput) -> list[Problem]:
    remaining = members(inputs)
    for member in (row.removal.member for row in in_leaving_order(rows) if row.removal and row.removal.member):
        if not quorum.survives(remaining, member["id"]):
            voters = quorum.voters(remaining)
            health = f"{sum(each['healthy'] for each in voters)} of its {len(voters)} voters are healthy"
            cause = f"etcd would be left without a quorum if {member['name'] or title(member)} went: {health}"
            return [Problem(cause, "fix or add members first")]
        remaining = [each for each in remaining if each["id"] != member["id"]]
    fix = "bring it back, or name its host in kubejoin_replace or kubejoin_remove"
    return [Problem(f"{title(member)} is stale, and would fail the join", fix) for member in _stale(remaining, rows)]


def _stale(remaining: list[EtcdMember], rows: list[HostPlan]) -> list[EtcdMember]:
    """The members that are in the way of the control planes that join now."""
    joining = [(row, row.spec.ips) for row in rows if row.spec and row.host.is_control_plane and row.joins_now]
    resumed = [(row, ips) for row, ips in joining if row.action is Action.RESUME]

    def is_taken_up(member: EtcdMember) -> bool:
        # An unfinished join goes on with its own learner. kubeadm also takes up one that never started.
        return any(
            row.name == member["name"] or not set(ips).isdisjoint(member["addresses"])
            for row, ips in (resumed if member["name"] else joining)
        )

    unwell = [member for member in remaining if member["learner"] or not member["healthy"]]
    return [member for member in unwell if joining and not is_taken_up(member)]
