"""Give a member new kubelet arguments or registries. The host itself goes back to the old ones if they fail there."""

from dataclasses import dataclass, field

from ...module_utils.errors import JoinError, Problem, collecting, refuse
from ...module_utils.member_protocol import RECONFIGURE, Reconfiguration, ReconfigureRequest
from ..model.step import Run, Step
from . import jobs
from .leaving import LeavingStep


@dataclass
class Reconfigure(LeavingStep):
    work: Reconfiguration = field(repr=False)
    checks: list[Step]  # if one fails, the old arguments come back

    @property
    def sentence(self) -> str:
        parts = {"kubelet arguments": self.work["flags_file"] is not None, "registries": self.work["script"]}
        return f"its {' and '.join(name for name, is_so in parts.items() if is_so)} are applied"

    async def act(self, run: Run) -> bool:
        work = self.work
        await self._apply(run, work)
        failure = await self._failed_check(run)
        if failure is None:
            return True
        if work["flags_file"] is None:
            raise JoinError(failure)
        # Only from here does it show that the API server no longer reaches the kubelet, or has itself stopped.
        old, new = work["planned_flags_file"], work["flags_file"]
        await self._apply(run, {**work, "flags_file": old, "planned_flags_file": new, "script": None})
        again = await self._failed_check(run)
        outcome = f"it fails with those too: {again.cause}" if again else "it works again"
        raise refuse(f"{failure.cause}\n  Its old kubelet arguments are back, and {outcome}", "correct the setting")

    async def _failed_check(self, run: Run) -> Problem | None:
        problems: list[Problem] = []
        with collecting(problems):
            for check in self.checks:
                await check.act(run)
        return next(iter(problems), None)

    async def _apply(self, run: Run, work: Reconfiguration) -> None:
        await jobs.run(run, self.host, RECONFIGURE, lambda job: ReconfigureRequest(**job, work=work), work["seconds"])
