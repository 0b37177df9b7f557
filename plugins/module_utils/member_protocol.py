"""The requests, answers and calls that are about members: for the status, for updates and for upgrades."""

from __future__ import annotations

from typing import TypedDict

from .protocol import (
    Changed,
    ClusterCall,
    DrainCosts,
    EtcdFiles,
    EtcdMember,
    HostCall,
    HostFacts,
    JobRequest,
    JobState,
    Layout,
    LeaseHolder,
    NodeReference,
    Nothing,
    ProblemData,
    ScriptJob,
    Taint,
)

# ---- Looking at a host


class Certificate(TypedDict):
    path: str
    pem: str
    user: str  # the component that is out of order once it has expired, "kubelet", "authority", "serving" or empty


class ControlPlaneFacts(TypedDict):
    """Of a kubeadm control plane. None of it needs the API."""

    ca_cert: str
    server: str
    endpoint: str  # its own API server's
    certificates: list[Certificate]
    can_sign: bool
    renewed_at: float  # when we last renewed its certificates; 0 for never
    images: dict[str, str]  # the tags in its manifests, by component
    set_aside: list[str]  # the components whose manifest is only among kubeadm's backups
    has_upgrade_mark: bool
    is_listening: bool  # its API server
    boot_id: str
    time: float
    busy_with: str  # what a job of an earlier run is at; empty for none


class ControlPlaneAnswer(TypedDict):
    facts: ControlPlaneFacts | None


class ExpectedFiles(TypedDict):
    setting: str
    pattern: str  # of the files that may be ours
    part: str  # a regular expression for what is ours in them
    digests: dict[str, str]  # by path


class MemberRequest(TypedDict):
    layout: Layout
    expected: list[ExpectedFiles]
    certificates: dict[str, str]  # paths beside the kubelet's own, each with its user
    etcd: EtcdFiles | None


class MemberFacts(HostFacts):
    boot_id: str
    time: float
    busy_with: str
    kubelet_words: list[str] | None  # the command line of a kubelet that runs as a service
    flags_file: str  # kubeadm's, for the kubelet
    differing: list[str]  # the settings whose files are not as expected
    certificates: list[Certificate]
    control_plane: ControlPlaneFacts | None
    etcd: list[EtcdMember] | None
    upgrade: str  # the version and the last step of an unfinished upgrade


class Rehearsal(TypedDict):
    """What kubeadm makes a host's files from."""

    configuration: str
    folder: str  # of patches on the host, if there is one
    patches: dict[str, str]  # by file name: those that will take their place


class Program(TypedDict):
    path: str
    version: str
    packager: str  # apt or dnf; empty for a plain file
    is_writable: bool


class Disk(TypedDict):
    device: int
    free: int


class UpgradeFacts(TypedDict):
    programs: dict[str, Program]
    disks: dict[str, Disk]  # by folder
    etcd_size: int
    cgroup_v1: bool
    runtime: str  # containerd's version
    socket: str
    has_patches: bool
    is_kubespray: bool
    staged: str  # the version whose programs and images are there
    files: dict[str, str]  # the manifests and the kubelet's, by name
    twins: list[str]  # other files among the manifests that hold one of the same pods
    generated: list[
        dict[str, str]
    ]  # the same as kubeadm would write them, with the host's patches, and with any new ones
    rehearsal_fault: str


class UpgradeRequest(TypedDict):
    rehearsal: Rehearsal
    sockets: list[str]
    etcd_folder: str


# ---- Changing a host. Each request names the boot that the plan saw, which no other machine has.


class Boot(TypedDict):
    boot_id: str


class RebootAnswer(Boot):
    refusal: str


class Reconfiguration(Boot):
    layout: Layout
    ca_cert: str
    flags_file: str | None  # None leaves the kubelet as it is
    planned_flags_file: str
    script: ScriptJob | None  # for the runtime
    seconds: int


class ReconfigureRequest(JobRequest):
    work: Reconfiguration


class Renewal(Boot):
    restart: list[str]  # components
    is_offline: bool
    has_expired_kubelet: bool
    sockets: list[str]
    seconds: int


