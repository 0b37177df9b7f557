"""Make a node a plain host again. The host itself checks that it is the machine that the plan saw."""

from __future__ import annotations

from dataclasses import dataclass

from ...module_utils.protocol import WIPE, JobRequest, JobState, WipeJob, WipeRequest
from ..model.result import Outcome
from ..model.step import Run
from . import jobs
from .leaving import LeavingStep


@dataclass
class Wipe(LeavingStep):
    job: WipeJob

    @property
    def sentence(self) -> str:
        return "the host is wiped"

    async def act(self, run: Run) -> bool:
        async def start(request: JobRequest, seconds: float) -> JobState:
            return await run.on_host(
                self.host, WIPE, WipeRequest(job=request["job"], wait=request["wait"], wipe=self.job), seconds
            )

        result = run.result_of(self.host)
        # A wipe that fails may have taken any part.
        result.outcome, result.is_past_undoing, result.changed = Outcome.PARTLY_REMOVED, True, True
        timeout = self.job["seconds"]
        if kept := await jobs.follow(run, self.host, start, timeout, longest=3 * timeout + 60):
            result.detail = f"delete these yourself, as they hold secrets of the cluster: {', '.join(kept)}"
        return True
