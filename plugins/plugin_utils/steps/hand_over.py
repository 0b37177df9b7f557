"""Pass the virtual address on, before a control plane loses its etcd member."""

from dataclasses import dataclass

from ..model.step import Run
from .leaving import LeavingStep
from .run_script import RunScript


@dataclass
class HandOver(LeavingStep):
    script: RunScript

    @property
    def sentence(self) -> str:
        return self.script.sentence

    async def act(self, run: Run) -> bool:
        return await self.script.act(run)
