"""Run the join's script on a host."""

from dataclasses import dataclass, field

from ...module_utils.protocol import JOIN, JobRequest, JoinJob, JoinRequest
from ..model.result import Outcome
from ..model.step import Run, Step
from . import jobs


@dataclass
class Join(Step):
    job: JoinJob = field(repr=False)
    uploads: tuple[str, ...]
    timeout: int
    founds: bool = False

    @property
    def sentence(self) -> str:
        return "the cluster is founded on it" if self.founds else "the host is joined"

    async def act(self, run: Run) -> bool:
        def request(job: JobRequest) -> JoinRequest:
            return JoinRequest(**job, join=self.job, uploads=[*self.uploads])

        await jobs.run(run, self.host, JOIN, request, self.timeout, self.job["seconds"], self.uploads)
        run.result_of(self.host).outcome = Outcome.UNFINISHED
        return True
