"""Run the join's script on a host."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...module_utils.protocol import JOIN, JobRequest, JobState, JoinJob, JoinRequest
from ..model.result import Outcome
from ..model.step import Run, Step
from . import jobs

_UPLOAD_SECONDS = 3600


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
        async def start(request: JobRequest, seconds: float) -> JobState:
            seconds += _UPLOAD_SECONDS if self.uploads else 0
            return await run.on_host(
                self.host,
                JOIN,
                JoinRequest(job=request["job"], wait=request["wait"], join=self.job, uploads=[*self.uploads]),
                seconds,
            )

        # It may wait for another run's join, then runs the boot commands and the script, and may wait for Ready.
        longest = 4 * self.job["seconds"]
        # A join that fails has still changed the host.
        run.result_of(self.host).changed = True
        await jobs.follow(run, self.host, start, self.timeout, longest)
        run.result_of(self.host).outcome = Outcome.UNFINISHED
        return True
