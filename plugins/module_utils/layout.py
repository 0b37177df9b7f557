"""Our own files on a node, and the others that several parts name."""

KUBELET_ROOT = "/var/lib/kubelet"
RUNTIME_FOLDERS = ("/var/lib/containerd", "/var/lib/containers")
HOME = "/var/lib/kubejoin"
# What one join needs, secrets included. Removed when the join succeeds.
STAGE = f"{HOME}/stage"
SCRIPT = f"{STAGE}/join.sh"
# Its last line says what the script is waiting for.
WAITING = f"{STAGE}/waiting"
ARTIFACTS = f"{STAGE}/artifacts"
BOOT_SCRIPT = f"{HOME}/boot.sh"
BOOT_UNIT = "kubejoin-boot.service"
RECORD = f"{HOME}/record.json"
# There from just before the distribution first changes the host until the join succeeds: the proof that
# what lies half done here is ours. It is in the kubelet's folder so that any reset of the host voids it.
CLAIM = f"{KUBELET_ROOT}/kubejoin-claim"
# Written as a wipe begins, so that one which is cut short can be finished. The next join removes it.
WIPE_RECORD = f"{HOME}/wipe.json"
LOCK = f"{HOME}/lock"
# The outcome of each join or wipe, for the run that started it to collect.
JOBS = "/run/kubejoin-jobs"
LOG = f"{HOME}/join.log"
# Where Cluster API's tooling looks.
SENTINEL = "/run/cluster-api/bootstrap-success.complete"
# Of a kubeadm control plane. Each needs the one before it.
COMPONENTS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
KUBEADM_FLAGS = f"{KUBELET_ROOT}/kubeadm-flags.env"
CONTAINERD_CONFIG = "/etc/containerd/config.toml"
REGISTRY_FILES = "/etc/containerd/certs.d/*/hosts.toml"
USERS_KUBECONFIGS = ("/root/.kube/config", "/home/*/.kube/config")
# The next release's programs, and the list of its images.
STAGED = f"{HOME}/upgrade"
BEFORE_UPGRADE = f"{HOME}/before-upgrade"  # the files that kubeadm has replaced
SNAPSHOTS = f"{HOME}/snapshots"
# These two are in the kubelet's folder for the same reason as the claim.
UPGRADE_MARK = f"{KUBELET_ROOT}/kubejoin-upgrade"
RENEWED = f"{KUBELET_ROOT}/kubejoin-renewed"
