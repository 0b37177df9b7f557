"""Renew a control plane's certificates, or a kubelet's."""

from dataclasses import dataclass, field

from ...module_utils.member_protocol import (
    RENEW,
    RENEW_KUBELET,
    KubeletRenewal,
    KubeletRenewRequest,
    Renewal,
    RenewRequest,
)
from ..model.step import Run, Step
from . import jobs

_OTHER_COPIES = "Copies of the old admin.conf end when it does. The playbook get_kubeconfig fetches the new one."


@dataclass
class RenewCertificates(Step):
    work: Renewal

    @property
    def sentence(self) -> str:
        return "its certificates are renewed" + ", and are served" * bool(self.work["restart"])

    async def act(self, run: Run) -> bool:
        await jobs.run(run, self.host, RENEW, lambda job: RenewRequest(**job, work=self.work), self.work["seconds"])
        notes = run.result_of("").notes
        notes += [_OTHER_COPIES] * (_OTHER_COPIES not in notes)
        return True


@dataclass
class RenewKubelet(Step):
    work: KubeletRenewal = field(repr=False)

    @property
    def sentence(self) -> str:
        return "its kubelet gets a new certificate"

    async def act(self, run: Run) -> bool:
        work = self.work
        await jobs.run(
            run, self.host, RENEW_KUBELET, lambda job: KubeletRenewRequest(**job, work=work), work["seconds"]
        )
        return True
