"""The steps that take nodes out, and their order. A replacement has the same ones, without the drain."""

from dataclasses import dataclass

from ..model.plan import Action, HostPlan, Lane, Removal, Stage
from ..model.result import Outcome
from ..model.step import Step
from ..steps.cordon import Cordon
from ..steps.delete_node import DeleteNode
from ..steps.drain import Drain
from ..steps.fence import Fence
from ..steps.hand_over import HandOver
from ..steps.leaving import Conditions
from ..steps.remove_member import RemoveMember
from ..steps.revoke_tokens import RevokeTokens
from ..steps.update_ledger import ForgetHost
from ..steps.wipe import Wipe
from . import endpoint, etcd
from .plan_input import PlanInput


@dataclass
class _HostSteps:
    """One host's steps, by the stage that they belong to."""

    cordon: list[Step]
    drain: list[Step]
    leave_etcd: list[Step]
    finish: list[Step]


def lease_wait(rows: list[HostPlan]) -> int:
    return max((row.host.settings.join_timeout for row in rows if row.removal and not row.removal.is_empty), default=0)


def sentence(row: HostPlan, removal: Removal, inputs: PlanInput) -> str:
    """What cannot be undone."""
    steps = _steps_of(row, removal, inputs, ())
    lasting = (
        step for step in (*steps.leave_etcd, *steps.finish) if isinstance(step, RemoveMember | Wipe | DeleteNode)
    )
    return "; ".join(step.sentence for step in lasting)


def stages(rows: list[HostPlan], inputs: PlanInput) -> list[Stage]:
    leaving = [(row, row.removal) for row in etcd.in_leaving_order(rows) if row.removal]
    names = tuple(removal.node_name for _, removal in leaving if removal.node)
    of_hosts = [(row, _steps_of(row, removal, inputs, names)) for row, removal in leaving]

    def lanes(lists: list[list[Step]]) -> list[Lane]:
        return [Lane(steps, stops_run=True, on_failure=None) for steps in lists if steps]

    finishing = [
        Lane(
            steps.finish,
            stops_run=row.action is Action.REPLACE and row.host.is_control_plane,
            on_success=None if row.removal and row.removal.is_empty else Outcome.REMOVED,
            on_failure=None,
        )
        for row, steps in of_hosts
        if steps.finish
    ]
    return [
        # All are cordoned first, so that no pod moves twice.
        Stage(lanes([steps.cordon for _, steps in of_hosts])),
        Stage(lanes([steps.drain for _, steps in of_hosts]), parallel=1),
        Stage(lanes([steps.leave_etcd for _, steps in of_hosts]), parallel=1),
        Stage(finishing, parallel=inputs.selection.common.parallel),
    ]


def _steps_of(row: HostPlan, removal: Removal, inputs: PlanInput, all_leaving: tuple[str, ...]) -> _HostSteps:
    name, settings, node = row.host.name, row.host.settings, removal.node
    conditions = Conditions(
        node={**node, "may_be_ready": removal.may_be_ready} if node else None,
        api_port=inputs.cluster.api_port if removal.takes_api_server else 0,
        all_leaving=all_leaving,
    )
    steps, is_removed = _HostSteps([], [], [], []), row.action in (Action.REMOVE, Action.ABSENT)
    if node:
        steps.cordon.append(Cordon(name, conditions, node))
    if node and is_removed:
        steps.drain.append(Drain(name, conditions, node, settings.drain_allow, settings.join_timeout))
    if removal.wipe and removal.takes_api_server and inputs.cluster.vip and is_removed:
        steps.leave_etcd.append(HandOver(name, conditions, endpoint.handing_over(row, inputs.cluster)))
    if removal.fence:
        steps.leave_etcd.append(Fence(name, conditions, removal.fence))
    if removal.member and (access := etcd.access(inputs)):
        steps.leave_etcd.append(RemoveMember(name, conditions, removal.member, access, node))
    if removal.wipe:
        steps.finish.append(Wipe(name, conditions, removal.wipe))
    # The Node goes last: while it is there, the next run can find the host again.
    if removal.uids:
        steps.finish.append(DeleteNode(name, conditions, removal.uids, follows_wipe=bool(removal.wipe)))
    if is_removed and (paths := [issued.path for issued in inputs.state.tokens if issued.host == name]):
        steps.finish.append(RevokeTokens(name, paths))
    if is_removed and (name in inputs.ledger.waiting or name in inputs.ledger.joined):
        steps.finish.append(ForgetHost(name))
    return steps
