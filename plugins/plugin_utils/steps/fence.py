"""Keep a server that is to be wiped from starting again once it has lost its etcd member."""

from dataclasses import dataclass

from ...module_utils.protocol import FENCE, FenceRequest
from ..model.step import Run
from .leaving import LeavingStep


@dataclass
class Fence(LeavingStep):
    script: str

    @property
    def sentence(self) -> str:
        return "its service is kept from starting again"

    async def act(self, run: Run) -> bool:
        await run.on_host(self.host, FENCE, FenceRequest(script=self.script))
        return True
