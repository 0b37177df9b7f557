"""What a kubeadm node needs. Each need is a blocker where the host lacks it, or a step where `prepare` is set."""

import re
from dataclasses import dataclass

from ....module_utils.protocol import HostFacts
from ...inputs import network
from ...inputs.formats import Version
from ...model import Cluster, NodeSpec
from . import checks, kubelet_config, releases
from .base_config import base_of

_CNI_FOLDER = "/opt/cni/bin"
_CNI_FOLDERS_OF_PACKAGES = ("/usr/lib/cni", "/usr/libexec/cni")


@dataclass(frozen=True)
class Lack:
    seen: str
    remedy: str  # what `prepare` does about it
    blocks: bool = True  # whether a join fails without
    check: str = ""  # the preflight check by which a user may waive it
    installs: str = ""  # the program that `prepare` brings for it
    preparable: bool = True
    noted: bool = False  # whether the plan warns of it, where it neither blocks nor is prepared


def kubelet_setting(spec: NodeSpec, cluster: Cluster, field: str, flag: str, default: str) -> str:
    return kubelet_config.value_of(spec.settings, cluster, field, flag, default).lower()


def cgroup_driver(spec: NodeSpec, cluster: Cluster) -> str:
    return kubelet_setting(spec, cluster, "cgroupDriver", "cgroup-driver", "systemd")


def forbids_swap(spec: NodeSpec, cluster: Cluster) -> bool:
    return kubelet_setting(spec, cluster, "failSwapOn", "fail-swap-on", "true") != "false"


def families(spec: NodeSpec, cluster: Cluster) -> list[int]:
    return sorted({*cluster.families, *map(network.family, spec.ips)}) or [4]


def containerd_archive(spec: NodeSpec) -> tuple[int, str]:
    """The air-gap folder's newest, after its major release. (0, "") where it has none."""
    names = [name for name in spec.airgap if name.startswith("containerd") and name.endswith(".tar.gz")]
    numbers, name = max((([*map(int, re.findall(r"\d+", name)), 0], name) for name in names), default=([0], ""))
    return numbers[0], name


def lacks(spec: NodeSpec, cluster: Cluster, facts: HostFacts) -> list[Lack]:
    found = [*_programs(spec, cluster, facts), *_runtime(spec, cluster, facts)]
    for family in families(spec, cluster):
        if str(family) not in facts["forwarding"]:
            path = "ipv4-ip_forward" if family == 4 else "ipv6-conf-default-forwarding"
            found.append(
                Lack(
                    f"IPv{family} forwarding is off", "switch forwarding on", check=f"FileContent--proc-sys-net-{path}"
                )
            )
    if forbids_swap(spec, cluster) and (facts["swap_now"] or facts["swap_at_boot"]):
        seen = "swap is on" if facts["swap_now"] else "swap will be on after the next boot"
        sources = ", ".join(facts["swap_at_boot"]) or "/etc/fstab"
        found.append(Lack(f"{seen}, and the kubelet does not start with it", f"switch swap off, in {sources} too"))
    if facts["cgroup_v1"]:
        found += _cgroup_v2(spec, cluster)
    if modules := [name for name in ("overlay", "br_netfilter") if name not in facts["modules"]]:
        found.append(Lack("", f"load {' and '.join(modules)}", blocks=False))
    if facts["no_proxy"]:
        found.append(
            Lack("", "give containerd and the kubelet its proxy, less the cluster's own traffic", blocks=False)
        )
    base = base_of(spec.host)
    return [lack for lack in found if not (lack.check and checks.is_waived(lack.check, base))]


def _kubelet(spec: NodeSpec, cluster: Cluster) -> Version:
    return (not spec.settings.prepare and checks.installed(spec, "kubelet")) or cluster.version


def _cgroup_v2(spec: NodeSpec, cluster: Cluster) -> list[Lack]:
    kubelet, remedy = _kubelet(spec, cluster), "boot it with cgroup v2"
    if kubelet < releases.REFUSES_CGROUP_V1:
        return []
    if kubelet_setting(spec, cluster, "failCgroupV1", "fail-cgroupv1", "true") != "false":
        return [Lack(f"it uses cgroup v1, with which the kubelet {kubelet} does not start", remedy, preparable=False)]
    remedy += ", or add SystemVerification to nodeRegistration.ignorePreflightErrors in kubejoin_distribution_config"
    seen = "kubeadm refuses cgroup v1, even though the kubelet allows it"
    return [Lack(seen, remedy, check="SystemVerification", preparable=False)]


