"""Cordon a Node that is to go, and note that on it."""

from dataclasses import dataclass

from ...module_utils.protocol import CORDON, UNCORDON, CordonRequest, NodeReference
from ..model.step import Run
from .leaving import LeavingStep


@dataclass
class Cordon(LeavingStep):
    node: NodeReference

    @property
    def sentence(self) -> str:
        return "its Node is cordoned"

    async def act(self, run: Run) -> bool:
        return (await run.in_cluster(CORDON, CordonRequest(holder=run.name, node=self.node)))["changed"]

    async def clean_up(self, run: Run) -> None:
        result = run.result_of(self.host)
        if result.is_past_undoing:
            return
        if (await run.in_cluster(UNCORDON, CordonRequest(holder=run.name, node=self.node)))["changed"]:
            result.steps.append("its cordon is taken back")
