"""Label the new Nodes of a pool. Nobody waits for them."""

from dataclasses import dataclass

from ...module_utils.protocol import FINISH, FinishRequest, WantedNode
from ..model.step import Run, Step


@dataclass
class LabelPool(Step):
    nodes: list[WantedNode]
    require_ready: bool

    @property
    def sentence(self) -> str:
        return f"{len(self.nodes)} new Nodes of the pool are labelled"

    async def act(self, run: Run) -> bool:
        answer = await run.in_cluster(
            FINISH, FinishRequest(nodes=self.nodes, require_ready=self.require_ready, seconds=0)
        )
        return any(state["changed"] for state in answer["nodes"])
