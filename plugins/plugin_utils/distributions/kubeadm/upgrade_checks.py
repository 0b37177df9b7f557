"""What a release of kubeadm, the kubelet or etcd needs of a cluster and its hosts before an upgrade."""

import re
from collections import Counter
from collections.abc import Sequence

from ....module_utils import kubelet_flags
from ....module_utils.errors import Problem
from ....module_utils.layout import RUNTIME_FOLDERS
from ....module_utils.protocol import EtcdMember
from ...inputs import formats
from ...inputs.formats import Version
from ...model import Cluster, Node
from ..parts import HostUpgrade
from . import checks, hand_edits, kubelet_config, observed, releases
from .base_config import base_of

COREDNS = "/api/v1/namespaces/kube-system/configmaps/coredns"
KUBE_PROXY = "/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy"
KUBE_PROXY_CONFIG = "/api/v1/namespaces/kube-system/configmaps/kube-proxy"
_MIB = 1 << 20
_PROGRAMS, _IMAGES = 500 * _MIB, {True: 1024 * _MIB, False: 300 * _MIB}
_EDIT_CONFIG = "`kubectl -n kube-system edit configmap kubeadm-config`"


def pinned_etcd(cluster: Cluster) -> str:
    return str(((cluster.details.get("etcd") or {}).get("local") or {}).get("imageTag") or "")


def of_cluster(
    cluster: Cluster, target: Version, nodes: Sequence[Node], etcd: Sequence[EtcdMember], present: Sequence[str]
) -> list[Problem]:
    if managers := sorted({node.manager for node in nodes if node.manager}):
        return [Problem(f"{managers[0]} manages this cluster's nodes", f"upgrade it with {managers[0]}")]
    if observed.external_etcd(cluster):
        fix = "upgrade the cluster with the tool that runs its etcd, such as Kubespray's upgrade-cluster.yml"
        return [Problem("its etcd is not kubeadm's, so it can be neither saved nor upgraded from here", fix)]
    if cluster.version < releases.REHEARSES:
        return [Problem(f"{cluster.version} is too old", f"take it to {releases.REHEARSES} by kubeadm's own steps")]
    gates = [
        n for n in cluster.details.get("featureGates") or () if target >= releases.WITHOUT_GATE.get(n, Version(99, 0))
    ]
    problems = [Problem(f"kubeadm {target} drops the feature gate {n}", f"remove it: {_EDIT_CONFIG}") for n in gates]
    problems += [
        Problem(f"{section}.extraArgs has {name}, which {target} drops", f"remove it: {_EDIT_CONFIG}")
        for section, pattern, first in releases.WITHOUT_COMPONENT_FLAG
        for name, _ in observed.extra_args(cluster, section)
        if target >= first and re.fullmatch(pattern, name) and not (section == "etcd.local" and pinned_etcd(cluster))
    ]
    if target < releases.SKIPS_ADDONS and KUBE_PROXY_CONFIG in present and KUBE_PROXY not in present:
        problems.append(Problem("kubeadm would bring kube-proxy back", "delete its ConfigMap kube-system/kube-proxy"))
    return problems + _of_etcd(cluster, target, etcd)


def _of_etcd(cluster: Cluster, target: Version, etcd: Sequence[EtcdMember]) -> list[Problem]:
    if not etcd:
        return []
    pinned = pinned_etcd(cluster)
    next_minor = formats.version(pinned, "etcd.local.imageTag").minor if pinned else releases.etcd_minor(target)
    for member in (each for each in etcd if each["version"]):
        found = formats.version(member["version"], "etcd's version")
        needed = releases.ETCD_STEPS.get(next_minor, (0, 0, 0))
        if found.minor < next_minor and found.numbers < needed:
            first = ".".join(map(str, needed))
            fix = f"set etcd.local.imageTag to {first}-0 or a later patch with {_EDIT_CONFIG}, and run with "
            fix += f"kubejoin_upgrade={cluster.version}. Then take that tag out again"
            return [Problem(f"etcd {member['version']} cannot safely go to 3.{next_minor}", fix)]
    return []


