"""The guard of every step that takes a node out of service, for good or for a while."""

from dataclasses import dataclass

from ...module_utils.errors import Problem, raise_all
from ...module_utils.protocol import CHECK_LEAVING, LeavingCheck, LeavingNode, LeavingProblems
from ..model.step import Run, Step


@dataclass(frozen=True)
class Conditions:
    """What must still hold: the Lease is ours, the Node is as planned, and another API server works."""

    node: LeavingNode | None
    api_port: int  # 0 where the host takes no API server with it
    all_leaving: tuple[str, ...]


@dataclass
class LeavingStep(Step):
    conditions: Conditions

    async def guard(self, run: Run) -> None:
        conditions = self.conditions
        found = await run.batched(_check_all, conditions)
        problems = found["by_node"][conditions.node["name"]] if conditions.node else []
        raise_all(Problem(**each) for each in [*problems, *(found["of_api_servers"] if conditions.api_port else ())])


async def _check_all(run: Run, items: list[Conditions]) -> list[LeavingProblems]:
    found = await run.in_cluster(
        CHECK_LEAVING,
        LeavingCheck(
            holder=run.name,
            nodes=[item.node for item in items if item.node],
            api_port=max(item.api_port for item in items),
            all_leaving=list(items[0].all_leaving),
        ),
    )
    return [found] * len(items)
