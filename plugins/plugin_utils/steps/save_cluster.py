"""Keep a new cluster's CA and admin kubeconfig before it is founded, so that a second run can finish with them."""

from dataclasses import dataclass, field
from typing import ClassVar

from ..model.ledger import KUBECONFIG, Ledger
from ..model.step import Run, Step


@dataclass
class SaveCluster(Step):
    ledger: Ledger = field(repr=False)
    kubeconfig: bytes = field(repr=False)
    has_manifests: bool
    always_changes: ClassVar[bool] = False

    @property
    def sentence(self) -> str:
        return "the new cluster's CA and admin kubeconfig are saved"

    async def act(self, run: Run) -> bool:
        path = run.folder.path / KUBECONFIG
        changed = run.folder.write(self.ledger, {path: self.kubeconfig})
        next_step = " A network plugin comes next: until the cluster has one, its nodes are not Ready."
        run.result_of("").notes.append(f"The admin kubeconfig is {path}.{next_step * (not self.has_manifests)}")
        return changed
