"""Every request and answer between the controller and a host, and the table of calls that carry them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Generic, TypedDict, TypeVar, Union

# A Kubernetes object, or another program's document: its shape is not ours to declare.
Json = dict[str, Any]
Server = tuple[str, int]
Taint = dict[str, str]


class Nothing(TypedDict):
    pass


class ProblemData(TypedDict):
    cause: str
    fix: str
    setting: str
    host: str


# ---- The cluster's parts


class EtcdFiles(TypedDict):
    """With these, a control plane reaches its own etcd member."""

    ca: str
    pair: list[str]


class ApiAccess(TypedDict):
    """How to reach the API from where a call runs."""

    kubeconfig: str
    decrypted: str  # the content of a vaulted kubeconfig
    kubectl: list[list[str]]  # the commands that may be its kubectl. {rke2_data} stands for that folder
    etcd: EtcdFiles | None


class NodeAddress(TypedDict):
    type: str
    address: str


class NodeSummary(TypedDict):
    name: str
    uid: str
    labels: dict[str, str]
    taints: list[Taint]
    addresses: list[NodeAddress]
    ready: bool
    not_ready_because: str
    version: str
    system_uuid: str
    machine_id: str
    flags: dict[str, list[str]]
    finished: bool
    has_steps_left: bool  # of its first-boot script
    leaving: bool
    has_left_etcd: bool
    runtime: str
    boot_id: str
    is_cordoned: bool
    cordoned_for: str  # what a roll of ours has cordoned it for
    record: str  # of the settings that are ours
    labels_at_start: list[str]  # the keys that RKE2 or k3s sets again whenever it starts
    manager: str  # another tool, which has made it


class EtcdMember(TypedDict):
    id: str  # text, since it does not fit a float
    name: str  # empty until it has started
    addresses: list[str]
    url: str
    learner: bool
    healthy: bool
    leads: bool
    version: str


class DrainCosts(TypedDict):
    pods: dict[str, list[str]]  # by kind of cost
    budgets: list[str]  # those over the Node's pods that allow no eviction now


class LocalVolume(TypedDict):
    name: str
    path: str
    nodes: list[str]  # the values of its affinity; empty where it has none


# ---- Probing a host


class Layout(TypedDict):
    """Where a distribution keeps things on a host, and what it needs there."""

    service: str  # the unit that runs the kubelet
    kubelet_kubeconfig: str
    kubelet_pair: list[str]
    kubelet_settings: list[str]  # patterns of the files that hold the kubelet's flags
    ca_cert: str
    versions: dict[str, list[str]]  # commands, by what they tell
    programs: list[str]
    runtimes: list[str]
    leftovers: list[str]
    paths: list[str]
    folders: list[str]


class Wipe(TypedDict):
    """What makes a node a plain host again, once its etcd member is gone. The paths are shell patterns."""

    stop: str  # shell that keeps the kubelet from making new keys
    reset: str  # the distribution's own part, as shell
    keys: list[str]  # deleted afterwards if they are still there, and then looked for again
    folders: list[str]  # that are emptied, so that no mount may be inside them
    own_mounts: list[str]  # the mounts that `reset` knows how to handle
    admin_kubeconfigs: list[str]  # exact copies in users' homes go too
    programs: list[str]
    kept: list[str]  # secret, but the user's to delete
    searched: list[str]  # folders in which the keys that are left are the user's too
    of_control_plane: list[str]  # any of these shows that the machine is one, whatever the inventory says


class VirtualAddressQuery(TypedDict):
    address: str
    must_be_free: bool


class VirtualAddress(TypedDict):
    interface: str  # on whose network it is; empty for none
    is_answered: bool  # by another machine
    has_keepalived: bool


class ProbeRequest(TypedDict):
    layout: Layout
    ca_cert: str
    servers: list[Server]  # that the host may register through
    api_servers: list[Server]
    peers: list[str]
    name: str
    token: str  # a supplied one, to test
    virtual_address: VirtualAddressQuery | None
    wipe: Wipe | None  # for a host that is to leave the cluster


class NodeAnswer(TypedDict):
    status: int  # 0 where no API server answered
    node: NodeSummary | None


class KubeletIdentity(NodeAnswer):
    name: str  # in its certificate; empty where it has none
    ca_cert: str


class Fingerprint(TypedDict):
    """What must be the same at a wipe as it was for the plan."""

    hostname: str
    machine_id: str
    node_name: str
    last_step: int  # when a join of ours last took a step here


class LeavingFacts(TypedDict):
    fingerprint: Fingerprint
    keys: list[str]  # that a wipe would delete
    obstacles: list[ProblemData]  # to a wipe
    other_names: list[str]  # of Nodes that the host has been
    joined_as: str
    is_control_plane: bool
    cluster: str  # the CA pin that our own records name
    wiped_node: str  # the UID of the Node that it was when a wipe began


class HostAddress(TypedDict):
    interface: str
    address: str


class Handshake(TypedDict):
    fault: str  # empty where the server answers and proves that name
    source: str  # the host's own address on the way there
    targets: list[str]
    is_own: bool
    clock_ahead: int


class Runtime(TypedDict):
    name: str
    cgroup_driver: str
    tells_driver: bool
    cri_disabled: bool
    sandbox: str
    version: str
    cni_folders: list[str]  # where it looks for network plugins


class SystemFacts(TypedDict, total=False):
    system: str
    machine: str
    ports: list[int]
    swap_now: bool
    swap_at_boot: list[str]  # what will switch it on
    kubelet_unit: str  # systemd's load state
    cpus: int
    memory: int  # MiB
    forwarding: list[str]
    modules: list[str]
    cgroup_v1: bool
    selinux: bool
    firewall: str
    no_proxy: list[str]  # for each environment that has a proxy, its exceptions


class _JoiningFacts(SystemFacts, total=False):
    """A member that stays is not asked for these."""

    route_source: str
    runtimes: list[str]
    runtime: Runtime | None
    leftovers: list[str]
    paths: list[str]
    folders: dict[str, list[str]]
    missing_programs: list[str]
    reach: list[Handshake]  # one for each of the request's `servers`
    versions: dict[str, str | None]
    token_check: NodeAnswer
    virtual_address: VirtualAddress
    recorded_cluster: str  # the CA pin of the last cluster that we joined it to
    is_refused: bool  # its service's last words are that the cluster refuses it
    leaving: LeavingFacts


class HostFacts(_JoiningFacts):
    hostname: str
    identity: KubeletIdentity
    claim: str
    addresses: list[HostAddress]
    product_uuid: str
    machine_id: str


class DialRequest(TypedDict):
    servers: list[Server]
    listen: list[Server]  # each until it is dialled, and for half a minute at most


class DialAnswer(TypedDict):
    faults: list[str]  # for each server; empty where it accepts


class PullRequest(TypedDict):
    socket: str
    image: str


class PullAnswer(TypedDict):
    is_there: bool


# ---- Changing a host. A job goes on by itself, and the controller asks after it.


class JobRequest(TypedDict):
    job: str
    wait: float  # how long this call waits for it


class JobState(TypedDict):
    is_done: bool
    step: str  # and what that is waiting for
    notes: list[str]


class StagedFile(TypedDict):
    path: str
    content: str  # base64
    mode: int


class ReadyCheck(TypedDict):
    layout: Layout
    ca_cert: str
    api_servers: list[Server]
    seconds: int


class ScriptJob(TypedDict):
    files: list[StagedFile]  # the script among them
    seconds: int


class ScriptRequest(JobRequest):
    script: ScriptJob


class JoinJob(ScriptJob):
    cluster: str  # its CA's pin
    leftovers: list[str]  # any of these shows that a join has begun
    has_boot_commands: bool
    keys: list[str]  # where the script puts secrets that never expire
    ready_check: ReadyCheck | None  # where the controller cannot watch the Node


class JoinRequest(JobRequest):
    join: JoinJob
    uploads: list[str]  # the controller's paths, which become the host's on the way


class WipeJob(TypedDict):
    layout: Layout
    wipe: Wipe
    machine: Fingerprint
    cluster: str
    node_uid: str
    ca_cert: str
    seconds: int


class WipeRequest(JobRequest):
    wipe: WipeJob


class FenceRequest(TypedDict):
    script: str


# ---- Reading the cluster


class ObserveRequest(TypedDict):
    accesses: list[ApiAccess]  # the first whose kubeconfig exists is used
    paths: list[str]
    traces: list[str]
    names: list[str]
    host_ids: list[str]
    all_nodes: bool


class Observation(TypedDict):
    """Everything a plan needs that is no secret."""

    access: int  # which of the request's
    version: str
    objects: dict[str, Json | None]
    control_planes: list[NodeSummary]
    etcd_names: list[str] | None  # the names and addresses of the members, where they could be read
    has_ready_node: bool
    components: dict[str, list[str]]  # by static pod of a control plane: the versions that run
    nodes: list[NodeSummary]  # those asked for, and those that run etcd alone
    tokens: list[Json]  # the metadata of our Secrets


class ObserveAnswer(TypedDict):
    observation: Observation | None  # None on a host that is no control plane
    traces: list[str]


class TrustedCa(TypedDict):
    ca_cert: str


class LeavingQuery(TypedDict):
    clues: list[str]  # names and addresses: every Node that is like one is fetched
    known: list[str]  # Nodes that are known to be concerned
    api_port: int
    has_control_plane: bool


class InspectRequest(TypedDict, total=False):
    paths: list[str]
    names: list[str]
    host_ids: list[str]
    label: str  # of more Nodes
    files: list[str]
    tokens: bool
    etcd: EtcdFiles | None
    resolve: list[str]
    leaving: LeavingQuery | None
    static_pods: list[str]  # on these Nodes
    kubeconfig: bool


class StaticPod(TypedDict):
    name: str
    holds_endpoint: bool


class Inspection(TypedDict):
    """A closer look, for the hosts that turned out to join or leave. It holds secrets."""

    etcd: list[EtcdMember] | None
    resolved: dict[str, list[str]]
    nodes: list[NodeSummary]
    objects: dict[str, Json | None]
    files: dict[str, str]
    tokens: dict[str, dict[str, str]]  # by Secret name
    drain_costs: dict[str, DrainCosts]
    local_volumes: list[LocalVolume]
    api_servers: dict[str, bool]  # by Node: whether it works
    static_pods: dict[str, list[StaticPod]]  # by Node: those that are no part of Kubernetes
    kubeconfig: str  # the one in use, with its files inside, as JSON


class NodeNames(TypedDict):
    names: list[str]


class CertificateRequests(TypedDict):
    requests: list[Json]
    registered: list[str]


# ---- Changing the cluster


class Write(TypedDict):
    """An object to create or update. One with an `owner` is only ever created, and goes when that object does."""

    collection: str
    body: Json
    owner: str


class WriteRequest(TypedDict):
    writes: list[Write]
    signed: list[str]  # the ids of the tokens whose signature in cluster-info to wait for


class ApproveRequest(TypedDict):
    requests: list[Json]


class DeleteRequest(TypedDict):
    uids: dict[str, str]  # by API path; empty for whichever object is there


class Deleted(TypedDict):
    paths: list[str]


class WantedNode(TypedDict):
    name: str  # empty where only its label will tell
    host_id: str
    control_plane: bool
    labels: dict[str, str]
    revoke: list[str]  # API paths, deleted as soon as the Node exists
    healthy_pod: str
    is_tested: bool  # whether it must run pods and be reachable, too
    awaited: bool
    hold: str  # why it is not finished yet, whatever its Node says
    record: str  # of its settings, for a Node that is new
    boot_id: str  # that it must report; empty for any
    version: str


class FinishRequest(TypedDict):
    nodes: list[WantedNode]
    require_ready: bool
    seconds: float


class NodeProgress(TypedDict):
    name: str  # empty until it has registered
    waiting: str  # empty once it is finished
    trouble: ProblemData | None  # what is wrong, where waiting seldom helps
    may_pass: bool  # the trouble's cause may have gone, and the kubelet's next try will tell
    note: str
    has_pods_starting: bool  # and nothing else was left to wait for
    used: bool  # its credentials have served, and are revoked
    changed: bool


class FinishAnswer(TypedDict):
    nodes: list[NodeProgress]


class LeaseHolder(TypedDict):
    holder: str


class NodeReference(TypedDict):
    name: str
    uid: str


class LeavingNode(NodeReference):
    may_be_ready: bool


class LeavingCheck(LeaseHolder):
    nodes: list[LeavingNode]
    api_port: int  # where another API server must serve; 0 if none is lost
    all_leaving: list[str]


class LeavingProblems(TypedDict):
    by_node: dict[str, list[ProblemData]]
    of_api_servers: list[ProblemData]


class CordonRequest(LeaseHolder):
    node: NodeReference


class Changed(TypedDict):
    changed: bool


class DrainRequest(LeaseHolder):
    node: NodeReference
    allowed: list[str]
    taints: list[Taint]  # with any, only the pods that do not tolerate them go
    seconds: float
    pods: list[str] | None  # the UIDs of those that the last call left; None at the first


class DrainState(TypedDict):
    pods: list[str]
    waiting: str  # empty once the Node is drained


class MemberRemoval(TypedDict):
    etcd: EtcdFiles
    member_id: str


class ManagedMemberRemoval(TypedDict):
    node: NodeReference
    label: str  # of the Nodes that have a member
    request: str  # the annotation that asks
    confirmation: str


# ---- The calls

Request = TypeVar("Request")
Answer = TypeVar("Answer")


@dataclass(frozen=True)
class HostCall(Generic[Request, Answer]):
    name: str
    waits_for: str  # shown while it is slow; empty where its caller shows the progress
    table: str
    seconds: float = 120  # its deadline, unless the caller gives another
    is_secret: bool = False  # whether its answer is


@dataclass(frozen=True)
class ClusterCall(Generic[Request, Answer]):
    """Runs with the API at hand: on a control plane, or on the controller."""

    name: str
    waits_for: str = "the API server has not answered yet"
    table: str = "cluster_calls"
    seconds: float = 180
    is_secret: bool = False
    is_repeatable: bool = False  # whether it may be sent again after an outage, with no fresh check


Call = Union[HostCall[Request, Answer], ClusterCall[Request, Answer]]

PROBE = HostCall[ProbeRequest, HostFacts]("probe", "the host is being connected to and checked", "probe_calls")
DIAL = HostCall[DialRequest, DialAnswer]("dial", "etcd's ports are being tested", "apply_calls")
PULL_IMAGE = HostCall[PullRequest, PullAnswer]("pull_image", "the sandbox image is being pulled", "apply_calls")
JOIN = HostCall[JoinRequest, JobState]("join", "the join's files are being sent, and started", "apply_calls")
RUN_SCRIPT = HostCall[ScriptRequest, JobState]("run_script", "a script is being sent, and started", "apply_calls")
WIPE = HostCall[WipeRequest, JobState]("wipe", "the wipe is being started", "apply_calls")
COLLECT = HostCall[JobRequest, JobState]("collect", "the work there has not been seen to end", "apply_calls")
FENCE = HostCall[FenceRequest, Nothing]("fence", "its server is being stopped", "apply_calls")
OBSERVE = HostCall[ObserveRequest, ObserveAnswer]("observe", "the cluster is being read there", "cluster_calls", 180)
TRUSTED_CA = HostCall[ObserveRequest, TrustedCa]("trusted_ca", "its CA is being read", "cluster_calls")

INSPECT = ClusterCall[InspectRequest, Inspection]("inspect", is_secret=True)
CERTIFICATE_REQUESTS = ClusterCall[NodeNames, CertificateRequests]("certificate_requests", is_repeatable=True)
WRITE = ClusterCall[WriteRequest, Nothing]("write", seconds=600, is_repeatable=True)
APPROVE = ClusterCall[ApproveRequest, Nothing]("approve", is_repeatable=True)
DELETE = ClusterCall[DeleteRequest, Deleted]("delete", seconds=600)
REVOKE = ClusterCall[DeleteRequest, Deleted]("delete", seconds=600, is_repeatable=True)
FINISH = ClusterCall[FinishRequest, FinishAnswer](
    "finish", "Nodes are being tested from there", seconds=600, is_repeatable=True
)
TAKE_LEASE = ClusterCall[LeaseHolder, LeaseHolder]("take_lease")
RELEASE_LEASE = ClusterCall[LeaseHolder, Nothing]("release_lease", seconds=30)
CHECK_LEAVING = ClusterCall[LeavingCheck, LeavingProblems]("check_leaving")
CORDON = ClusterCall[CordonRequest, Changed]("cordon")
UNCORDON = ClusterCall[CordonRequest, Changed]("uncordon")
DRAIN = ClusterCall[DrainRequest, DrainState]("drain", "pods are being evicted")
REMOVE_MEMBER = ClusterCall[MemberRemoval, Nothing]("remove_member", "etcd is removing the member")
HAVE_MEMBER_REMOVED = ClusterCall[ManagedMemberRemoval, Nothing]("have_member_removed", "etcd is removing the member")
