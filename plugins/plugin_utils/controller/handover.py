"""What the plan leaves in the store for the phases that carry it out, and what they leave for each other."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...module_utils.calls import Json
from ...module_utils.errors import Problem
from ..planning.finding import Sighting
from ..planning.plan import HostPlan, Plan
from .output_folder import OutputFolder
from .session import Session

SKIPPED = {"skipped": True}
JOINED = "joined"


@dataclass
class Ending:
    states: dict[str, Json] = field(default_factory=dict)  # by host: how far its Node has come
    removed: set[str] = field(default_factory=set)
    problems: list[Problem] = field(default_factory=list)


def work_of(session: Session) -> tuple[Plan, Sighting, OutputFolder] | None:
    return None if session.check_mode else session.store.get("work")


def job_of(session: Session) -> HostPlan | None:
    """The row of the task's own host, if there is work to do on it."""
    return None if session.check_mode else session.store.get(f"job:{session.host}")
