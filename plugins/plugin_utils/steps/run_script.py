"""Run a script on a host that is a member."""

from dataclasses import dataclass, field

from ...module_utils.protocol import RUN_SCRIPT, ScriptJob, ScriptRequest
from ..model.step import Run, Step
from . import jobs


@dataclass
class RunScript(Step):
    job: ScriptJob = field(repr=False)
    timeout: int
    effect: str
    is_lasting: bool = False  # once it has begun, a failure leaves the Node cordoned

    @property
    def sentence(self) -> str:
        return self.effect

    async def act(self, run: Run) -> bool:
        run.result_of(self.host).is_past_undoing |= self.is_lasting
        job = self.job
        await jobs.run(
            run, self.host, RUN_SCRIPT, lambda own: ScriptRequest(**own, script=job), self.timeout, job["seconds"]
        )
        return True
