"""Save a snapshot of etcd on a control plane."""

from dataclasses import dataclass

from ...module_utils.member_protocol import SNAPSHOT, SnapshotRequest
from ...module_utils.protocol import EtcdFiles, JobRequest
from ..model.step import Run, Step
from . import jobs


@dataclass
class Snapshot(Step):
    etcd: EtcdFiles
    path: str
    timeout: int

    @property
    def sentence(self) -> str:
        return f"a snapshot of etcd is saved as {self.path}"

    async def act(self, run: Run) -> bool:
        def request(job: JobRequest) -> SnapshotRequest:
            return SnapshotRequest(**job, etcd=self.etcd, path=self.path)

        await jobs.run(run, self.host, SNAPSHOT, request, self.timeout)
        note = f"etcd's snapshot is {self.path} on {self.host}. It holds every Secret: delete it in time."
        run.result_of("").notes.append(note)
        return True
