"""No worker is upgraded until every API server is. kubeadm does not see to that."""

from dataclasses import dataclass
from typing import ClassVar

from ...module_utils.errors import refuse
from ...module_utils.member_protocol import SURVEY, SurveyRequest
from ..model.step import Run, Step


@dataclass
class RequireApiServers(Step):
    api_port: int
    version: str

    always_changes: ClassVar[bool] = False

    @property
    def sentence(self) -> str:
        return f"every API server is checked to be {self.version}"

    async def act(self, run: Run) -> bool:
        found = await run.in_cluster(SURVEY, SurveyRequest(api_port=self.api_port, versions=True, drains={}, paths=[]))
        if behind := [name for name, version in found["versions"].items() if version != self.version]:
            raise refuse(f"no worker is upgraded: {', '.join(behind)} does not serve {self.version}", "run again")
        return False
