"""Give a member new kubelet arguments or registries. The host itself goes back to the old ones if they fail there."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ...module_utils.errors import JoinError
from ...module_utils.member_protocol import RECONFIGURE, Reconfiguration, ReconfigureRequest
from ..model.step import Run
from . import jobs
from .leaving import LeavingStep
from .verify import Verify


@dataclass
class Reconfigure(LeavingStep):
    work: Reconfiguration = field(repr=False)
    verify: Verify

    @property
    def sentence(self) -> str:
        parts = {"kubelet arguments": self.work["flags_file"] is not None, "registries": self.work["script"]}
        return f"its {' and '.join(name for name, is_so in parts.items() if is_so)} are applied"

    async def act(self, run: Run) -> bool:
        work = self.work
        await self._apply(run, work)
        try:
            await self.verify.act(run)
        except JoinError as error:
            if work["flags_file"] is None:
                raise
            # Only from here does it show that the API server no longer reaches the kubelet.
            old, new = work["planned_flags_file"], work["flags_file"]
            await self._apply(run, {**work, "flags_file": old, "planned_flags_file": new, "script": None})
            cause = f"{error.problems[0].cause}\n  Its old kubelet arguments are back"
            raise JoinError(replace(error.problems[0], cause=cause, fix="correct the setting, and run again")) from None
        return True

    async def _apply(self, run: Run, work: Reconfiguration) -> None:
        await jobs.run(run, self.host, RECONFIGURE, lambda job: ReconfigureRequest(**job, work=work), work["seconds"])
