"""Take a control plane's member out of etcd. The call itself judges the quorum again."""

from dataclasses import dataclass

from ...module_utils.protocol import (
    HAVE_MEMBER_REMOVED,
    REMOVE_MEMBER,
    EtcdMember,
    ManagedMemberRemoval,
    MemberRemoval,
    NodeReference,
)
from ..distributions.parts import DirectEtcd, ManagedEtcd
from ..model.result import Outcome
from ..model.step import Run
from .leaving import LeavingStep


@dataclass
class RemoveMember(LeavingStep):
    member: EtcdMember
    etcd: DirectEtcd | ManagedEtcd
    node: NodeReference | None

    @property
    def sentence(self) -> str:
        return f"its etcd member is removed ({self.member['name'] or self.member['id']})"

    async def act(self, run: Run) -> bool:
        etcd = self.etcd
        if isinstance(etcd, DirectEtcd):
            await run.in_cluster(REMOVE_MEMBER, MemberRemoval(etcd=etcd.files, member_id=self.member["id"]))
        elif self.node:
            await run.in_cluster(
                HAVE_MEMBER_REMOVED,
                ManagedMemberRemoval(
                    node=self.node, label=etcd.label, request=etcd.request, confirmation=etcd.confirmation
                ),
            )
        result = run.result_of(self.host)
        result.outcome, result.is_past_undoing = Outcome.PARTLY_REMOVED, True
        return True
