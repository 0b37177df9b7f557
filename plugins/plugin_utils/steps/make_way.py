"""Before a control plane stops: make sure that the cluster can do without it, and pass on what it holds."""

from dataclasses import dataclass
from typing import ClassVar

from ...module_utils import quorum
from ...module_utils.errors import raise_all
from ...module_utils.member_protocol import STEP_ASIDE, MemberOfEtcd
from ...module_utils.protocol import INSPECT, InspectRequest
from ..distributions.parts import ManagedEtcd
from ..model.step import Run
from .leaving import LeavingStep
from .run_script import RunScript


@dataclass(frozen=True)
class EtcdWatch:
    witness: str  # the host on which etcd is asked
    member: MemberOfEtcd


@dataclass
class MakeWay(LeavingStep):
    etcd: EtcdWatch | ManagedEtcd | None
    hand_over: RunScript | None

    always_changes: ClassVar[bool] = False

    @property
    def sentence(self) -> str:
        return "the other control planes take over" if self.conditions.api_port else "etcd is checked"

    async def act(self, run: Run) -> bool:
        if self.hand_over:
            await self.hand_over.act(run)
        if isinstance(self.etcd, EtcdWatch):
            await run.on_host(self.etcd.witness, STEP_ASIDE, self.etcd.member)
        elif self.etcd:
            nodes = (await run.in_cluster(INSPECT, InspectRequest(label=self.etcd.label)))["nodes"]
            members = [
                quorum.member_by_node(n["name"], n["addresses"], n["ready"]) for n in nodes if not n["has_left_etcd"]
            ]
            raise_all(quorum.pause_problems(members, self.conditions.all_leaving[0]))
        run.set_away(self.host, True)
        return False
