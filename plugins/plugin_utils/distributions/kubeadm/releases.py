"""What differs between releases of kubeadm and the kubelet. Each constant names the first release of its kind."""

from ...inputs.formats import Version

READS_V1BETA3 = Version(1, 22)
REVOCABLE_ADMINS = Version(1, 29)
ASKS_THE_RUNTIME_FOR_ITS_DRIVER = Version(1, 31)
REHEARSES = Version(1, 29)  # the oldest from which an upgrade is made
SKIPS_ADDONS = Version(1, 32)  # in an upgrade, by their phases
READS_V1BETA4 = Version(1, 31)
ANNOTATES_IN_A_PHASE_OF_ITS_OWN = Version(1, 33)
REFUSES_CGROUP_V1 = Version(1, 35)
WITHOUT_FLEX_VOLUMES = Version(1, 36)
WITHOUT_KUBELET_FLAG = {
    "network-plugin": Version(1, 24),
    "container-runtime": Version(1, 27),
    "pod-infra-container-image": Version(1, 35),
}
STRIPPED_FLAG = "pod-infra-container-image"  # kubeadm has added it, and an upgrade takes it out
WITHOUT_GATE = {
    "UpgradeAddonsBeforeControlPlane": Version(1, 31),
    "EtcdLearnerMode": Version(1, 33),
    "WaitForAllControlPlaneComponents": Version(1, 35),
    "ControlPlaneKubeletLocalMode": Version(1, 36),
    "PublicKeysECDSA": Version(1, 37),
    "NodeLocalCRISocket": Version(1, 37),
}
WITHOUT_COMPONENT_FLAG = (
    ("apiServer", "cloud-(provider|config)", Version(1, 33)),
    ("etcd.local", "enable-v2", Version(1, 34)),
    ("etcd.local", "experimental-.*", Version(1, 37)),
)
# For each minor release of etcd 3, the oldest that may go to it. Before 3.5.26, removed members can come back.
ETCD_STEPS = {6: (3, 5, 26), 7: (3, 6, 11)}
# The second is not in 1.34. A later release that lacks it only warns.
WITH_PATCH_TARGET = {"corednsdeployment": Version(1, 31), "kubeproxydaemonset": Version(1, 35)}
NEEDS_CONTAINERD_2 = Version(1, 36)  # by containerd's support matrix
REFUSES_CONTAINERD_1 = Version(1, 38)  # as planned: the kubelet is to insist that the runtime tell its cgroup driver
# That matrix: for each release of Kubernetes, the first patch release of each minor release of containerd 1.
_CONTAINERD_1 = {
    Version(1, 30): {6: 28, 7: 13},
    Version(1, 31): {6: 34, 7: 20},
    Version(1, 32): {6: 36, 7: 24},
    Version(1, 33): {6: 36, 7: 24},
    Version(1, 34): {6: 39, 7: 28},
    Version(1, 35): {7: 28},
}
WITHOUT_PROGRAM = {
    "crictl": Version(1, 31),
    "conntrack": Version(1, 32),
    "iptables": Version(1, 32),
    "ip": Version(1, 32),
}


def outgrows_containerd(kubelet: Version, containerd: str) -> bool:
    """Whether that is a containerd 1 which the matrix leaves out."""
    if not containerd.startswith("1.") or kubelet < min(_CONTAINERD_1):
        return False
    _, minor, patch = map(int, containerd.split("."))
    first = _CONTAINERD_1.get(kubelet, {}).get(minor)
    return first is None or patch < first


def etcd_phases(kubeadm: Version) -> list[str]:
    """Those that may add a member. A feature gate chooses where there are two, and an unknown name is an error."""
    return [
        *(["control-plane-join/etcd"] if kubeadm < Version(1, 35) else []),
        *(["etcd-join"] if kubeadm >= Version(1, 31) else []),
    ]


def etcd_minor(kubeadm: Version) -> int:
    return 7 if kubeadm >= Version(1, 37) else 6 if kubeadm >= Version(1, 34) else 5
