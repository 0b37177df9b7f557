"""Write the cluster's admin kubeconfig to the output folder."""

from dataclasses import dataclass, field

from ..model.ledger import KUBECONFIG, Ledger
from ..model.step import Run, Step


@dataclass
class SaveKubeconfig(Step):
    ledger: Ledger = field(repr=False)
    content: bytes = field(repr=False)

    @property
    def sentence(self) -> str:
        return "the admin kubeconfig is saved"

    async def act(self, run: Run) -> bool:
        return run.folder.write(self.ledger, {run.folder.path / KUBECONFIG: self.content})
