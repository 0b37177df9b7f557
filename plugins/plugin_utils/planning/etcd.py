"""What etcd's members allow: who may join, and who may leave."""

from __future__ import annotations

from ...module_utils.calls import Json
from ...module_utils.errors import Problem, refuse
from ...module_utils.quorum import members_by_nodes, survives
from ..distributions.base import DirectEtcd, ManagedEtcd, OperatedEtcd
from ..model import Node
from .plan import Action, HostPlan, Situation


def members(situation: Situation) -> list[Json] | None:
    """Empty where etcd is outside the cluster. None where it is inside, and this run cannot see it."""
    access = situation.distribution.etcd_access(situation.cluster)
    if access is None:
        return []
    if not isinstance(access, ManagedEtcd):
        return situation.inspection.get("etcd")
    return members_by_nodes(vars(node) for node in situation.seen.nodes.values() if access.label in node.labels)


def title(member: Json) -> str:
    kind = "learner" if member["learner"] else "member"
    return f"the etcd {kind} {member['name'] or 'with no name'} at {', '.join(member['addresses'])}"


def members_to_leave(situation: Situation, is_control_plane: bool) -> list[Json]:
    """A control plane can leave only where its member can be seen."""
    known = members(situation)
    if known is None and is_control_plane:
        if isinstance(situation.distribution.etcd_access(situation.cluster), OperatedEtcd):
            raise refuse(
                "the cluster's own operators remove control planes, and their etcd members", "name only workers"
            )
        raise refuse("etcd can only be reached on a control plane", "reach the cluster over SSH", "kubejoin_kubeconfig")
    return known or []


def lacks_member(node: Node, situation: Situation) -> bool:
    """Whether it is a control plane that should have an etcd member, and has none."""
    names = situation.seen.etcd_names
    if names and isinstance(situation.distribution.etcd_access(situation.cluster), DirectEtcd):
        return node.is_control_plane and {node.name, *node.ips}.isdisjoint(names)
    return node.has_left_etcd


def require_room_for_an_unseen_voter(leftovers: list[str], situation: Situation) -> None:
    """Where members are known only by their Nodes, a server can vote before it has one."""
    access = situation.distribution.etcd_access(situation.cluster)
    known = members(situation) or []
    has_data = isinstance(access, ManagedEtcd) and any(path.endswith(access.data) for path in leftovers)
    if has_data and known and 2 * sum(member["healthy"] for member in known) <= len(known) + 1:
        raise refuse(
            "it has etcd data and no Node, so it may vote, and etcd would have no quorum without it",
            "let a plain run finish its join, and then remove it",
        )


def in_leaving_order(rows: list[HostPlan]) -> list[Json]:
    """The dead first: each of them that goes makes the quorum easier to keep."""
    leaving = [row.eviction.member for row in rows if row.eviction and row.eviction.member]
    return sorted(leaving, key=lambda member: member["healthy"] and not member["learner"])


def problems(rows: list[HostPlan], situation: Situation) -> list[Problem]:
    remaining = list(members(situation) or ())
    for member in in_leaving_order(rows):
        if not survives(remaining, member["id"]):
            voters = [each for each in remaining if not each["learner"]]
            state = f"{sum(each['healthy'] for each in voters)} of its {len(voters)} voters are healthy"
            return [
                Problem(
                    f"etcd would be left without a quorum if {member['name'] or title(member)} went: {state}",
                    "mend or add members first",
                )
            ]
        remaining = [each for each in remaining if each["id"] != member["id"]]

    joining = [row for row in rows if row.spec and row.host.is_control_plane and row.host.over_ssh and row.joins]
    # An unfinished join goes on with its own learner. kubeadm also takes up one that never started.
    own = {ip for row in joining if row.spec and row.action is Action.RESUME for ip in row.spec.ips}
    any_joining = {ip for row in joining if row.spec for ip in row.spec.ips}
    resumed = {row.name for row in joining if row.action is Action.RESUME}
    stale = [
        member
        for member in (remaining if joining else ())
        if (member["learner"] or not member["healthy"])
        and member["name"] not in resumed
        and (own if member["name"] else any_joining).isdisjoint(member["addresses"])
    ]
    fix = "bring it back, or name its host in kubejoin_replace or kubejoin_remove"
    return [Problem(f"{title(member)} is stale, and would fail the join", fix) for member in stale]
