"""All that one phase leaves for the later ones."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from ....module_utils.calls import Json
from ....module_utils.errors import JoinError, Problem
from ...planning.finding import Sighting
from ...planning.plan import HostPlan, Plan, Situation
from ...planning.selection import Selection
from ..output_folder import OutputFolder
from ..session import Session
from ..store import Key

SKIPPED = {"skipped": True}
JOINED = "joined"


@dataclass
class Search:
    """The search for a control plane that answers."""

    selection: Selection
    kubeconfig: Json | None
    folder: OutputFolder
    seen: Sighting | None = None
    answers: dict[str, JoinError | None] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)


class Work(NamedTuple):
    plan: Plan
    seen: Sighting
    folder: OutputFolder


@dataclass
class Ending:
    states: dict[str, Json] = field(default_factory=dict)  # by host: how far its Node has come
    problems: list[Problem] = field(default_factory=list)


@dataclass
class Removal:
    holder: str  # of the cluster's Lease
    undo: dict[str, Json | None] = field(default_factory=dict)  # by host: its cordon, while it can be taken back
    done: dict[str, list[str]] = field(default_factory=dict)  # by host: what has happened to it
    gone: set[str] = field(default_factory=set)
    problems: list[Problem] = field(default_factory=list)


# In the order in which a run fills them.
ENROLLED: Key[bool] = Key("enrolled")  # of a host
SEARCH: Key[Search] = Key("search")
HOSTS: Key[list[str]] = Key("hosts")  # of a purpose; the plays read it through the lookup _hosts
SITUATION: Key[Situation] = Key("situation")
PROBE_REQUEST: Key[Json] = Key("probe")  # of a host
FACTS: Key[Json | JoinError] = Key("facts")  # of a host
INSPECTION: Key[Json | JoinError] = Key("inspection")
WORK: Key[Work] = Key("work")
JOB: Key[HostPlan] = Key("job")  # of a host
HALT: Key[JoinError | None] = Key("halt")  # why nothing more may be started
REMOVAL: Key[Removal] = Key("removal")
WIPED: Key[list[str]] = Key("wiped")  # of a host: the files that were left for the user
RESULT: Key[str | JoinError] = Key("result")  # of a host
ENDING: Key[Ending] = Key("ending")


def work_of(session: Session) -> Work | None:
    return None if session.check_mode else session.store.get(WORK)


def job_of(session: Session) -> HostPlan | None:
    """The row of the task's own host, if there is work to do on it."""
    return None if session.check_mode else session.store.get(JOB.of(session.host))


def is_halted(session: Session) -> bool:
    return session.store.get(HALT) is not None


@contextmanager
def halting_on_failure(session: Session) -> Iterator[None]:
    """The task itself does not fail: later phases must still revoke what was issued, and say what happened."""
    # Set beforehand, so that even a crash keeps every host from being wiped or joined.
    session.store.put(HALT, JoinError())
    try:
        yield
    except JoinError as error:
        session.store.put(HALT, error)
    else:
        session.store.put(HALT, None)


def host_failed(session: Session, error: JoinError) -> Json:
    session.store.put(RESULT.of(session.host), error.about(session.host))
    return {"failed": True, "changed": True, "msg": str(error.about(session.host))}
