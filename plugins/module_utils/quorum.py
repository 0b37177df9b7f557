"""etcd's quorum, as the plan judges it and as each removal judges it again."""

from __future__ import annotations

from collections.abc import Iterable

from .calls import Json


def survives(current: list[Json], leaving: str) -> bool:
    """Whether etcd has a quorum now, and still has one without that member."""

    def has_quorum(voters: list[Json]) -> bool:
        return 2 * sum(member["healthy"] for member in voters) > len(voters)

    voters = [member for member in current if not member["learner"]]
    return has_quorum(voters) and has_quorum([member for member in voters if member["id"] != leaving])


def members_by_nodes(nodes: Iterable[Json]) -> list[Json]:
    """Where the distribution manages its members by their Nodes, those are all that there is to go by."""
    return [
        {
            "id": node["name"],
            "name": node["name"],
            "addresses": [each["address"] for each in node["addresses"] if each["type"] == "InternalIP"],
            "learner": False,
            "healthy": node["ready"],
        }
        for node in nodes
        if not node["has_left_etcd"]
    ]