def _programs(spec: NodeSpec, cluster: Cluster, facts: HostFacts) -> list[Lack]:
    missing, own = facts["missing_programs"], ("kubeadm", "kubelet", "kubectl")
    needed = checks.programs_for(checks.kubeadm_version(spec, cluster))
    found = [
        Lack(f"{name} is not installed", f"install {name}", check=f"FileExisting-{name}", installs=name)
        for name in missing
        if name in needed and name not in own
    ]
    absent = [name for name in own[:2] if name in missing]
    if (
        absent
        or "kubectl" in missing
        or any(str(checks.installed(spec, name)) != str(cluster.version) for name in own[:2])
    ):
        found.append(
            Lack(
                f"not installed: {', '.join(absent)}",
                f"install kubeadm, kubelet and kubectl {cluster.version}",
                bool(absent),
                installs="kubeadm",
            )
        )
    return found


def _runtime(spec: NodeSpec, cluster: Cluster, facts: HostFacts) -> list[Lack]:
    runtime, wanted, found = facts["runtime"], cgroup_driver(spec, cluster), []
    if not facts["runtimes"]:
        found.append(
            Lack("no container runtime answers", "install, configure and start containerd", installs="containerd")
        )
    if runtime and runtime["cri_disabled"]:
        remedy = "take cri out of containerd's disabled_plugins, and restart it"
        found.append(Lack("containerd has its CRI plugin disabled, or could not load it", remedy))
    elif runtime and runtime["cgroup_driver"] != wanted:
        # Since then the kubelet takes the driver of a runtime that tells it.
        follows = runtime["tells_driver"] and cluster.version >= releases.ASKS_THE_RUNTIME_FOR_ITS_DRIVER
        if runtime["name"] == "containerd" or not follows:
            seen = f"{runtime['name']} uses the cgroup driver {runtime['cgroup_driver']}, and the kubelet {wanted}"
            # Of a declared cluster's kubelets we know only what the user has said.
            known = "kubelet" in cluster.details or kubelet_setting(spec, cluster, "cgroupDriver", "cgroup-driver", "")
            remedy = f"set {runtime['name']}'s cgroup driver to {wanted}, and restart it"
            found.append(Lack(seen, remedy, bool(known) and not follows, preparable=runtime["name"] == "containerd"))
    expected = [line for line in (facts["versions"].get("images") or "").split() if "/pause:" in line]
    if expected and runtime and runtime["sandbox"] not in ("", expected[0]):
        found.append(Lack("", f"set containerd's sandbox image to {expected[0]}", blocks=False))
    folders = runtime["cni_folders"] if runtime else []
    if len(folders) == 1 and folders[0].rstrip("/") in _CNI_FOLDERS_OF_PACKAGES:
        seen = f"containerd looks for network plugins in {folders[0]}, and most are installed in {_CNI_FOLDER}"
        remedy = f"set containerd's CNI folder to {_CNI_FOLDER}, unless only {folders[0]} has plugins"
        found.append(Lack(seen, remedy, blocks=False, noted=True))
    return found + _supported_containerd(spec, cluster, facts)


def _supported_containerd(spec: NodeSpec, cluster: Cluster, facts: HostFacts) -> list[Lack]:
    runtime, kubelet, (offered, _) = facts["runtime"], _kubelet(spec, cluster), containerd_archive(spec)
    if runtime and runtime["name"] == "containerd" and releases.outgrows_containerd(kubelet, runtime["version"]):
        name = f"containerd {runtime['version']}"
    elif not facts["runtimes"] and offered == 1 and kubelet >= releases.NEEDS_CONTAINERD_2:
        name = "the air-gap folder's containerd 1"
    else:
        return []
    blocks = kubelet >= releases.REFUSES_CONTAINERD_1
    # Before that, a package with its system's security updates is worth more than a place in the matrix.
    replaces = offered > 1 if spec.settings.airgap_dir else kubelet >= releases.NEEDS_CONTAINERD_2
    if blocks:
        seen = f"the kubelet {kubelet} does not start with {name}"
    else:
        seen = f"{name} is outside containerd's support matrix for Kubernetes {kubelet.major}.{kubelet.minor}"
    remedy = "put containerd 2 in kubejoin_airgap_dir" if spec.airgap and not replaces else "install containerd 2"
    return [Lack(seen, remedy, blocks, installs="containerd 2" if replaces else "", preparable=replaces, noted=True)]