def of_host(own: HostUpgrade, cluster: Cluster) -> tuple[list[Problem], list[str]]:
    facts, target = own.facts, own.target
    if facts["is_kubespray"]:
        return [Problem("Kubespray manages its programs", "upgrade it with Kubespray's upgrade-cluster.yml")], []
    problems = [*_of_programs(own), *_of_kubelet(own, cluster), *_of_disks(own)]
    if not facts["socket"]:
        problems.append(Problem("no container runtime answers", "start it"))
    if target >= releases.NEEDS_CONTAINERD_2 and facts["runtime"].startswith("1."):
        problems.append(Problem(f"{target} needs containerd 2, and it has {facts['runtime']}", "upgrade that first"))
    problems += [
        Problem(f"the kubelet may run {path} in place of the manifest that it copies", "move it out of that folder")
        for path in facts["twins"]
    ]
    if own.has_begun:
        return problems, []
    # Once the first control plane is done, the cluster's configuration may be too new for this host's kubeadm.
    if facts["rehearsal_fault"] and cluster.details.get("kubernetesVersion") != str(target):
        cause = f"kubeadm cannot generate its files, so edits by hand cannot be found: {facts['rehearsal_fault']}"
        problems.append(Problem(cause, "correct the ConfigMap or the patch that it names"))
    kubeadm = facts["programs"]["kubeadm"]["version"] if "kubeadm" in facts["programs"] else ""
    edits, notes = hand_edits.judge(facts, kubeadm.split(".")[:2] == own.node.version.split(".")[:2])
    return problems + edits, notes


def _of_programs(own: HostUpgrade) -> list[Problem]:
    programs, problems = own.facts["programs"], []
    for name in ("kubeadm", "kubelet"):
        if name not in programs:
            problems.append(Problem(f"{name} is not installed", "install the version that it runs"))
        elif not (programs[name]["packager"] or programs[name]["is_writable"]):
            cause = f"its {name}, {programs[name]['path']}, comes with its system image, or from another tool"
            problems.append(Problem(cause, "upgrade it with that, or re-image the host"))
        elif programs[name]["packager"] and own.host.settings.airgap_dir:
            fix = "give this host kubejoin_mirror in its place"
            problems.append(Problem(f"its {name} is a package, and stays one", fix, "kubejoin_airgap_dir"))
        elif not programs[name]["packager"] and (own.host.settings.mirror or "").startswith("http:"):
            cause = (
                f"its {name} is a plain file, and over plain http anyone on the way could swap that and its checksum"
            )
            problems.append(Problem(cause, "use https, a file:// URL or kubejoin_airgap_dir", "kubejoin_mirror"))
    return problems[:1]


def _of_kubelet(own: HostUpgrade, cluster: Cluster) -> list[Problem]:
    settings, target = own.host.settings, own.target
    running = kubelet_flags.flags(own.member["kubelet_words"] or [])
    written = kubelet_flags.flags(kubelet_flags.words_in(own.member["flags_file"]))
    # kubeadm takes the one that it has added out of its own file.
    names = {
        *settings.kubelet_args,
        *(n for n in running if n != releases.STRIPPED_FLAG or running[n] != written.get(n)),
    }
    problems = [
        Problem(f"the kubelet of {target} does not start with --{name}", "remove it there, and from the inventory")
        for name, first in releases.WITHOUT_KUBELET_FLAG.items()
        if name in names and target >= first
    ]
    is_allowed = kubelet_config.value_of(settings, cluster, "failCgroupV1", "fail-cgroupv1").lower() == "false"
    is_allowed &= checks.is_waived("SystemVerification", base_of(own.host))
    if own.facts["cgroup_v1"] and target >= releases.REFUSES_CGROUP_V1 and not is_allowed:
        fix = "boot it with cgroup v2; or set failCgroupV1: false, and ignore the preflight check SystemVerification"
        problems.append(Problem(f"it has cgroup v1, which {target} refuses", fix))
    return problems


def _of_disks(own: HostUpgrade) -> list[Problem]:
    disks, is_control_plane = own.facts["disks"], bool(own.member["control_plane"])
    is_staged, etcd = own.facts["staged"] == str(own.target), own.facts["etcd_size"] * is_control_plane
    runtime = next((folder for folder in RUNTIME_FOLDERS if folder in disks), "/var/lib")
    # kubeadm copies etcd's data, and we take a snapshot.
    needs = [
        ("/etc/kubernetes", etcd),
        ("/var/lib", etcd),
        *[("/var/lib", _PROGRAMS), (runtime, _IMAGES[is_control_plane])] * (not is_staged),
    ]
    by_device: Counter[int] = Counter()
    for folder, size in needs:
        by_device[disks[folder]["device"]] += size
    short = {
        disk["device"]: (path, disk["free"]) for path, disk in disks.items() if disk["free"] < by_device[disk["device"]]
    }
    return [
        Problem(f"{path} has {free // _MIB} MiB free, and the upgrade needs {by_device[device] // _MIB}", "make room")
        for device, (path, free) in short.items()
    ]
