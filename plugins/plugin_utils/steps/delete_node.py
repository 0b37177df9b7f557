"""Delete a Node, and what else the cluster keeps under its name."""

from dataclasses import dataclass

from ...module_utils.protocol import DELETE, DeleteRequest
from ..model.step import Run
from .leaving import LeavingStep


@dataclass
class DeleteNode(LeavingStep):
    uids: dict[str, str]  # by API path
    follows_wipe: bool

    @property
    def sentence(self) -> str:
        return "; ".join(f"{'/'.join(path.split('/')[-2:])} is deleted" for path in self.uids)

    async def guard(self, run: Run) -> None:
        # A wiped host's Node is of no use, whatever else has changed. Its UID is checked by the deletion itself.
        if not self.follows_wipe:
            await super().guard(run)

    async def act(self, run: Run) -> bool:
        deleted = await run.in_cluster(DELETE, DeleteRequest(uids=self.uids))
        result = run.result_of(self.host)
        result.is_past_undoing = True
        if not self.follows_wipe:
            result.detail = "it is not wiped"
        return bool(deleted["paths"])
