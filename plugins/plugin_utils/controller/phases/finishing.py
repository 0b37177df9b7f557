"""The phase that runs even after a failure: verify, label and revoke."""

from __future__ import annotations

import time
from dataclasses import replace

from ....module_utils.calls import Json
from ....module_utils.errors import Problem, collecting
from ...model import host_id
from ...planning.finding import Sighting
from ...planning.plan import Action, HostPlan, Ledger, Plan
from ...tokens import Grant
from ..output_folder import OutputFolder
from ..session import Session, call_cluster, revoke_credentials
from .handover import (
    ENDING,
    JOINED,
    RESULT,
    SKIPPED,
    Ending,
    is_halted,
    work_of,
)

_PROGRESS_SECONDS = 15
_ADMISSION_SECONDS = 2


def finish(session: Session) -> Json:
    if not (work := work_of(session)) or not work.seen.cluster.live:
        return SKIPPED
    plan, seen, folder = work
    if seen.cluster.founder and session.store.get(RESULT.of(seen.cluster.founder)) != JOINED:
        return SKIPPED
    revoke, pending = list(plan.stale), []
    halted = is_halted(session)
    for row in plan.hosts:
        applied = row.is_applied
        if applied and session.store.get(RESULT.of(row.host.name)) != JOINED:
            revoke += [row.grant.path] if row.grant else []
        elif row.finishing:
            row.finishing["awaited"] &= applied or not halted
            pending.append(row)

    ending, changed = Ending(), False
    with collecting(ending.problems):
        changed = _await_nodes(session, seen, revoke, pending, ending)
        if plan.pool_nodes:
            request = {
                "way": seen.way,
                "revoke": [],
                "nodes": plan.pool_nodes,
                "require_ready": seen.cluster.has_ready_node,
            }
            changed |= any(
                state["changed"] for state in call_cluster(session, seen.source, "finish", request)["states"].values()
            )
        done = {row.host.name for row in plan.hosts if row.action is Action.MEMBER}
        done |= {name for name, state in ending.states.items() if state["used"]}
        spent = _withdraw_shared(session, plan, seen, done)
        changed |= _close_ledger(plan, folder, done, any(grant.nonce for grant in spent)) or bool(spent)
    session.store.put(ENDING, ending)
    return {"changed": changed}


def _await_nodes(session: Session, seen: Sighting, revoke: list[str], pending: list[HostPlan], ending: Ending) -> bool:
    """Each call to the cluster lasts a few seconds at most, so that a long wait shows its progress."""
    started, changed = time.monotonic(), False
    shown = started
    while revoke or pending:
        admitting = [row for row in pending if row.applicant]
        changed |= _admit(session, seen, admitting, ending) if admitting else False
        left = [started + row.host.settings.join_timeout - time.monotonic() for row in pending]
        request = {
            "way": seen.way,
            "revoke": revoke,
            "nodes": [row.finishing for row in pending],
            "require_ready": seen.cluster.has_ready_node,
            "seconds": min([_ADMISSION_SECONDS if admitting else _PROGRESS_SECONDS, *left]),
        }
        answer = call_cluster(session, seen.source, "finish", request)
        ending.states.update(answer["states"])
        changed |= bool(answer["revoked"]) or any(state["changed"] for state in answer["states"].values())
        unfinished = [
            r for r in pending if r.finishing and r.finishing["awaited"] and ending.states[r.host.name]["waiting"]
        ]
        revoke, pending, now = [], [], time.monotonic()
        is_due, shown = (True, now) if now - shown >= _PROGRESS_SECONDS - 1 else (False, shown)
        for row in unfinished:
            why = ending.states[row.host.name]["waiting"]
            if now - started >= row.host.settings.join_timeout:
                fix = "read the kubelet's journal on the host, and /var/lib/kubejoin/record.json, then run again"
                ending.problems.append(Problem(f"after kubejoin_join_timeout, {why}", fix, host=row.host.name))
                revoke += [row.grant.path] if row.grant and row.host.over_ssh else []
                continue
            pending.append(row)
            if is_due:
                session.show(f"Waiting for {row.host.name}, {now - started:.0f} s so far: {why}")
    return changed


def _admit(session: Session, seen: Sighting, rows: list[HostPlan], ending: Ending) -> bool:
    """Approve the certificates that these hosts have asked for. A host that has asked is awaited from then on."""
    found = call_cluster(
        session, seen.source, "certificate_requests", {"way": seen.way, "names": [r.name for r in rows]}
    )
    applicants, registered = [row.applicant for row in rows if row.applicant], {node["name"] for node in found["nodes"]}
    admissions = seen.distribution.admit(applicants, found["requests"], registered, int(time.time()))
    for row, admission in zip(rows, admissions, strict=True):
        finishing = row.finishing or {}
        finishing["hold"] = admission.problem.cause if admission.problem else admission.waiting
        finishing["awaited"] = (finishing["awaited"] or admission.has_appeared) and not admission.problem
        ending.problems += [replace(admission.problem, host=row.host.name)] if admission.problem else []
    approved = [request for admission in admissions for request in admission.approve]
    if approved:
        call_cluster(session, seen.source, "approve", {"way": seen.way, "requests": approved})
    return bool(approved)


def _withdraw_shared(session: Session, plan: Plan, seen: Sighting, done: set[str]) -> list[Grant]:
    """Delete what several hosts share, once none waits on it."""
    arrived = {node.joined_as for node in seen.nodes.values() if node.finished} | set(map(host_id, done))
    spent = [grant for grant in plan.shared.values() if arrived.issuperset(grant.holders)]
    revoke_credentials(session, seen, [grant.path for grant in spent])
    return spent


def _close_ledger(plan: Plan, folder: OutputFolder, done: set[str], unshared: bool) -> bool:
    """Forget the credentials that have been used, so that no later run arms them again."""
    ledger = plan.ledger
    arrived = done & ledger.waiting.keys()
    if not arrived and not (unshared and ledger.nonce):
        return False

    def close(current: Ledger) -> Ledger:
        joined = sorted({*current.joined, *arrived})
        return replace(current.without(arrived), joined=joined, nonce="" if unshared else current.nonce)

    return folder.update(close)
