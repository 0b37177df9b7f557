"""Put back the manifests that a killed `kubeadm upgrade` has left among its backups."""

from dataclasses import dataclass

from ...module_utils.member_protocol import RESTORE_MANIFESTS, RestoreRequest
from ..model.step import Run, Step
from . import jobs


@dataclass
class RestoreManifests(Step):
    timeout: int

    @property
    def sentence(self) -> str:
        return "its manifests are put back"

    async def act(self, run: Run) -> bool:
        seconds = self.timeout
        await jobs.run(run, self.host, RESTORE_MANIFESTS, lambda job: RestoreRequest(**job, seconds=seconds), seconds)
        return True
