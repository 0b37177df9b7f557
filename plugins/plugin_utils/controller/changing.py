"""The phases that carry out the plan: prepare, join, finish and summarise."""

from __future__ import annotations

import time
from dataclasses import dataclass, field, replace

from ...module_utils.calls import Json
from ...module_utils.errors import JoinError, Problem, collecting
from ..model import Role, host_id
from ..planning import report
from ..planning.finding import Sighting
from ..planning.plan import Action, HostPlan, Plan
from .output_folder import OutputFolder
from .session import Session, call_cluster

_PROGRESS_SECONDS = 15
_SKIPPED = {"skipped": True}
_JOINED = "joined"


@dataclass
class Ending:
    states: dict[str, Json] = field(default_factory=dict)  # by host: how far its Node has come
    problems: list[Problem] = field(default_factory=list)


def _work(session: Session) -> tuple[Plan, Sighting, OutputFolder] | None:
    return None if session.check_mode else session.store.get("work")


def prepare(session: Session) -> Json:
    """Issue the credentials, then write the user-data that holds them."""
    if not (work := _work(session)):
        return _SKIPPED
    plan, seen, folder = work
    changed = bool(plan.writes)
    try:
        if plan.writes:
            signed = [row.grant.token_id for row in plan.hosts if row.grant and row.host.over_ssh]
            writes = [vars(write) for write in plan.writes]
            call_cluster(session, seen.source, "write", {"way": seen.way, "writes": writes, "signed": signed})
        packed = [(row.host.name, row.parcel.files) for row in plan.hosts if row.parcel]
        files = {path: content for name, each in packed for path, content in folder.paths(name, each).items()}
        if files:
            rendered = {name for name, _ in packed}
            plan.ledger.joined = [name for name in plan.ledger.joined if name not in rendered]
            changed |= folder.write(plan.ledger, files)
    except JoinError as error:
        # The phases after this one must still revoke what was issued, and say what happened.
        session.store.put("halt", error)
    return {"changed": changed}


def join(session: Session, role: Role | None) -> Json:
    store = session.store
    row: HostPlan | None = None if session.check_mode else store.get(f"job:{session.host}")
    if row is None or row.host.role is not role or store.get("halt"):
        return _SKIPPED
    if not row.parcel or not row.parcel.request:
        store.put(f"result:{session.host}", JoinError())
        return {"failed": True, "msg": str(JoinError(*row.problems).about(session.host))}
    if row.host.is_control_plane:
        # Set beforehand, so that even a crash here keeps the next control plane from starting.
        store.put("halt", JoinError())
    try:
        session.run_module("_apply", "apply", row.parcel.request)
    except JoinError as error:
        store.put(f"result:{session.host}", error.about(session.host))
        return {"failed": True, "changed": True, "msg": str(error.about(session.host))}
    store.put(f"result:{session.host}", _JOINED)
    if row.host.is_control_plane:
        store.put("halt", None)
    return {"changed": True}


def finish(session: Session) -> Json:
    if not (work := _work(session)) or not work[1].cluster.live:
        return _SKIPPED
    plan, seen, folder = work
    revoke, pending = list(plan.stale), []
    halted = session.store.get("halt")
    for row in plan.hosts:
        applied = row.action in (Action.JOIN, Action.RESUME)
        if applied and session.store.get(f"result:{row.host.name}") != _JOINED:
            revoke += [row.grant.path] if row.grant else []
        elif row.finishing:
            row.finishing["awaited"] &= applied or not halted
            pending.append(row)

    ending, changed = Ending(), False
    with collecting(ending.problems):
        changed = _await_nodes(session, seen, revoke, pending, ending)
        done = {row.host.name for row in plan.hosts if row.action is Action.MEMBER}
        done |= {name for name, state in ending.states.items() if state["used"]}
        unshared = _withdraw_shared(session, plan, seen, done)
        changed |= _close_ledger(plan, folder, done, unshared) or unshared
    session.store.put("ending", ending)
    return {"changed": changed}


