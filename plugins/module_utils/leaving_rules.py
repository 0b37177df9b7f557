"""When a node may not leave, as the plan judges it and as each step judges it again."""

from __future__ import annotations

from collections.abc import Collection

from .errors import Problem
from .protocol import DrainCosts

EMPTY_DIR, UNMANAGED_PODS, LOCAL_VOLUMES = "emptydir", "unmanaged-pods", "local-volumes"
_CONSEQUENCES = {
    EMPTY_DIR: "delete the emptyDir data of",
    UNMANAGED_PODS: "delete for good, since no controller would make them again,",
    LOCAL_VOLUMES: "leave without their local volumes",
}
DRAIN_COSTS = tuple(_CONSEQUENCES)
_PODS_NAMED = 20


def drain_cost(kind: str, pods: list[str]) -> str:
    more = f" and {len(pods) - _PODS_NAMED} more" if len(pods) > _PODS_NAMED else ""
    return f"the drain would {_CONSEQUENCES[kind]} {', '.join(pods[:_PODS_NAMED])}{more}"


def drain_notes(costs: DrainCosts, allowed: Collection[str]) -> list[str]:
    notes = [drain_cost(kind, pods) for kind, pods in costs["pods"].items() if kind in allowed]
    return notes + [
        f"the disruption budget {name} allows no eviction now: the drain waits" for name in costs["budgets"]
    ]


def drain_problems(costs: DrainCosts, allowed: Collection[str]) -> list[Problem]:
    return [
        Problem(drain_cost(kind, pods), f"move those pods first, or add {kind} to accept that", "kubejoin_drain_allow")
        for kind, pods in costs["pods"].items()
        if kind not in allowed
    ]


def api_server_problems(staying: dict[str, bool]) -> list[Problem]:
    """`staying` says of each control plane that stays whether its API server works."""
    if any(staying.values()):
        return []
    if not staying:
        return [Problem("no working control plane would be left", "join another one first")]
    return [
        Problem(
            f"no working API server would be left: that of {', '.join(staying)} does not answer, or is not ready",
            "fix it first; if only the controller cannot reach it, remove kubejoin_kubeconfig to ask over SSH",
        )
    ]
