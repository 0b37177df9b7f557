"""etcd's quorum, as the plan judges it and as each removal judges it again."""

from __future__ import annotations

from collections.abc import Sequence

from .protocol import EtcdMember, NodeAddress


def voters(members: Sequence[EtcdMember]) -> list[EtcdMember]:
    return [member for member in members if not member["learner"]]


def has_quorum(members: Sequence[EtcdMember]) -> bool:
    return 2 * sum(member["healthy"] for member in voters(members)) > len(voters(members))


def survives(members: Sequence[EtcdMember], leaving: str) -> bool:
    """Whether etcd has a quorum now, and still has one without that member."""
    return has_quorum(members) and has_quorum([member for member in members if member["id"] != leaving])


def member_by_node(name: str, addresses: Sequence[NodeAddress], ready: bool) -> EtcdMember:
    """Where the distribution manages its members by their Nodes, those are all that there is to go by."""
    ips = [each["address"] for each in addresses if each["type"] == "InternalIP"]
    return EtcdMember(id=name, name=name, addresses=ips, url="", learner=False, healthy=ready, leads=False)
