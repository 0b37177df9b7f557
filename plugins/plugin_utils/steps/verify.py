"""Wait until a host's Node works, label it, and revoke what it joined with."""

from dataclasses import dataclass
from typing import ClassVar

from ...module_utils.errors import JoinError, Problem, refuse
from ...module_utils.protocol import (
    APPROVE,
    CERTIFICATE_REQUESTS,
    FINISH,
    ApproveRequest,
    FinishRequest,
    NodeNames,
    NodeProgress,
    WantedNode,
)
from ..distributions.parts import Approval, ApprovalPart, Requester
from ..model.result import Outcome
from ..model.step import Run, Step

# Each call to the cluster lasts a few seconds at most, so that a long wait shows its progress.
_PROGRESS_SECONDS = 10
# A tunnel, a certificate or a registry may need a moment. Longer trouble ends the wait, unless it may pass.
_TROUBLE_SECONDS = 25
_APPROVAL_SECONDS = 2


@dataclass
class Verify(Step):
    node: WantedNode
    require_ready: bool
    timeout: int
    # Where a node needs its certificate requests approved.
    approval: tuple[ApprovalPart, Requester] | None = None
    has_joined_now: bool = False
    is_member: bool = False  # it has been stopped or changed, and has not joined
    always_changes: ClassVar[bool] = False

    @property
    def sentence(self) -> str:
        return "its Node is verified" + " and labelled" * (not self.is_member)

    async def act(self, run: Run) -> bool:
        result, started = run.result_of(self.host), run.now()
        node, shown, troubled_since = self.node.copy(), started, None
        # After a failure, nobody waits for machines that are yet to boot.
        node["awaited"] &= self.has_joined_now or self.is_member or not run.is_halted()
        while True:
            seconds, objection = min(_PROGRESS_SECONDS, started + self.timeout - run.now()), None
            if self.approval:
                decision = await run.batched(_approve_all, self.approval)
                if decision.problem:
                    raise JoinError(decision.problem)
                result.changed |= bool(decision.approve)
                # A host that has asked is awaited from then on.
                node["hold"], node["awaited"] = decision.waiting, node["awaited"] or decision.has_appeared
                seconds, objection = min(seconds, _APPROVAL_SECONDS), decision.objection
            state = await run.batched(_finish_all, (node, self.require_ready, seconds))
            result.changed |= state["changed"]
            result.has_used_credentials |= state["used"]
            trouble = state["trouble"] and (objection or Problem(**state["trouble"]))
            # A Node that seems broken, or is a moment from done, is awaited until we know.
            node["awaited"] |= bool(trouble) or state["has_pods_starting"]
            if state["name"] and not self.is_member:
                result.node = state["name"]
                result.outcome = Outcome.UNFINISHED if state["waiting"] else Outcome.JOINED
                joined = "; ".join(filter(None, (f"as {state['name']}", state["note"])))
                result.detail = "" if state["waiting"] and node["awaited"] else state["waiting"] or joined
            if not (state["waiting"] and node["awaited"]):
                return False
            troubled_since = (troubled_since or run.now()) if trouble else None
            is_late = run.now() - started >= self.timeout
            has_lasted = troubled_since and run.now() - troubled_since >= _TROUBLE_SECONDS
            if trouble and (is_late or (has_lasted and not state["may_pass"])):
                raise JoinError(trouble)
            if is_late:
                record = ", and /var/lib/kubejoin/record.json" * (not self.is_member)
                fix = f"read the kubelet's journal on the host{record}, then run again"
                raise refuse(f"after kubejoin_join_timeout, {state['waiting']}", fix)
            if run.now() - shown >= _PROGRESS_SECONDS - 1:
                shown = run.now()
                run.show(f"Waiting for {self.host}, {shown - started:.0f} s so far: {_reason(state)}")


def _reason(state: NodeProgress) -> str:
    """With the first error of its pods, so that the user can mend it while the run waits."""
    if not state["trouble"]:
        return state["waiting"]
    return ": ".join(line.strip() for line in state["trouble"]["cause"].splitlines()[:2])[:300]


async def _finish_all(run: Run, items: list[tuple[WantedNode, bool, float]]) -> list[NodeProgress]:
    nodes, require_ready, seconds = zip(*items, strict=True)
    answer = await run.in_cluster(
        FINISH, FinishRequest(nodes=list(nodes), require_ready=any(require_ready), seconds=min(seconds))
    )
    return answer["nodes"]


async def _approve_all(run: Run, items: list[tuple[ApprovalPart, Requester]]) -> list[Approval]:
    # A cluster has one distribution, and so one rule.
    part, requesters = items[0][0], [requester for _, requester in items]
    found = await run.in_cluster(CERTIFICATE_REQUESTS, NodeNames(names=[requester.name for requester in requesters]))
    decisions = part(requesters, found["requests"], set(found["registered"]), int(run.now()))
    if approved := [request for decision in decisions for request in decision.approve]:
        await run.in_cluster(APPROVE, ApproveRequest(requests=approved))
    return decisions
