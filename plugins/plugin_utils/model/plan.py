"""What the planner decides: an action for each host, and the steps that carry it out."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import Enum

from ...module_utils.errors import Problem
from ...module_utils.protocol import EtcdMember, NodeReference, WipeJob
from .bootstrap import NodeSpec, Payload
from .host import Host
from .ledger import Reservation
from .result import HostStatus, Outcome, Unaccounted
from .step import Step


class Action(Enum):
    MEMBER = "member"
    FOUND = "found"
    JOIN = "join"
    RESUME = "resume"  # our own join, which stopped half way
    FINISH = "finish"  # registered, and still to be verified and labelled
    NEW_TOKEN = "new token"  # for a worker of ours that has no usable certificate
    RENDER = "write user-data"
    WAIT = "await boot"  # its user-data is written and current
    REPLACE = "replace"
    REMOVE = "remove"
    UPDATE = "update"
    ABSENT = "absent"
    BLOCKED = "blocked"


@dataclass(frozen=True, kw_only=True)
class Removal:
    """What goes with a host that is replaced or removed."""

    node: NodeReference | None
    member: EtcdMember | None
    uids: dict[str, str]  # by API path: the objects to delete, its Node among them
    wipe: WipeJob | None  # None where the host is to be left as it is
    fence: str  # the script that keeps it from coming back between the loss of its member and the wipe
    may_be_ready: bool  # otherwise the Node stays, should it become Ready
    takes_api_server: bool  # it is a control plane, and alive

    @property
    def node_name(self) -> str:
        return self.node["name"] if self.node else ""

    @property
    def is_empty(self) -> bool:
        return not (self.member or self.wipe or self.uids)


@dataclass
class HostPlan:
    host: Host
    action: Action
    name: str = ""
    address: str = ""
    why: str = ""
    notes: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    about_identity: bool = False
    spec: NodeSpec | None = None
    reservation: Reservation = field(default_factory=Reservation)
    payload: Payload | None = None
    expiry: str = ""  # of the credentials in its user-data
    removal: Removal | None = None
    changes: list[str] = field(default_factory=list)  # of an update, in a few words each
    diff: list[str] = field(default_factory=list)
    status: HostStatus | None = None

    @property
    def joins_now(self) -> bool:
        return self.action in (Action.FOUND, Action.JOIN, Action.RESUME, Action.REPLACE)

    @property
    def joins(self) -> bool:
        return self.joins_now or self.action in (Action.RENDER, Action.WAIT)

    def block(self, *problems: Problem, about_identity: bool = False) -> None:
        if problems:
            # Nothing of a blocked host is touched, whatever had been decided for it.
            self.action, self.removal = Action.BLOCKED, None
            self.problems.extend(problems)
            self.about_identity |= about_identity


@dataclass(frozen=True)
class Lane:
    """One host's steps within a stage, in order."""

    steps: list[Step]
    stops_run: bool = False  # after its failure, no other lane is started
    on_success: Outcome | None = None  # None leaves the outcome as the steps have set it
    on_failure: Outcome | None = Outcome.FAILED

    @property
    def host(self) -> str:
        return self.steps[0].host


@dataclass(frozen=True)
class Stage:
    """Lanes that run side by side. The next stage begins when all have ended."""

    lanes: list[Lane]
    parallel: int = 0  # how many at once; 0 for all
    always: bool = False  # it runs after the run has been stopped too, for the hosts that have come so far


@dataclass
class Plan:
    hosts: list[HostPlan]
    problems: list[Problem] = field(default_factory=list)  # about the cluster
    stages: list[Stage] = field(default_factory=list)
    title: str = ""  # for the summary, where the plan is about no host
    lease_wait: int = 0  # how long to wait for the cluster's Lease; 0 where the run needs none
    notes: list[str] = field(default_factory=list)  # about the cluster
    unaccounted: Unaccounted | None = None  # only a status has this, and its problems stop nothing

    @property
    def stopped(self) -> bool:
        """Only a worker's own blocker lets the others go on."""
        if self.unaccounted:
            return False
        blocked = (row for row in self.hosts if row.problems)
        return bool(self.problems) or any(row.about_identity or row.host.is_control_plane for row in blocked)

    @property
    def blockers(self) -> list[Problem]:
        of_hosts = [replace(problem, host=row.host.name) for row in self.hosts for problem in row.problems]
        return [*self.problems, *of_hosts]

    @property
    def steps(self) -> Iterator[Step]:
        return (step for stage in self.stages for lane in stage.lanes for step in lane.steps)
