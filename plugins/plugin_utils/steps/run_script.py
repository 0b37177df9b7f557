"""Run a script on a host that is a member."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...module_utils.protocol import RUN_SCRIPT, JobRequest, JobState, ScriptJob, ScriptRequest
from ..model.step import Run, Step
from . import jobs


@dataclass
class RunScript(Step):
    job: ScriptJob = field(repr=False)
    timeout: int
    effect: str

    @property
    def sentence(self) -> str:
        return self.effect

    async def act(self, run: Run) -> bool:
        async def start(request: JobRequest, seconds: float) -> JobState:
            own = ScriptRequest(job=request["job"], wait=request["wait"], script=self.job)
            return await run.on_host(self.host, RUN_SCRIPT, own, seconds)

        # A script that fails has still changed the host.
        run.result_of(self.host).changed = True
        await jobs.follow(run, self.host, start, self.timeout, longest=3 * self.job["seconds"])
        return True
