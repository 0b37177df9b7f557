"""etcd's quorum, as the plan judges it and as each removal judges it again."""

from __future__ import annotations

from collections.abc import Sequence

from .errors import Problem
from .protocol import EtcdMember, NodeAddress


def voters(members: Sequence[EtcdMember]) -> list[EtcdMember]:
    return [member for member in members if not member["learner"]]


def has_quorum(members: Sequence[EtcdMember]) -> bool:
    return 2 * sum(member["healthy"] for member in voters(members)) > len(voters(members))


def survives(members: Sequence[EtcdMember], leaving: str) -> bool:
    """Whether etcd has a quorum now, and still has one without that member."""
    return has_quorum(members) and has_quorum([member for member in members if member["id"] != leaving])


def pause_problems(members: Sequence[EtcdMember], pausing: str) -> list[Problem]:
    """Why that member may not stop for a while. One that is alone can only ever stop with all of etcd."""
    without: list[EtcdMember] = [{**each, "healthy": each["healthy"] and each["id"] != pausing} for each in members]
    if len(voters(members)) <= 1 or has_quorum(without):
        return []
    health = f"{sum(each['healthy'] for each in voters(members))} of its {len(voters(members))} voters are healthy"
    fix = "join a third control plane first" if len(voters(members)) == 2 else "fix the other members first"
    return [Problem(f"etcd would have no quorum while this control plane is down: {health}", fix)]


def member_by_node(name: str, addresses: Sequence[NodeAddress], ready: bool) -> EtcdMember:
    """Where the distribution manages its members by their Nodes, those are all that there is to go by."""
    ips = [each["address"] for each in addresses if each["type"] == "InternalIP"]
    return EtcdMember(id=name, name=name, addresses=ips, url="", learner=False, healthy=ready, leads=False, version="")
