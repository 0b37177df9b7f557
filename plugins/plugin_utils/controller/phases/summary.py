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
    REMOVAL,
    RESULT,
    SKIPPED,
    WIPED,
    WORK,
    Ending,
    Removal,
)


def summarise(session: Session) -> Json:
    store = session.store
    if not (work := store.get(WORK)):
        return SKIPPED
    plan, _, folder = work
    ending = store.get(ENDING) or Ending()
    halted, removal = store.get(HALT), store.get(REMOVAL) or Removal("")
    kept = {row.host.name: store.get(WIPED.of(row.host.name)) for row in plan.hosts if row.eviction}
    results = {row.host.name: store.get(RESULT.of(row.host.name)) for row in plan.hosts if row.host.over_ssh}
    store.clear()

    failures = [problem for result in results.values() if isinstance(result, JoinError) for problem in result.problems]
    # Those that have not failed a host's own task.
    unreported = [problem for problem in report.blockers(plan) if not results.get(problem.host)]
    unreported += [*(halted.problems if halted else ()), *removal.problems, *ending.problems]
    if session.check_mode:
        text = report.check_text(plan)
    else:
        written = not (halted and halted.problems)
        outcomes = {
            row.host.name: _outcome(row, results.get(row.host.name), ending, folder, written) for row in plan.hosts
        }
        for row in plan.hosts:
            if (
                row.eviction
                and str(row.eviction)
                and (row.action is Action.REMOVE or row.host.name not in removal.gone)
            ):
                outcomes[row.host.name] = _removal_outcome(row.host.name, removal, kept[row.host.name])
        text = report.summary_text(plan, outcomes, dict.fromkeys([*report.blockers(plan), *failures, *unreported]))
        if plan.kubeconfig and written:
            text += f"\n\nThe admin kubeconfig is {folder.path / founding.KUBECONFIG}. A network plugin comes next: "
            text += "until the cluster has one, its nodes are not Ready."
    session.show(text)
    if unreported:
        return {"failed": True, "msg": "\n".join(report.grouped(unreported))}
    return {"summary": text.partition("\n")[0]}


def _removal_outcome(name: str, removal: Removal, kept: list[str] | None) -> tuple[str, str]:
    done = removal.done.get(name, [])
    if name in removal.gone:
        left = f"delete these yourself, as they hold secrets of the cluster: {', '.join(kept)}" if kept else ""
        return "removed", "it is not wiped" if kept is None else left
    if name in removal.undo or not done:
        return "not removed", "; ".join(done)
    return "partly removed", f"{'; '.join(done)}; its Node is still there. Run the same command again"


def _outcome(row: HostPlan, result: object, ending: Ending, folder: OutputFolder, written: bool) -> tuple[str, str]:
    state = ending.states.get(row.host.name)
    if row.action in (Action.MEMBER, Action.ABSENT, Action.BLOCKED):
        return row.action.value, ""
    if isinstance(result, JoinError):
        return "failed", ""
    if state and "name" in state:
        return ("unfinished", state["waiting"]) if state["waiting"] else (JOINED, f"as {state['name']}")
    if row.parcel and written:
        path = next(iter(folder.paths(row.host.name, row.parcel.files)))
        return "awaiting boot", f"{path} expires {row.expiry}"
    if result == JOINED and not row.finishing:
        return JOINED, f"as {row.name}"
    return ("unfinished", "its Node was not seen") if result or row.action is Action.FINISH else ("not started", "")