class RenewRequest(JobRequest):
    work: Renewal


class KubeletRenewal(Boot):
    token: str
    layout: Layout
    seconds: int


class KubeletRenewRequest(JobRequest):
    work: KubeletRenewal


class RestoreRequest(JobRequest):
    seconds: int


class Staging(TypedDict):
    version: str
    script: ScriptJob  # which lists the release's images
    unwanted_images: list[str]  # by their last name
    socket: str


class StageRequest(JobRequest):
    work: Staging
    uploads: list[str]


class SnapshotRequest(JobRequest):
    etcd: EtcdFiles
    path: str


class MemberOfEtcd(TypedDict):
    etcd: EtcdFiles
    member_id: str


class Health(TypedDict):
    is_healthy: bool


# ---- The cluster


class SurveyRequest(TypedDict):
    api_port: int  # 0 where the API servers need not be asked
    versions: bool
    drains: dict[str, list[Taint]]  # by Node: the taints that its pods must bear; none for a whole drain
    paths: list[str]


class Survey(TypedDict):
    api_servers: dict[str, bool]  # by Node: whether it works
    versions: dict[str, str]  # by Node: its API server's; empty where that does not answer
    drain_costs: dict[str, DrainCosts]
    present: list[str]  # of the paths
    reboots: dict[str, str]  # by Node: the note of an unfinished roll


class NodeChange(TypedDict):
    node: NodeReference
    labels: dict[str, str | None]
    add_taints: list[Taint]
    remove_taints: list[str]  # as key:Effect
    record: str


class NodeChanges(TypedDict):
    changes: list[NodeChange]


class NodeProblems(TypedDict):
    by_node: dict[str, list[ProblemData]]


class PauseRequest(LeaseHolder):
    node: NodeReference
    reason: str


class RebootNotes(TypedDict):
    notes: dict[str, str | None]  # by Node; None deletes one


LOOK_AT_MEMBER = HostCall[MemberRequest, MemberFacts]("look", "the host is being connected to and read", "member_calls")
LOOK_AT_CONTROL_PLANE = HostCall[Nothing, ControlPlaneAnswer](
    "look_at_control_plane", "the host is being connected to and read", "member_calls"
)
LOOK_FOR_UPGRADE = HostCall[UpgradeRequest, UpgradeFacts](
    "look_for_upgrade", "kubeadm is rehearsing there", "update_calls", is_secret=True
)
REBOOT = HostCall[Boot, RebootAnswer]("reboot", "", "update_calls", 25)
RECONFIGURE = HostCall[ReconfigureRequest, JobState]("reconfigure", "its settings are being sent", "update_calls")
RENEW = HostCall[RenewRequest, JobState]("renew", "the renewal is being started", "update_calls")
RENEW_KUBELET = HostCall[KubeletRenewRequest, JobState]("renew_kubelet", "the renewal is being started", "update_calls")
RESTORE_MANIFESTS = HostCall[RestoreRequest, JobState]("restore", "its manifests are being put back", "update_calls")
STAGE_UPGRADE = HostCall[StageRequest, JobState]("stage", "the new release is being sent", "update_calls")
SNAPSHOT = HostCall[SnapshotRequest, JobState]("snapshot", "the snapshot is being started", "update_calls")
STEP_ASIDE = HostCall[MemberOfEtcd, Nothing]("step_aside", "etcd is being checked", "update_calls")
MEMBER_HEALTH = HostCall[MemberOfEtcd, Health]("member_health", "", "update_calls", 40)

SURVEY = ClusterCall[SurveyRequest, Survey]("survey", seconds=600)
API_SERVERS = ClusterCall[SurveyRequest, Survey]("survey", "", seconds=40)
CHANGE_NODES = ClusterCall[NodeChanges, NodeProblems]("change_nodes", seconds=600, is_repeatable=True)
PAUSE = ClusterCall[PauseRequest, Changed]("pause")
RESUME = ClusterCall[NodeReference, Changed]("resume", is_repeatable=True)
NOTE_REBOOTS = ClusterCall[RebootNotes, Nothing]("note_reboots", is_repeatable=True)
