"""The phases that take nodes out: drain, fence, evict, wipe and forget. A replacement goes through the same ones."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ....module_utils.calls import Json
from ....module_utils.errors import JoinError, collecting, refuse
from ...distributions.base import ManagedEtcd
from ...planning.plan import Action, Eviction, HostPlan
from ..session import Session, call_cluster, revoke_credentials
from .handover import (
    HALT,
    REMOVAL,
    RESULT,
    SKIPPED,
    WIPED,
    Removal,
    Work,
    halting_on_failure,
    host_failed,
    is_halted,
    job_of,
    work_of,
)

_DRAIN_SLICE_SECONDS = 10


def _leaving(work: Work) -> list[tuple[HostPlan, Eviction]]:
    return [(row, row.eviction) for row in work.plan.hosts if row.eviction and str(row.eviction)]


def _call(session: Session, work: Work, call: str, **arguments: object) -> Json:
    return call_cluster(session, work.seen.source, call, {"way": work.seen.way, **arguments})


@contextmanager
def _recording(session: Session) -> Iterator[Removal]:
    removal = session.store.get(REMOVAL) or Removal(session.run_name)
    try:
        yield removal
    finally:
        session.store.put(REMOVAL, removal)


def _take_lease(session: Session, work: Work, holder: str) -> None:
    deadline = time.monotonic() + max(row.host.settings.join_timeout for row, _ in _leaving(work))
    named = ""
    while (current := _call(session, work, "take_lease", holder=holder)["holder"]) != holder:
        if time.monotonic() > deadline:
            raise refuse(f"another run, {current}, is removing nodes from this cluster", "run again when it has ended")
        if current != named:
            session.show(f"Waiting for another run, {(named := current)}, which holds the cluster's Lease")
        time.sleep(1)


def _check_again(session: Session, work: Work, holder: str) -> None:
    evictions = [eviction for _, eviction in _leaving(work)]
    nodes = [{"name": e.node, "uid": e.node_uid, "may_be_ready": e.may_be_ready} for e in evictions if e.node]
    api_port = work.seen.cluster.api_port if any(e.takes_api_server for e in evictions) else 0
    _call(session, work, "check_leaving", holder=holder, nodes=nodes, api_port=api_port)


def drain(session: Session) -> Json:
    """All are cordoned first, so that no pod moves twice."""
    if not (work := work_of(session)) or not _leaving(work):
        return SKIPPED
    with_nodes = [(row, eviction) for row, eviction in _leaving(work) if eviction.node]
    with _recording(session) as removal, halting_on_failure(session):
        _take_lease(session, work, removal.holder)
        _check_again(session, work, removal.holder)
        for row, eviction in with_nodes:
            answer = _call(session, work, "cordon", name=eviction.node, uid=eviction.node_uid, holder=removal.holder)
            removal.undo[row.host.name] = answer["undo"]
        for row, eviction in with_nodes:
            if row.action is Action.REMOVE:
                _drain_one(session, work, row, eviction, removal.holder)
                removal.done.setdefault(row.host.name, []).append("its pods are evicted")
    return {"changed": bool(removal.undo)}


def _drain_one(session: Session, work: Work, row: HostPlan, eviction: Eviction, holder: str) -> None:
    settings, started = row.host.settings, time.monotonic()
    request = {"holder": holder, "name": eviction.node, "uid": eviction.node_uid, "allowed": settings.drain_allow}
    seconds = min(_DRAIN_SLICE_SECONDS, settings.join_timeout)
    while waiting := _call(session, work, "drain", **request, seconds=seconds)["waiting"]:
        if (spent := time.monotonic() - started) >= settings.join_timeout:
            cause = f"{eviction.node} could not be drained within kubejoin_join_timeout\n  {waiting}"
            raise refuse(cause, "make room in the disruption budget, or allow more time").about(row.host.name)
        session.show(f"Draining {eviction.node}, {spent:.0f} s so far: {waiting.splitlines()[-1].strip()}")


def fence(session: Session) -> Json:
    row = job_of(session)
    if not (row and row.eviction and row.eviction.fence) or is_halted(session):
        return SKIPPED
    try:
        session.run_module("_apply", "fence", {"script": row.eviction.fence, "seconds": row.host.settings.join_timeout})
    except JoinError as error:
        session.store.put(HALT, error.about(session.host))
    return {"changed": True}


def evict(session: Session) -> Json:
    if not (work := work_of(session)) or not _leaving(work) or is_halted(session):
        return SKIPPED
    access = work.seen.distribution.etcd_access(work.seen.cluster)
    members = [(row, eviction, eviction.member) for row, eviction in _leaving(work) if eviction.member]
    with _recording(session) as removal, halting_on_failure(session):
        # The dead first: each of them that goes makes the quorum easier to keep.
        for row, eviction, member in sorted(members, key=lambda each: each[2]["healthy"] and not each[2]["learner"]):
            _check_again(session, work, removal.holder)
            if isinstance(access, ManagedEtcd):
                names = {"request": access.request, "confirmation": access.confirmation, "label": access.label}
                _call(session, work, "have_member_removed", name=eviction.node, uid=eviction.node_uid, **names)
            else:
                request = {"access": vars(access), "member_id": member["id"]}
                call_cluster(session, work.seen.source, "remove_member", request)
            removal.done.setdefault(row.host.name, []).append("its etcd member is removed")
            removal.undo.pop(row.host.name, None)
        _check_again(session, work, removal.holder)
        removal.undo.clear()
    return {"changed": bool(members)}


def wipe(session: Session) -> Json:
    row = job_of(session)
    if not (row and row.eviction and row.eviction.wipe) or is_halted(session):
        return SKIPPED
    try:
        kept = session.run_module("_apply", "wipe", row.eviction.wipe)["kept"]
    except JoinError as error:
        if row.host.is_control_plane and row.action is Action.REPLACE:
            session.store.put(HALT, JoinError())
        return host_failed(session, error)
    session.store.put(WIPED.of(session.host), kept)
    return {"changed": True}


def forget(session: Session) -> Json:
    """A host that was to be wiped and is not keeps its Node, so that the next run finds it again."""
    if not (work := work_of(session)) or not any(row.eviction for row in work.plan.hosts):
        return SKIPPED
    plan, seen, folder = work
    changed, halted = False, is_halted(session)
    with _recording(session) as removal:
        for row, eviction in _leaving(work):
            name = row.host.name
            is_wiped = session.store.get(WIPED.of(name)) is not None
            removal.done.setdefault(name, []).extend(["it is wiped"] if is_wiped else [])
            with collecting(removal.problems):
                if undo := removal.undo.get(name):
                    _call(session, work, "uncordon", name=eviction.node, undo=undo)
                elif is_wiped or not (halted or eviction.wipe):
                    if not is_wiped:
                        _check_again(session, work, removal.holder)
                    changed |= bool(eviction.uids and _call(session, work, "delete", uids=eviction.uids)["deleted"])
                    removal.gone.add(name)
            if row.action is Action.REPLACE and name not in removal.gone and not session.store.get(RESULT.of(name)):
                session.store.put(RESULT.of(name), JoinError())
        if any(row.action is Action.REMOVE or row.action is Action.ABSENT for row in plan.hosts) and not halted:
            with collecting(removal.problems):
                changed |= revoke_credentials(session, seen, plan.stale)
                names = removal.gone | {row.host.name for row in plan.hosts if row.action is Action.ABSENT}
                if not names.isdisjoint([*plan.ledger.waiting, *plan.ledger.joined]):
                    changed |= folder.update(lambda ledger: ledger.without(names))
        elif removal.problems:
            session.store.put(HALT, JoinError())
        # It expires by itself.
        with suppress(JoinError):
            _call(session, work, "release_lease", holder=removal.holder)
    return {"changed": changed}
