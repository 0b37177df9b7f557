"""What became of a run. The plan's table, the summary and the report are all made from this."""

from dataclasses import dataclass, field
from enum import Enum

from ...module_utils.errors import Problem
from .cluster import ClusterState


class Outcome(Enum):
    MEMBER = "member"
    ABSENT = "absent"
    BLOCKED = "blocked"
    PLANNED = "planned"  # in check mode
    NOT_STARTED = "not started"
    FAILED = "failed"
    AWAITING_BOOT = "awaiting boot"
    UNFINISHED = "unfinished"  # its join has ended, and its Node is not verified
    JOINED = "joined"
    NOT_REMOVED = "not removed"
    PARTLY_REMOVED = "partly removed"
    REMOVED = "removed"
    STAGED = "staged"  # it has the new release at hand, and still runs the old one
    PARTLY_UPDATED = "partly updated"
    UPDATED = "updated"


@dataclass
class HostStatus:
    """None stands for what it does not have, or what could not be read."""

    ready: bool | None = None
    version: str | None = None
    runtime: str | None = None
    etcd: str | None = None
    certificates_expire: str | None = None
    drift: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Unaccounted:
    """What the cluster has, and no host of the inventory accounts for."""

    nodes: list[str] = field(default_factory=list)
    etcd_members: list[str] = field(default_factory=list)
    tokens: list[str] = field(default_factory=list)


@dataclass
class HostResult:
    """The executor and the steps fill it in as they go. The one with an empty `host` is the cluster's own."""

    host: str
    role: str = ""
    action: str = ""
    node: str = ""
    address: str = ""
    why: str = ""
    outcome: Outcome = Outcome.NOT_STARTED
    detail: str = ""
    steps: list[str] = field(default_factory=list)  # those done; in check mode, those planned
    notes: list[str] = field(default_factory=list)
    blockers: list[Problem] = field(default_factory=list)  # found by the plan
    failures: list[Problem] = field(default_factory=list)  # met on the way
    changed: bool = False
    is_reached: bool = False  # by Ansible
    has_used_credentials: bool = False
    is_past_undoing: bool = False  # too much has been done to it for an uncordon to bring it back
    status: HostStatus | None = None

    @property
    def problems(self) -> list[Problem]:
        return [*self.blockers, *self.failures]


@dataclass
class RunResult:
    check_mode: bool
    state: ClusterState | None = None  # None where the run stopped before it had a cluster
    hosts: dict[str, HostResult] = field(default_factory=dict)
    cluster: HostResult = field(default_factory=lambda: HostResult(""))
    title: str = ""  # in place of the count of outcomes
    plan_notes: list[str] = field(default_factory=list)
    unaccounted: Unaccounted | None = None  # in a status
    is_planned: bool = False
    is_stopped: bool = False  # before anything was changed

    def of(self, host: str) -> HostResult:
        return self.hosts[host] if host else self.cluster
