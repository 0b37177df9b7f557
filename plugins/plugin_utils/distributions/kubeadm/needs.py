"""What a kubeadm node needs. Each need is a blocker where the host lacks it, or a step where `prepare` is set."""

from __future__ import annotations

from dataclasses import dataclass

from ....module_utils.protocol import HostFacts
from ...inputs import network
from ...model import Cluster, NodeSpec
from . import checks, kubelet_config, releases
from .base_config import base_of


@dataclass(frozen=True)
class Lack:
    seen: str
    remedy: str  # what `prepare` does about it
    blocks: bool = True  # whether a join fails without
    check: str = ""  # the preflight check by which a user may waive it
    installs: str = ""  # the program that `prepare` brings for it
    preparable: bool = True


def kubelet_setting(spec: NodeSpec, cluster: Cluster, field: str, flag: str, default: str) -> str:
    return kubelet_config.value_of(spec.settings, cluster, field, flag, default).lower()


def cgroup_driver(spec: NodeSpec, cluster: Cluster) -> str:
    return kubelet_setting(spec, cluster, "cgroupDriver", "cgroup-driver", "systemd")


def forbids_swap(spec: NodeSpec, cluster: Cluster) -> bool:
    return kubelet_setting(spec, cluster, "failSwapOn", "fail-swap-on", "true") != "false"


def families(spec: NodeSpec, cluster: Cluster) -> list[int]:
    return sorted({*cluster.families, *map(network.family, spec.ips)}) or [4]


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
        found.append(Lack(f"{seen}, and the kubelet does not start with it", "switch swap off, in /etc/fstab too"))
    kubelet = (not spec.settings.prepare and checks.installed(spec, "kubelet")) or cluster.version
    allows_v1 = kubelet_setting(spec, cluster, "failCgroupV1", "fail-cgroupv1", "true") == "false"
    if facts["cgroup_v1"] and kubelet >= releases.REFUSES_CGROUP_V1 and not allows_v1:
        seen = f"it uses cgroup v1, with which the kubelet {kubelet} does not start"
        found.append(Lack(seen, "boot it with cgroup v2", preparable=False))
    if modules := [name for name in ("overlay", "br_netfilter") if name not in facts["modules"]]:
        found.append(Lack("", f"load {' and '.join(modules)}", blocks=False))
    if facts["no_proxy"]:
        found.append(
            Lack("", "give containerd and the kubelet its proxy, less the cluster's own traffic", blocks=False)
        )
    ignored = {name.lower() for name in base_of(spec.host).get("nodeRegistration", {}).get("ignorePreflightErrors", ())}
    return [lack for lack in found if not (lack.check and ignored & {"all", lack.check.lower()})]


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
        found.append(Lack("containerd has its CRI plugin disabled", "take cri out of containerd's disabled_plugins"))
    if runtime and runtime["cgroup_driver"] != wanted:
        # Since then the kubelet takes the driver of a runtime that tells it.
        follows = runtime["tells_driver"] and cluster.version >= releases.ASKS_THE_RUNTIME_FOR_ITS_DRIVER
        if runtime["name"] == "containerd" or not follows:
            seen = f"{runtime['name']} uses the cgroup driver {runtime['cgroup_driver']}, and the kubelet {wanted}"
            # Of a declared cluster's kubelets we know only what the user has said.
            known = "kubelet" in cluster.details or kubelet_setting(spec, cluster, "cgroupDriver", "cgroup-driver", "")
            remedy = f"set {runtime['name']}'s cgroup driver to {wanted}"
            found.append(Lack(seen, remedy, bool(known) and not follows, preparable=runtime["name"] == "containerd"))
    expected = [line for line in (facts["versions"].get("images") or "").split() if "/pause:" in line]
    if expected and runtime and runtime["sandbox"] not in ("", expected[0]):
        found.append(Lack("", f"set containerd's sandbox image to {expected[0]}", blocks=False))
    return found
