"""What the planner is given, and what it decides."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum

from ...module_utils.api_paths import NODES
from ...module_utils.calls import Json
from ...module_utils.errors import JoinError, Problem
from ..deliveries.base import Parcel
from ..distributions.base import Applicant, Distribution
from ..inputs.network import Endpoint
from ..model import Cluster, Host, NodeSpec, Write
from ..tokens import Grant
from .finding import Sighting
from .selection import Selection


@dataclass
class Founding:
    """What a new cluster is founded with. Made once."""

    founder: str
    first_boot: bool
    secrets: dict[str, str] = field(repr=False)
    token: str = field(repr=False)  # shared by the machines that boot along with a first-boot founder
    siblings: list[str]
    admin: list[str] = field(default_factory=list, repr=False)  # a certificate and its key
    endpoint: str = ""  # binds the folder to its cluster before that exists


@dataclass
class Ledger:
    """What the output folder remembers, so that user-data stays the same after its credentials have expired."""

    cluster: list[str] = field(default_factory=list)  # the pins of its CA
    nonce: str = ""
    waiting: dict[str, Json] = field(default_factory=dict, repr=False)  # by host: token, method, addresses, peer
    joined: list[str] = field(default_factory=list)
    founding: Founding | None = None

    def without(self, hosts: set[str]) -> Ledger:
        waiting = {name: entry for name, entry in self.waiting.items() if name not in hosts}
        return replace(self, waiting=waiting, joined=sorted(set(self.joined) - hosts))


@dataclass
class Situation:
    selection: Selection
    seen: Sighting
    notes: Mapping[str, list[str]] = field(default_factory=dict)
    facts: Mapping[str, Json | JoinError] = field(default_factory=dict)
    # The closer look at the cluster: `objects` by API path, `files` by path, and our `tokens` by Secret name.
    inspection: Json = field(default_factory=lambda: {"objects": {}, "files": {}, "tokens": {}}, repr=False)
    ledger: Ledger = field(default_factory=Ledger)
    folders: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # the files in each air-gap folder
    forks: int = 1
    # False where no later run will look for the Node, so that nothing can be left for one.
    tracked: bool = True

    @property
    def cluster(self) -> Cluster:
        return self.seen.cluster

    @property
    def distribution(self) -> Distribution:
        return self.seen.distribution

    def facts_of(self, host: Host) -> Json | None:
        """None where the host was not probed, or did not answer."""
        found = self.facts.get(host.name)
        return None if isinstance(found, JoinError) else found

    @property
    def endpoint(self) -> Endpoint | None:
        return self.cluster.endpoint or self.cluster.advertised or self.selection.common.endpoint


class Action(Enum):
    MEMBER = "member"
    FOUND = "found"
    JOIN = "join"
    RESUME = "resume"  # our own join, which stopped half way
    FINISH = "finish"  # registered, and still to be verified and labelled
    RENDER = "write user-data"
    WAIT = "await boot"  # its user-data is written and current
    REPLACE = "replace"
    REMOVE = "remove"
    ABSENT = "absent"
    BLOCKED = "blocked"


@dataclass(frozen=True)
class Eviction:
    """What goes with a host that is replaced or removed."""

    node: str  # empty where it has none
    member: Json | None
    uids: dict[str, str]  # by API path: the objects to delete, its Node among them
    wipe: Json | None  # the request that wipes the host; None where it is to be left as it is
    fence: str  # the script that keeps it from coming back between the loss of its member and the wipe
    may_be_ready: bool  # otherwise the Node stays, should it become Ready
    takes_api_server: bool  # it is a control plane, and alive

    @property
    def node_uid(self) -> str:
        return self.uids[f"{NODES}/{self.node}"]

    def __str__(self) -> str:
        parts = [f"etcd member {self.member['name'] or self.member['id']} goes"] if self.member else []
        parts += ["the host is wiped"] if self.wipe else []
        return "; ".join([*parts, *(f"{'/'.join(path.split('/')[-2:])} is deleted" for path in self.uids)])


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
    reservation: Json = field(default_factory=dict)  # the choices to keep while the host waits
    parcel: Parcel | None = None
    grant: Grant | None = None  # the token made or kept for this join
    expiry: str = ""
    finishing: Json | None = None
    applicant: Applicant | None = None
    eviction: Eviction | None = None

    @property
    def is_applied(self) -> bool:
        """Whether its join is carried out over SSH in this run."""
        return self.action in (Action.FOUND, Action.JOIN, Action.RESUME, Action.REPLACE)

    @property
    def joins(self) -> bool:
        return self.is_applied or self.action in (Action.RENDER, Action.WAIT)

    def block(self, *problems: Problem, about_identity: bool = False) -> None:
        if problems:
            # Nothing of a blocked host is touched, whatever had been decided for it.
            self.action, self.eviction = Action.BLOCKED, None
            self.problems.extend(problems)
            self.about_identity |= about_identity


@dataclass
class Plan:
    hosts: list[HostPlan]
    ledger: Ledger
    problems: list[Problem] = field(default_factory=list)  # about the cluster
    writes: list[Write] = field(default_factory=list)
    stale: list[str] = field(default_factory=list)  # API paths of credentials that nobody needs any more
    shared: dict[str, Grant] = field(default_factory=dict)  # by token id: each goes once its holders have joined
    pool_nodes: list[Json] = field(default_factory=list)  # new Nodes of pools, to be finished
    kubeconfig: bytes = field(default=b"", repr=False)  # of a new cluster

    @property
    def stopped(self) -> bool:
        """Only a worker's own blocker lets the others go on."""
        blocked = (row for row in self.hosts if row.problems)
        return bool(self.problems) or any(row.about_identity or row.host.is_control_plane for row in blocked)
