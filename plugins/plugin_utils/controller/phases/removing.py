"""The phases that take nodes out: fence, evict, reset and forget. A replacement goes through the same steps."""

from __future__ import annotations

from dataclasses import replace

from ....module_utils.api_paths import NODES
from ....module_utils.calls import Json
from ....module_utils.errors import JoinError, collecting
from ...distributions.base import ManagedEtcd
from ...planning import etcd
from ...planning.finding import Sighting
from ...planning.plan import HostPlan
from ..session import Session, call_cluster, revoke_credentials
from .handover import (
    ENDING,
    HALT,
    RESULT,
    SKIPPED,
    WIPED,
    Ending,
    halting_on_failure,
    host_failed,
    is_halted,
    job_of,
    work_of,
)


def remove_members(session: Session, rows: list[HostPlan], seen: Sighting) -> None:
    if ids := [member["id"] for member in etcd.in_leaving_order(rows)]:
        access = seen.distribution.etcd_access(seen.cluster)
        if isinstance(access, ManagedEtcd):
            uids = {name: seen.nodes[name].uid for name in ids}
            request = {"way": seen.way, "uids": uids, "request": access.request, "confirmation": access.confirmation}
            call_cluster(session, seen.source, "have_members_removed", request)
        else:
            call_cluster(session, seen.source, "remove_members", {"access": vars(access), "ids": ids})


def delete_objects(session: Session, rows: list[HostPlan], seen: Sighting) -> bool:
    uids = {path: uid for row in rows if row.eviction for path, uid in row.eviction.uids.items()}
    return bool(uids and call_cluster(session, seen.source, "delete", {"way": seen.way, "uids": uids})["deleted"])


def reset_host(session: Session, row: HostPlan) -> None:
    if row.eviction and row.eviction.reset:
        request = {"script": row.eviction.reset, "last_step": row.eviction.last_step}
        session.run_module("_apply", "reset", {**request, "seconds": row.host.settings.join_timeout})


def fence(session: Session) -> Json:
    row = job_of(session)
    if not (row and row.eviction and row.eviction.fence):
        return SKIPPED
    try:
        session.run_module("_apply", "fence", {"script": row.eviction.fence, "seconds": row.host.settings.join_timeout})
    except JoinError as error:
        session.store.put(HALT, error.about(session.host))
    return {"changed": True}


def evict(session: Session) -> Json:
    if not (work := work_of(session)) or is_halted(session):
        return SKIPPED
    plan, seen, _ = work
    leaving = [(row.eviction, row.host.settings) for row in plan.hosts if row.eviction and row.eviction.node]
    uids = {eviction.node: eviction.uids[f"{NODES}/{eviction.node}"] for eviction, _ in leaving}
    seconds = {eviction.node: settings.join_timeout for eviction, settings in leaving}
    with halting_on_failure(session):
        if seconds:
            call_cluster(session, seen.source, "drain", {"way": seen.way, "uids": uids, "seconds": seconds})
        remove_members(session, plan.hosts, seen)
    return {"changed": bool(seconds or etcd.in_leaving_order(plan.hosts))}


def reset(session: Session) -> Json:
    row = job_of(session)
    if row is None or is_halted(session):
        return SKIPPED
    try:
        reset_host(session, row)
    except JoinError as error:
        return host_failed(session, error)
    session.store.put(RESULT.of(session.host), WIPED)
    return {"changed": True}


def forget(session: Session) -> Json:
    """A host that was to be reset and is not keeps its Node, so that the next run finds it again."""
    if not (work := work_of(session)) or is_halted(session):
        return SKIPPED
    plan, seen, folder = work
    gone = [
        r
        for r in plan.hosts
        if r.eviction and (not r.eviction.reset or session.store.get(RESULT.of(r.host.name)) == WIPED)
    ]
    ending, changed, names = Ending(), False, {row.host.name for row in gone}
    with collecting(ending.problems):
        changed = revoke_credentials(session, seen, plan.stale)
        changed |= delete_objects(session, gone, seen)
        ending.removed = names
        if not names.isdisjoint([*plan.ledger.waiting, *plan.ledger.joined]):
            waiting = {name: entry for name, entry in plan.ledger.waiting.items() if name not in names}
            changed |= folder.write(
                replace(plan.ledger, waiting=waiting, joined=sorted(set(plan.ledger.joined) - names)), {}
            )
    session.store.put(ENDING, ending)
    return {"changed": changed}
