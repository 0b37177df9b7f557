"""Set a member's labels and taints, and record which are ours."""

from dataclasses import dataclass

from ...module_utils.errors import Problem, raise_all
from ...module_utils.member_protocol import CHANGE_NODES, NodeChange, NodeChanges
from ...module_utils.protocol import ProblemData
from ..model.step import Run, Step


@dataclass
class ChangeNode(Step):
    change: NodeChange

    @property
    def sentence(self) -> str:
        parts = {"labels": self.change["labels"], "taints": self.change["add_taints"] or self.change["remove_taints"]}
        changed = " and ".join(name for name, is_so in parts.items() if is_so)
        return f"its {changed} are set" if changed else "its settings are recorded"

    async def act(self, run: Run) -> bool:
        raise_all(Problem(**each) for each in await run.batched(_change_all, self.change))
        return True


async def _change_all(run: Run, changes: list[NodeChange]) -> list[list[ProblemData]]:
    answer = await run.in_cluster(CHANGE_NODES, NodeChanges(changes=changes))
    return [answer["by_node"][change["node"]["name"]] for change in changes]
