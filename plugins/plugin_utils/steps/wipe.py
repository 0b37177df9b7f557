"""Make a node a plain host again. The host itself checks that it is the machine that the plan saw."""

from dataclasses import dataclass

from ...module_utils.protocol import WIPE, WipeJob, WipeRequest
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
        result = run.result_of(self.host)
        # A wipe that fails may have taken any part.
        result.outcome, result.is_past_undoing, result.changed = Outcome.PARTLY_REMOVED, True, True
        job = self.job
        if kept := await jobs.run(run, self.host, WIPE, lambda own: WipeRequest(**own, wipe=job), job["seconds"]):
            result.detail = f"delete these yourself, as they hold secrets of the cluster: {', '.join(kept)}"
        return True
