"""Write a first-boot host's files to the output folder."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from ..model.lazy import Lazy
from ..model.ledger import Ledger
from ..model.result import Outcome
from ..model.step import Run, Step


@dataclass
class WriteUserData(Step):
    files: Mapping[str, bytes] = field(repr=False)
    ledger: Ledger = field(repr=False)  # the same for all hosts of a run
    expiry: str
    is_current: bool
    always_changes: ClassVar[bool] = False

    @property
    def sentence(self) -> str:
        return "its user-data stays as it is" if self.is_current else "its user-data is written"

    async def act(self, run: Run) -> bool:
        await run.batched(_write_all, self)
        result, expiry = (
            run.result_of(self.host),
            "does not expire" if self.expiry == "never" else f"expires {self.expiry}",
        )
        result.outcome, result.detail = (
            Outcome.AWAITING_BOOT,
            f"{run.folder.path / self.host / next(iter(self.files))} {expiry}",
        )
        return not self.is_current


async def _write_all(run: Run, steps: list[WriteUserData]) -> list[None]:
    places = {run.folder.path.joinpath(step.host, name): step.files for step in steps for name in step.files}
    files = Lazy(places, lambda path: places[path][path.name])
    if run.folder.write(steps[0].ledger, files) and all(step.is_current for step in steps):
        run.result_of("").changed = True
    return [None] * len(steps)
