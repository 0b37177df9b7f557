"""Take out of the output folder's ledger what is no longer needed."""

from dataclasses import dataclass, replace

from ..model.step import Run, Step


@dataclass
class ForgetFoundingKeys(Step):
    """The cluster holds them now, and the controller has no further use for them."""

    @property
    def sentence(self) -> str:
        return "the CA's keys are deleted from the controller"

    async def act(self, run: Run) -> bool:
        return run.folder.update(lambda ledger: replace(ledger, founding=None))


@dataclass
class ForgetHost(Step):
    @property
    def sentence(self) -> str:
        return "the output folder forgets it"

    async def act(self, run: Run) -> bool:
        return run.folder.update(lambda ledger: ledger.without({self.host}))
