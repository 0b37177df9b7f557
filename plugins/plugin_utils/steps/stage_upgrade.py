"""Bring a release's programs and images to a host, verified. Nothing that runs there changes."""

from dataclasses import dataclass, field

from ...module_utils.member_protocol import STAGE_UPGRADE, StageRequest, Staging
from ...module_utils.protocol import JobRequest
from ..model.step import Run, Step
from . import jobs


@dataclass
class StageUpgrade(Step):
    work: Staging = field(repr=False)
    uploads: tuple[str, ...]
    timeout: int

    @property
    def sentence(self) -> str:
        return f"the programs and images of {self.work['version']} are staged"

    async def act(self, run: Run) -> bool:
        def request(job: JobRequest) -> StageRequest:
            return StageRequest(**job, work=self.work, uploads=[*self.uploads])

        run.result_of(self.host).detail = "nothing that runs there has changed"
        await jobs.run(
            run, self.host, STAGE_UPGRADE, request, self.timeout, self.work["script"]["seconds"], self.uploads
        )
        run.result_of(self.host).detail = ""
        return True
