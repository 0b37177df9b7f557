"""The last phase: what became of each host."""

from __future__ import annotations

from ....module_utils.calls import Json
from ....module_utils.errors import JoinError
from ...planning import founding, report
from ...planning.plan import Action, HostPlan
from ..output_folder import OutputFolder
from ..session import Session
from .handover import (
    ENDING,
    HALT,
    JOINED,
    RESULT,
    SKIPPED,
    WORK,
    Ending,
)


def summarise(session: Session) -> Json:
    store = session.store
    if not (work := store.get(WORK)):
        return SKIPPED
    plan, _, folder = work
    ending = store.get(ENDING) or Ending()
    halted = store.get(HALT)
    results = {row.host.name: store.get(RESULT.of(row.host.name)) for row in plan.hosts if row.host.over_ssh}
    store.clear()

    failures = [problem for result in results.values() if isinstance(result, JoinError) for problem in result.problems]
    # Those that have not failed a host's own task.
    unreported = [problem for problem in report.blockers(plan) if not results.get(problem.host)]
    unreported += [*(halted.problems if halted else ()), *ending.problems]
    if session.check_mode:
        text = report.check_text(plan)
    else:
        written = not (halted and halted.problems)
        outcomes = {
            row.host.name: _outcome(row, results.get(row.host.name), ending, folder, written) for row in plan.hosts
        }
        text = report.summary_text(plan, outcomes, dict.fromkeys([*report.blockers(plan), *failures, *unreported]))
        if plan.kubeconfig and written:
            text += f"\n\nThe admin kubeconfig is {folder.path / founding.KUBECONFIG}. A network plugin comes next: "
            text += "until the cluster has one, its nodes are not Ready."
    session.show(text)
    if unreported:
        return {"failed": True, "msg": "\n".join(report.grouped(unreported))}
    return {"summary": text.partition("\n")[0]}


def _outcome(row: HostPlan, result: object, ending: Ending, folder: OutputFolder, written: bool) -> tuple[str, str]:
    state = ending.states.get(row.host.name)
    if row.action in (Action.MEMBER, Action.ABSENT, Action.BLOCKED):
        return row.action.value, ""
    if isinstance(result, JoinError):
        return "failed", ""
    if row.action is Action.REMOVE:
        return "removed" if row.host.name in ending.removed else "not removed", ""
    if state and "name" in state:
        return ("unfinished", state["waiting"]) if state["waiting"] else (JOINED, f"as {state['name']}")
    if row.parcel and written:
        path = next(iter(folder.paths(row.host.name, row.parcel.files)))
        return "awaiting boot", f"{path} expires {row.expiry}"
    if result == JOINED and not row.finishing:
        return JOINED, f"as {row.name}"
    return ("unfinished", "its Node was not seen") if result or row.action is Action.FINISH else ("not started", "")