def _await_nodes(session: Session, seen: Sighting, revoke: list[str], pending: list[HostPlan], ending: Ending) -> bool:
    started, changed = time.monotonic(), False
    while revoke or pending:
        left = {row.host.name: started + row.host.settings.join_timeout - time.monotonic() for row in pending}
        request = {
            "way": seen.way,
            "revoke": revoke,
            "nodes": [row.finishing for row in pending],
            "require_ready": seen.cluster.has_ready_node,
            "seconds": min(_PROGRESS_SECONDS, *left.values()) if left else 0,
        }
        answer = call_cluster(session, seen.source, "finish", request)
        ending.states.update(answer["states"])
        changed |= bool(answer["revoked"]) or any(state["changed"] for state in answer["states"].values())
        unfinished = [
            r for r in pending if r.finishing and r.finishing["awaited"] and ending.states[r.host.name]["waiting"]
        ]
        revoke, pending = [], []
        for row in unfinished:
            waited, why = time.monotonic() - started, ending.states[row.host.name]["waiting"]
            if waited < row.host.settings.join_timeout:
                session.show(f"Waiting for {row.host.name}, {waited:.0f} s so far: {why}")
                pending.append(row)
            else:
                fix = "read the kubelet's journal and /var/lib/kubejoin/record.json on the host, then run again"
                ending.problems.append(Problem(f"after kubejoin_join_timeout, {why}", fix, host=row.host.name))
                revoke += [row.grant.path] if row.grant and row.host.over_ssh else []
    return changed


def _withdraw_shared(session: Session, plan: Plan, seen: Sighting, done: set[str]) -> bool:
    """Delete the control planes' shared secret once none waits on it."""
    arrived = {node.joined_as for node in seen.nodes.values() if node.is_control_plane} | set(map(host_id, done))
    if not plan.shared or not arrived.issuperset(plan.shared.holders):
        return False
    call_cluster(session, seen.source, "finish", {"way": seen.way, "revoke": [plan.shared.path]})
    return True


def _close_ledger(plan: Plan, folder: OutputFolder, done: set[str], unshared: bool) -> bool:
    """Forget the credentials that have been used, so that no later run arms them again."""
    ledger = plan.ledger
    arrived = done & ledger.waiting.keys()
    if not arrived and not (unshared and ledger.nonce):
        return False
    waiting = {name: entry for name, entry in ledger.waiting.items() if name not in arrived}
    joined = sorted({*ledger.joined, *arrived})
    return folder.write(replace(ledger, waiting=waiting, joined=joined, nonce="" if unshared else ledger.nonce), {})


def summarise(session: Session) -> Json:
    store = session.store
    if not (work := store.get("work")):
        return _SKIPPED
    plan, _, folder = work
    ending: Ending = store.get("ending", Ending())
    halted: JoinError | None = store.get("halt")
    results = {row.host.name: store.get(f"result:{row.host.name}") for row in plan.hosts if row.host.over_ssh}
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
            row.host.name: _outcome(row, results.get(row.host.name), ending.states.get(row.host.name), folder, written)
            for row in plan.hosts
        }
        text = report.summary_text(plan, outcomes, dict.fromkeys([*report.blockers(plan), *failures, *unreported]))
    session.show(text)
    if unreported:
        return {"failed": True, "msg": "\n".join(report.grouped(unreported))}
    return {"summary": text.partition("\n")[0]}


def _outcome(row: HostPlan, result: object, state: Json | None, folder: OutputFolder, written: bool) -> tuple[str, str]:
    if row.action in (Action.MEMBER, Action.BLOCKED):
        return row.action.value, ""
    if isinstance(result, JoinError):
        return "failed", ""
    if state and "name" in state:
        return ("unfinished", state["waiting"]) if state["waiting"] else (_JOINED, f"as {state['name']}")
    if row.parcel and written:
        path = next(iter(folder.paths(row.host.name, row.parcel.files)))
        return "awaiting boot", f"{path} expires {row.expiry}"
    if result == _JOINED and not row.finishing:
        return _JOINED, f"as {row.name}"
    return ("unfinished", "its Node was not seen") if result or row.action is Action.FINISH else ("not started", "")
