"""The phases that carry out the plan: issue and join."""

from __future__ import annotations

from pathlib import Path

from ....module_utils.calls import Json
from ....module_utils.errors import JoinError, refuse
from ...model import Role
from ...planning import founding
from ...planning.plan import Plan
from ..output_folder import OutputFolder
from ..session import Session, apply, call_cluster
from .handover import (
    HALT,
    JOB,
    JOINED,
    RESULT,
    SKIPPED,
    halting_on_failure,
    host_failed,
    is_halted,
    job_of,
    work_of,
)


def issue(session: Session) -> Json:
    """Issue the credentials, then write the user-data that holds them."""
    if not (work := work_of(session)) or is_halted(session):
        return SKIPPED
    plan, seen, folder = work
    changed = bool(plan.writes)
    kubeconfig = {folder.path / founding.KUBECONFIG: plan.kubeconfig} if plan.kubeconfig else {}
    with halting_on_failure(session):
        if seen.cluster.founder and seen.cluster.live:
            _found(session, plan, seen.cluster.founder, folder, kubeconfig)
        if plan.writes:
            signed = [
                row.grant.token_id
                for row in plan.hosts
                if row.grant and row.host.over_ssh and seen.distribution.needs_signature(seen.cluster, row.host)
            ]
            writes = [vars(write) for write in plan.writes]
            call_cluster(session, seen.source, "write", {"way": seen.way, "writes": writes, "signed": signed})
        packed = [(row.host.name, row.parcel.files) for row in plan.hosts if row.parcel]
        files = {path: content for name, each in packed for path, content in folder.paths(name, each).items()}
        if files or kubeconfig:
            rendered = {name for name, _ in packed}
            plan.ledger.joined = [name for name in plan.ledger.joined if name not in rendered]
            changed |= folder.write(plan.ledger, files | kubeconfig)
    return {"changed": changed}


def _found(session: Session, plan: Plan, founder: str, folder: OutputFolder, kubeconfig: dict[Path, bytes]) -> None:
    """This task is delegated to the founder. The CA is kept first, so that a second run can finish with it."""
    job = session.store.get(JOB.of(founder))
    if not (job and job.parcel and job.parcel.request):
        raise refuse("is not ready to found the cluster", "run again").about(founder)
    folder.write(plan.ledger, kubeconfig)
    try:
        apply(session, job.parcel.request)
    except JoinError as error:
        session.store.put(RESULT.of(founder), JoinError())
        raise error.about(founder) from None
    session.store.put(RESULT.of(founder), JOINED)
    # The cluster holds its CA keys now, and the controller has no further use for them.
    plan.ledger.founding = None


def join(session: Session, role: Role | None) -> Json:
    store = session.store
    row = job_of(session)
    if row is None or row.host.role is not role or row.host.founds or is_halted(session):
        return SKIPPED
    if store.get(RESULT.of(session.host)):
        return SKIPPED
    if not row.parcel or not row.parcel.request:
        store.put(RESULT.of(session.host), JoinError())
        return {"failed": True, "msg": str(JoinError(*row.problems).about(session.host))}
    if row.host.is_control_plane:
        # Set beforehand, so that even a crash here keeps the next control plane from starting.
        store.put(HALT, JoinError())
    try:
        apply(session, row.parcel.request)
    except JoinError as error:
        return host_failed(session, error)
    store.put(RESULT.of(session.host), JOINED)
    if row.host.is_control_plane:
        store.put(HALT, None)
    return {"changed": True}
