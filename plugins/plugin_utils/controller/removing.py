"""The phases that take nodes out: fence, evict, reset and forget. A replacement goes through the same steps."""

from __future__ import annotations

from dataclasses import replace

from ...module_utils.calls import Json
from ...module_utils.errors import JoinError, collecting
from ..distributions import DISTRIBUTIONS
from ..planning import etcd
from ..planning.finding import Sighting
from ..planning.plan import HostPlan
from .handover import SKIPPED, Ending, job_of, work_of
from .session import Session, call_cluster

WIPED = "wiped"


def remove_members(session: Session, rows: list[HostPlan], seen: Sighting) -> None:
    if ids := [member["id"] for member in etcd.in_leaving_order(rows)]:
        access = DISTRIBUTIONS[seen.cluster.distribution].etcd_access(seen.cluster)
        call_cluster(session, seen.source, "remove_members", {"way": seen.way, "access": access, "ids": ids})


def delete_objects(session: Session, rows: list[HostPlan], seen: Sighting, also: list[str]) -> bool:
    paths = [*also, *(path for row in rows if row.eviction for path in row.eviction.paths)]
    return bool(paths and call_cluster(session, seen.source, "finish", {"way": seen.way, "revoke": paths})["revoked"])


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
        session.store.put("halt", error.about(session.host))
    return {"changed": True}


def evict(session: Session) -> Json:
    if not (work := work_of(session)) or session.store.get("halt"):
        return SKIPPED
    plan, seen, _ = work
    nodes = [
        {"name": row.eviction.node, "ready": row.eviction.is_ready, "seconds": row.host.settings.join_timeout}
        for row in plan.hosts
        if row.eviction and row.eviction.node
    ]
    # Set beforehand, so that even a crash here keeps every host from being wiped.
    session.store.put("halt", JoinError())
    try:
        if nodes:
            call_cluster(session, seen.source, "drain", {"way": seen.way, "nodes": nodes})
        remove_members(session, plan.hosts, seen)
    except JoinError as error:
        session.store.put("halt", error)
    else:
        session.store.put("halt", None)
    return {"changed": bool(nodes or etcd.in_leaving_order(plan.hosts))}


def reset(session: Session) -> Json:
    row = job_of(session)
    if row is None or session.store.get("halt"):
        return SKIPPED
    try:
        reset_host(session, row)
    except JoinError as error:
        session.store.put(f"result:{session.host}", error.about(session.host))
        return {"failed": True, "changed": True, "msg": str(error.about(session.host))}
    session.store.put(f"result:{session.host}", WIPED)
    return {"changed": True}


def forget(session: Session) -> Json:
    """A host that was to be reset and is not keeps its Node, so that the next run finds it again."""
    if not (work := work_of(session)) or session.store.get("halt"):
        return SKIPPED
    plan, seen, folder = work
    gone = [
        r
        for r in plan.hosts
        if r.eviction and (not r.eviction.reset or session.store.get(f"result:{r.host.name}") == WIPED)
    ]
    ending, changed, names = Ending(), False, {row.host.name for row in gone}
    with collecting(ending.problems):
        changed = delete_objects(session, gone, seen, plan.stale)
        ending.removed = names
        if not names.isdisjoint([*plan.ledger.waiting, *plan.ledger.joined]):
            waiting = {name: entry for name, entry in plan.ledger.waiting.items() if name not in names}
            changed |= folder.write(
                replace(plan.ledger, waiting=waiting, joined=sorted(set(plan.ledger.joined) - names)), {}
            )
    session.store.put("ending", ending)
    return {"changed": changed}
