"""One run from start to end: select the hosts, read, plan, execute, and report."""

from __future__ import annotations

import random
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from ...module_utils.errors import JoinError, collecting
from ..deliveries import user_data_diff
from ..model import Role
from ..model.plan import Action, Plan
from ..model.result import HostResult, Outcome, RunResult
from ..planning import join, kubeconfig, removal, selection
from ..planning.plan_input import Outside, PlanInput
from . import reading, report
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
}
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
    chosen = selection.select(session, batch, session.play_hosts, role, session.read_file, operation == "remove")
    result.hosts = {
        host.name: HostResult(host.name, host.role.value, is_reached=host.delivery.reaches_host)
        for host in chosen.hosts
    }
    if not chosen.hosts:
        return
    if len(chosen.problems) == len(chosen.hosts):
        raise JoinError(*chosen.all_problems)
    folder = OutputFolder(chosen.common.output_dir)
    inputs = await OPERATIONS[operation].read(session, hosts, chosen, folder)
    outside = Outside(session.read_file, folder.has_files, int(session.now()), random.SystemRandom())
    plan = OPERATIONS[operation].plan(inputs, outside)
    result.state = inputs.state
    _note_plan(plan, result)
    if plan.hosts or plan.problems:
        session.show(report.plan_text(result))
    for row in plan.hosts if session.diff_mode and not plan.stopped else ():
        if row.action is Action.RENDER and row.payload:
            session.show(user_data_diff.between(row.host.name, folder.files_of(row.host.name), row.payload.files))
    if not (result.is_stopped or result.check_mode):
        await Executor(session, hosts, inputs.state, folder, result).execute(plan)


def _note_plan(plan: Plan, result: RunResult) -> None:
    result.is_planned, result.is_stopped = True, plan.stopped
    result.title, result.hosts = plan.title, {row.host.name: result.hosts[row.host.name] for row in plan.hosts}
    is_only_planned = result.check_mode and not plan.stopped
    for row in plan.hosts:
        own = result.hosts[row.host.name]
        own.action, own.node, own.address, own.why = row.action.value, row.name, row.address, row.why
        own.notes = row.notes
        pending = Outcome.NOT_REMOVED if row.action is Action.REMOVE else Outcome.NOT_STARTED
        own.outcome = _SETTLED.get(row.action, Outcome.PLANNED if is_only_planned else pending)
        own.has_used_credentials = row.action is Action.MEMBER
        own.changed = is_only_planned and row.action not in (*_SETTLED, Action.WAIT)
    for problem in plan.blockers:
        result.hosts.get(problem.host, result.cluster).blockers.append(problem)
    for step in plan.steps if is_only_planned else ():
        result.of(step.host).steps.append(step.sentence)
        result.of(step.host).changed |= step.always_changes
