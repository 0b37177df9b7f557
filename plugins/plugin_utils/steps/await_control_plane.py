"""Wait until a control plane that was stopped serves again. Until then the API may be down altogether."""

from dataclasses import dataclass
from typing import ClassVar

from ...module_utils.member_protocol import API_SERVERS, MEMBER_HEALTH, SurveyRequest
from ..distributions.parts import ManagedEtcd
from ..model.step import Run, Step
from . import waiting
from .make_way import EtcdWatch


@dataclass
class AwaitControlPlane(Step):
    node: str
    api_port: int  # 0 for a server that runs etcd alone
    etcd: EtcdWatch | ManagedEtcd | None
    timeout: int

    always_changes: ClassVar[bool] = False

    @property
    def sentence(self) -> str:
        return "its API server and etcd member work again"

    async def act(self, run: Run) -> bool:
        async def why_not() -> str:
            etcd = self.etcd if isinstance(self.etcd, EtcdWatch) else None
            if etcd and not (await run.on_host(etcd.witness, MEMBER_HEALTH, etcd.member))["is_healthy"]:
                return "its etcd member is not healthy"
            request = SurveyRequest(api_port=self.api_port, versions=False, drains={}, paths=[])
            works = (await run.in_cluster(API_SERVERS, request))["api_servers"].get(self.node, True)
            return "" if works else "its API server is not ready"

        await waiting.until(run, self.host, why_not, self.timeout, "read /var/log/pods there, and run again")
        run.set_away(self.host, False)
        return False
