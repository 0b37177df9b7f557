"""Cordon a Node for its turn in a roll, and uncordon it afterwards. A cordon of the user's stays."""

from dataclasses import dataclass

from ...module_utils.member_protocol import PAUSE, RESUME, PauseRequest
from ...module_utils.protocol import NodeReference
from ..model.step import Run, Step
from .leaving import LeavingStep


@dataclass
class Pause(LeavingStep):
    node: NodeReference
    reason: str
    has_cordoned: bool = False

    @property
    def sentence(self) -> str:
        return "its Node is cordoned"

    async def act(self, run: Run) -> bool:
        # Whatever was done to it before, it has been seen to work since.
        run.result_of(self.host).is_past_undoing = False
        request = PauseRequest(holder=run.name, node=self.node, reason=self.reason)
        self.has_cordoned = (await run.in_cluster(PAUSE, request))["changed"]
        return self.has_cordoned

    async def clean_up(self, run: Run) -> None:
        result = run.result_of(self.host)
        if result.is_past_undoing:
            result.detail = "it stays cordoned. The same command goes on with it"
        elif self.has_cordoned and (await run.in_cluster(RESUME, self.node))["changed"]:
            result.steps.append("its cordon is taken back")


@dataclass
class Resume(Step):
    node: NodeReference

    @property
    def sentence(self) -> str:
        return "its Node is uncordoned"

    async def act(self, run: Run) -> bool:
        return (await run.in_cluster(RESUME, self.node))["changed"]
