"""Create what several joining hosts need: the uploaded certificates, their permissions, a shared token."""

from dataclasses import dataclass, field

from ...module_utils.protocol import WRITE, Write, WriteRequest
from ..model.step import Run, Step


@dataclass
class ShareCredentials(Step):
    writes: list[Write] = field(repr=False)

    @property
    def sentence(self) -> str:
        return "the credentials and permissions that joining hosts share are created"

    async def act(self, run: Run) -> bool:
        await run.in_cluster(WRITE, WriteRequest(writes=self.writes, signed=[]))
        return True
