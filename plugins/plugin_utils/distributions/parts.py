"""The optional parts of a distribution, and the data that they exchange with the planner."""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from ...module_utils.errors import Problem
from ...module_utils.member_protocol import ExpectedFiles, MemberFacts, UpgradeFacts, UpgradeRequest
from ...module_utils.protocol import ApiAccess, EtcdFiles, EtcdMember, Json, Layout, Wipe, Write
from ..inputs.formats import Version
from ..inputs.network import Endpoint
from ..inputs.provisioning import ReadFile
from ..inputs.variables import Settings
from ..model import Bootstrap, Cluster, Credentials, Host, Node
from ..model.tokens import IssuedToken


class HostsPart(ABC):
    """For a distribution whose machines can be probed, joined and wiped over SSH."""

    access: ApiAccess  # on a control plane
    # Any of these on a host means that it is, or was, a node. The first is its kubelet's kubeconfig.
    traces: tuple[str, ...]

    @abstractmethod
    def layout(self, host: Host, cluster: Cluster) -> Layout: ...

    @abstractmethod
    def wipe(self, host: Host, cluster: Cluster, is_control_plane: bool) -> Wipe: ...

    @abstractmethod
    def expected_files(self, host: Host) -> list[ExpectedFiles]: ...

    @abstractmethod
    def certificates(self, host: Host) -> dict[str, str]:
        """The files whose expiry counts, beside the kubelet's client certificate. Each with its `Certificate` user."""

    def fence_script(self, host: Host) -> str:
        """Shell that runs before a host's etcd member is removed, if it would otherwise come back by itself."""
        return ""


@dataclass(frozen=True)
class SharingNeeds:
    """What must be read from the cluster, and from a control plane's disk, before control planes can join."""

    paths: tuple[str, ...] = ()
    files: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class SharingInputs:
    cluster: Cluster
    common: Settings
    hosts: Sequence[Host]  # the control planes that are joining
    objects: Mapping[str, Json | None]
    files: Mapping[str, str]
    founded_with: Mapping[str, str]  # the secrets of a cluster that was founded from this output folder
    read_file: ReadFile
    tokens: Sequence[IssuedToken]
    remembered_nonce: str
    ttl: int
    now: int
    rng: random.Random


@dataclass(frozen=True)
class Sharing:
    """How each joining control plane gets what all control planes share."""

    credentials: Mapping[str, Credentials] = field(default_factory=dict)  # by host, without the token
    writes: tuple[Write, ...] = ()
    owner: IssuedToken | None = None  # the token with which the shared secret expires


class CredentialsPart(ABC):
    """For a distribution whose nodes join with a token."""

    token_group: str
    # The file on a node by which the cluster binds a name to one installation.
    name_password = ""
    # Where a worker falls back on its token once its certificate is of no use: what gives it a new one.
    new_token: Callable[[Host, Cluster, str], Bootstrap] | None = None

    @abstractmethod
    def sharing_needs(self, cluster: Cluster, common: Settings, hosts: Sequence[Host]) -> SharingNeeds: ...

    @abstractmethod
    def share(self, inputs: SharingInputs) -> Sharing: ...

    def needs_signature(self, cluster: Cluster, host: Host | None) -> bool:
        """Whether a join needs its token's signature in cluster-info."""
        return False

    def bootstrap_token_in(self, token: str) -> str | None:
        """The `id.secret` in a supplied token; None if it is of a kind that never expires."""
        return token

    def name_records(self, name: str) -> list[str]:
        """The API objects that answer to `name_password`."""
        return []


@dataclass(frozen=True)
class DirectEtcd:
    """Members are read and removed through etcd itself."""

    files: EtcdFiles


@dataclass(frozen=True)
class ManagedEtcd:
    """The distribution removes a member when an annotation on its Node asks for that."""

    label: str  # of the Nodes that have a member
    data: str  # how the path of a member's data ends
    request: str
    confirmation: str


# For a distribution whose control planes can be removed. It gives None where etcd is not on them.
type EtcdPart = Callable[[Cluster], DirectEtcd | ManagedEtcd | None]


@dataclass(frozen=True)
class NewCluster:
    """What the founder's own configuration says of the cluster to be."""

    endpoint: Endpoint | None
    version: Version | None
    details: Json
    needs_endpoint: bool = True  # for a second control plane


class FoundingPart(ABC):
    ca_secret: str  # which of the new secrets is the CA that nodes trust

    @abstractmethod
    def new_cluster(self, founder: Host, others: Sequence[Host]) -> NewCluster: ...

    @abstractmethod
    def new_secrets(self, founder: Host, now: int) -> dict[str, str]: ...

    @abstractmethod
    def admin_pair(self, secrets: Mapping[str, str], cluster: Cluster, now: int) -> tuple[str, str]:
        """An administrator's certificate and key."""


@dataclass(frozen=True)
class Requester:
    """A host whose certificate requests are ours to approve."""

    name: str
    addresses: frozenset[str]  # the names and IP addresses that the inventory gives it
    since: int


@dataclass(frozen=True)
class Approval:
    approve: Sequence[Json] = ()
    waiting: str = ""  # empty once it has every certificate
    has_appeared: bool = False
    problem: Problem | None = None
    objection: Problem | None = None  # why we do not approve what someone else still may


# For a distribution whose nodes need their certificate requests approved. Given the cluster's requests, the names of
# the Nodes that exist and the time, it says what to do about each requester.
type ApprovalPart = Callable[[Sequence[Requester], Iterable[Json], set[str], int], list[Approval]]


class UpkeepPart(ABC):
    """For a distribution whose members can be given new settings and certificates."""

    @abstractmethod
    def flags_file(self, current: str, flags: Mapping[str, list[str]]) -> str: ...

    @abstractmethod
    def registries(self, settings: Settings) -> Bootstrap: ...


@dataclass(frozen=True, kw_only=True)
class HostUpgrade:
    host: Host
    node: Node
    target: Version
    member: MemberFacts
    facts: UpgradeFacts = field(repr=False)
    has_begun: bool  # so its files are no longer those of the old release
    present: Sequence[str]  # of the part's `paths`
    airgap: tuple[str, ...]  # the names of the files in its air-gap folder


class UpgradePart(ABC):
    paths: tuple[str, ...]  # the API objects whose presence matters

    @abstractmethod
    def noted_version(self, cluster: Cluster) -> str: ...

    @abstractmethod
    def has_images(self, tags: Mapping[str, str], cluster: Cluster, target: Version) -> bool:
        """Whether a control plane's manifests are upgraded."""

    @abstractmethod
    def request(self, host: Host, name: str, facts: MemberFacts, cluster: Cluster) -> UpgradeRequest: ...

    @abstractmethod
    def cluster_problems(
        self,
        cluster: Cluster,
        target: Version,
        nodes: Sequence[Node],
        etcd: Sequence[EtcdMember],
        present: Sequence[str],
    ) -> list[Problem]: ...

    @abstractmethod
    def judge(self, own: HostUpgrade, cluster: Cluster) -> tuple[list[Problem], list[str]]:
        """Its blockers, and its notes."""

    @abstractmethod
    def unwanted_images(self, own: HostUpgrade) -> list[str]: ...

    @abstractmethod
    def staging(self, own: HostUpgrade, cluster: Cluster) -> Bootstrap: ...

    @abstractmethod
    def configuring(self, own: HostUpgrade, cluster: Cluster, command: str) -> Bootstrap: ...

    @abstractmethod
    def finishing(self, own: HostUpgrade, cluster: Cluster) -> Bootstrap:
        """The kubelet."""
