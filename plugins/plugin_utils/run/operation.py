"""One run from start to end: select the hosts, read, plan, execute, and report."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ...module_utils.errors import JoinError, collecting
from ..deliveries import user_data_diff
from ..model import ClusterState, Role
from ..model.plan import Action, Plan
from ..model.result import HostResult, Outcome, RunResult
from ..planning import first_aid, join, kubeconfig, removal, selection, status, update
from ..planning.plan_input import Outside, PlanInput
from . import reading, reading_members, report
from .executor import Executor
from .output_folder import OutputFolder
from .session import Hosts, Session
from .slow_calls import SlowCallsShown


@dataclass(frozen=True)
class Operation:
    read: Callable[[Session, Hosts, selection.Selection, OutputFolder], Awaitable[PlanInput]]
    plan: Callable[[PlanInput, Outside], Plan]


OPERATIONS = {
    "join": Operation(reading.read, join.plan),
    "remove": Operation(reading.read, removal.plan),
    "get_kubeconfig": Operation(reading.read_kubeconfig, kubeconfig.plan),
    "status": Operation(reading_members.for_status, status.plan),
    "update": Operation(reading_members.for_update, update.plan),
}
# After first aid, a load balancer needs a moment to see that its servers are back.
_RECOVERY_SECONDS = 60
_SETTLED = {Action.MEMBER: Outcome.MEMBER, Action.ABSENT: Outcome.ABSENT, Action.BLOCKED: Outcome.BLOCKED}


async def run(session: Session, hosts: Hosts, batch: Sequence[str], operation: str, role: Role | None) -> RunResult:
    """`batch` has the hosts that take part. With a `role` they all take that; without one, their groups decide."""
    result, path = RunResult(session.check_mode), None
    try:
        path = selection.report_path(session, batch[0], session.read_file)
        report.write_unfinished(path, result, session.earlier_results)
        await _plan_and_execute(session, SlowCallsShown(hosts, session), batch, operation, role, result)
    except JoinError as error:
        result.is_stopped = True
        for problem in error.problems:
            own = result.hosts.get(problem.host, result.cluster)
            own.blockers.append(problem)
            own.outcome = Outcome.BLOCKED
    with collecting(result.cluster.failures):
        report.write(path, result, session.earlier_results)
    session.show(report.summary_text(result))
    return result


async def _plan_and_execute(
    session: Session, hosts: Hosts, batch: Sequence[str], operation: str, role: Role | None, result: RunResult
) -> None:
    chosen = selection.select(session, batch, session.play_hosts, role, session.read_file, operation)
    result.hosts = {
        host.name: HostResult(host.name, host.role.value, is_reached=host.delivery.reaches_host)
        for host in chosen.hosts
    }
    if not chosen.hosts:
        return
    if len(chosen.problems) == len(chosen.hosts):
        raise JoinError(*chosen.all_problems)
    folder = OutputFolder(chosen.common.output_dir)
    every_host, patience = result.hosts, 0
    mending = first_aid.plan(chosen, await reading_members.control_planes(session, hosts, chosen))
    if mending:
        await _carry_out(session, hosts, *mending, folder, result)
        if result.is_stopped or result.check_mode or any(own.problems for own in result.hosts.values()):
            return
        result.hosts, result.is_planned, patience = every_host, False, _RECOVERY_SECONDS
    inputs = await _read(session, patience, lambda: OPERATIONS[operation].read(session, hosts, chosen, folder))
    plan = OPERATIONS[operation].plan(inputs, reading.outside(session, folder))
    await _carry_out(session, hosts, plan, inputs.state, folder, result)


async def _read(session: Session, patience: int, read: Callable[[], Awaitable[PlanInput]]) -> PlanInput:
    deadline = session.now() + patience
    while session.now() < deadline:
        with suppress(JoinError):
            return await read()
        await asyncio.sleep(2)
    return await read()


async def _carry_out(
    session: Session, hosts: Hosts, plan: Plan, state: ClusterState, folder: OutputFolder, result: RunResult
) -> None:
    result.state = state
    _note_plan(plan, result)
    if plan.hosts or plan.problems:
        session.show(report.plan_text(result))
    for row in plan.hosts if session.diff_mode and not plan.stopped else ():
        if row.action is Action.RENDER and row.payload:
            session.show(user_data_diff.between(row.host.name, folder.files_of(row.host.name), row.payload.files))
        elif row.diff:
            session.show("\n".join([f"--- {row.host.name}", "+++ the inventory", *row.diff]))
    if not (result.is_stopped or result.check_mode):
        await Executor(session, hosts, state, folder, result).execute(plan)


def _note_plan(plan: Plan, result: RunResult) -> None:
    result.is_planned, result.is_stopped = True, plan.stopped
    result.title, result.hosts = plan.title, {row.host.name: result.hosts[row.host.name] for row in plan.hosts}
    result.plan_notes, result.unaccounted = plan.notes, plan.unaccounted
    is_only_planned = result.check_mode and not plan.stopped
    for row in plan.hosts:
        own = result.hosts[row.host.name]
        own.action, own.node, own.address, own.why = row.action.value, row.name, row.address, row.why
        own.notes, own.status = row.notes, row.status
        pending = Outcome.NOT_REMOVED if row.action is Action.REMOVE else Outcome.NOT_STARTED
        own.outcome = _SETTLED.get(row.action, Outcome.PLANNED if is_only_planned else pending)
        # By first aid.
        own.outcome = Outcome.UPDATED if own.changed and row.action is Action.MEMBER else own.outcome
        own.has_used_credentials = row.action is Action.MEMBER
        own.changed |= is_only_planned and row.action not in (*_SETTLED, Action.WAIT)
    for problem in plan.blockers:
        result.hosts.get(problem.host, result.cluster).blockers.append(problem)
    for step in plan.steps if is_only_planned else ():
        result.of(step.host).steps.append(step.sentence)
        result.of(step.host).changed |= step.always_changes
