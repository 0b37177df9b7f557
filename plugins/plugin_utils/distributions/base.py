"""What a distribution supplies to the planner."""

from __future__ import annotations

import random
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import quote

from ...module_utils.calls import Json
from ...module_utils.errors import JoinError, Problem, refuse
from ..inputs.formats import Version
from ..inputs.network import Endpoint
from ..inputs.provisioning import ReadFile
from ..inputs.variables import Settings
from ..model import Bootstrap, Cluster, Credentials, Host, NodeSpec, Write
from ..tokens import Grant


@dataclass(frozen=True)
class Blueprint:
    """What the founder's own configuration says of the cluster to be."""

    endpoint: Endpoint | None
    version: Version | None
    details: Json
    needs_endpoint: bool = True  # for a second control plane


@dataclass(frozen=True)
class SharingNeeds:
    """What must be read from the cluster, and from a control plane's disk, before control planes can join."""

    paths: tuple[str, ...] = ()
    files: tuple[str, ...] = ()


@dataclass(frozen=True)
class SharingInputs:
    cluster: Cluster
    common: Settings
    hosts: Sequence[Host]  # the control planes that are joining
    objects: Mapping[str, Json | None]
    files: Mapping[str, str]
    founded_with: Mapping[str, str]  # the secrets of a cluster that was founded from this output folder
    read_file: ReadFile
    grants: Sequence[Grant]
    remembered_nonce: str
    ttl: int
    now: int
    chance: random.Random


@dataclass(frozen=True)
class Sharing:
    """How each joining control plane gets what all control planes share."""

    credentials: Mapping[str, Credentials] = field(default_factory=dict)  # by host, without the token
    writes: tuple[Write, ...] = ()
    grant: Grant | None = None


@dataclass(frozen=True)
class Applicant:
    """A host whose certificate requests are ours to approve."""

    name: str
    addresses: frozenset[str]  # the names and IP addresses that the inventory gives it
    since: int


@dataclass(frozen=True)
class Admission:
    approve: Sequence[Json] = ()
    waiting: str = ""  # empty once it has every certificate
    has_appeared: bool = False
    problem: Problem | None = None


@dataclass(frozen=True)
class Wipe:
    """What makes a node a plain host again, once its etcd member is gone. The paths are shell patterns."""

    stop: str  # shell that keeps the kubelet from making new keys
    reset: str  # the distribution's own part, as shell
    keys: tuple[str, ...]  # deleted afterwards if they are still there, and then looked for again
    folders: tuple[str, ...]  # that are emptied, so that no mount may be inside them
    admin_kubeconfigs: tuple[str, ...]  # exact copies in users' homes go too
    own_mounts: tuple[str, ...] = ()  # the mounts that `reset` knows how to handle
    programs: tuple[str, ...] = ()
    kept: tuple[str, ...] = ()  # secret, but the user's to delete


@dataclass(frozen=True)
class DirectEtcd:
    """Members are read and removed through etcd itself, with these files of a control plane."""

    ca: str
    pair: tuple[str, str]


@dataclass(frozen=True)
class ManagedEtcd:
    """The distribution removes a member when an annotation on its Node asks for that."""

    label: str  # of the Nodes that have a member
    data: str  # how the path of a member's data ends
    request: str
    confirmation: str


class OperatedEtcd:
    """Only the cluster's own operators may change its members."""


EtcdAccess = DirectEtcd | ManagedEtcd | OperatedEtcd


class Distribution(ABC):
    """The methods with a body are for what only some distributions have."""

    name: str
    observed_paths: tuple[str, ...]
    # Where a control plane keeps its admin kubeconfig, and the commands that may be its kubectl.
    kubeconfig: str = ""
    kubectl: tuple[tuple[str, ...], ...] = ()
    # Any of these on a host means that it is, or was, a node. The first is its kubelet's kubeconfig.
    traces: tuple[str, ...] = ()
    token_group: str | None = None
    # Which of a new cluster's secrets is the CA that nodes trust.
    ca_secret: str = ""
    # A pod that is Ready once a control plane serves, with {name} for its Node.
    healthy_pod: str = ""
    # The port that nodes join through, where it is not the API's.
    join_port = 0
    # An object by which the cluster binds a {name} to one installation, and the file on a node that answers to it.
    name_record = ""
    name_password = ""
    # How a control plane usually reaches its own etcd member.
    own_etcd: DirectEtcd | None = None
    # Whether `prepare` keeps the cluster's traffic away from a proxy.
    mends_proxy = False
    kubelet_takes_labels = True
    # Whether a node needs its certificate requests approved.
    admits = False

    @abstractmethod
    def cluster(self, observation: Json) -> Cluster | None:
        """The cluster, if the observation is of one of this distribution."""

    @abstractmethod
    def absorb(self, host: Host) -> tuple[Host, list[str]]:
        """Check the host's settings, and fill the common ones from the distribution's own file. Also gives notes."""

    @abstractmethod
    def problems(self, spec: NodeSpec, cluster: Cluster) -> list[Problem]:
        """Why this node cannot join this cluster."""

    @abstractmethod
    def bootstrap(self, spec: NodeSpec, cluster: Cluster, credentials: Credentials) -> Bootstrap: ...

    def notes(self, spec: NodeSpec, cluster: Cluster) -> list[str]:
        """What the plan should say about this node's join."""
        return []

    def etcd_access(self, cluster: Cluster) -> EtcdAccess | None:
        """None where etcd is not on the control planes."""
        return None

    def wipe(self, host: Host, cluster: Cluster, is_control_plane: bool) -> Wipe:
        raise self._lacks("reset")

    def fence_script(self, host: Host) -> str:
        """Shell that runs before a host's etcd member is removed, if it would otherwise come back by itself."""
        return ""

    def name_records(self, *names: str) -> list[str]:
        return [self.name_record.format(name=quote(name, safe="")) for name in names if name and self.name_record]

    def layout(self, host: Host, cluster: Cluster) -> Json:
        """What the probe is to look for."""
        raise self._lacks("joins over SSH")

    def required_addresses(self, host: Host, cluster: Cluster) -> list[Endpoint]:
        """What the node must reach, whichever address it registers through."""
        return []

    def needs_signature(self, cluster: Cluster, host: Host | None = None) -> bool:
        """Whether a join needs its token's signature in cluster-info."""
        return False

    def bootstrap_token_in(self, token: str) -> str | None:
        """The `id.secret` in a supplied token; None if it is of a kind that never expires."""
        return token

    def sharing_needs(self, cluster: Cluster, common: Settings, hosts: Sequence[Host]) -> SharingNeeds:
        return SharingNeeds()

    def share(self, inputs: SharingInputs) -> Sharing:
        return Sharing()

    def admit(
        self, applicants: Sequence[Applicant], resources: Iterable[Json], registered: set[str], now: int
    ) -> list[Admission]:
        """What to do about each applicant, given the cluster's certificate requests and the Nodes that exist."""
        return [Admission() for _ in applicants]

    def blueprint(self, founder: Host, others: Sequence[Host]) -> Blueprint:
        raise self._lacks("founding")

    def new_secrets(self, founder: Host, now: int) -> dict[str, str]:
        raise self._lacks("founding")

    def admin_pair(self, secrets: Mapping[str, str], cluster: Cluster, now: int) -> tuple[str, str]:
        """An administrator's certificate and key for a new cluster."""
        raise self._lacks("founding")

    def _lacks(self, what: str) -> JoinError:
        return refuse(f"{self.name} has no {what} here", "use the distribution's own installer")
