"""`prepare` for kubeadm: the steps that give a host what it lacks. Each looks before it acts, so all can run again."""

import re
from dataclasses import dataclass, field

from ....module_utils.errors import refuse
from ....module_utils.layout import STAGE
from ....module_utils.protocol import Json
from ... import shell
from ...inputs.formats import Version
from ...inputs.provisioning import File
from ...inputs.variables import Settings
from ...model import Cluster, NodeSpec, ScriptStep
from .. import artifacts
from . import checks, needs, releases
from .base_config import base_of

PACKAGES, BINARIES = "https://pkgs.k8s.io/core:/stable:", "https://dl.k8s.io/release"
CNI_PLUGINS, CNI_VERSION = "https://github.com/containernetworking/plugins/releases/download", "v1.7.1"
CONTAINERD, CONTAINERD_VERSION = "https://github.com/containerd/containerd/releases/download", "v2.3.6"
# As patterns for `ID VERSION_ID` of os-release, by how each is given its programs.
SYSTEMS = {
    "apt": "debian 1[23]|ubuntu 2[246]\\.04",
    "dnf": "(rhel|rocky|almalinux|ol|centos) (9|10)(\\..*)?|amzn 2023",
    "binaries": "(flatcar|fedora-coreos) .*",
}
_FAMILIES = {
    "debian": {"apt": SYSTEMS["apt"]},
    "rhel": {"dnf": SYSTEMS["dnf"]},
    "flatcar": {"binaries": "flatcar .*"},
    "fedora-coreos": {"binaries": "fedora-coreos .*"},
}
_SUPPORTED = (
    "Debian 12 or 13, Ubuntu 22.04, 24.04 or 26.04, RHEL 9 or 10 or a rebuild, Amazon Linux 2023, Flatcar or "
    "Fedora CoreOS"
)
SUMS = "SHA256SUMS"
_KEY = f"{STAGE}/repository-key.asc"


@dataclass(frozen=True)
class Preparation:
    steps: tuple[ScriptStep, ...] = ()
    library: shell.Library = field(default_factory=shell.Library)
    files: tuple[File, ...] = ()
    uploads: tuple[str, ...] = ()


def plan(spec: NodeSpec, cluster: Cluster) -> Preparation:
    settings, facts = spec.settings, spec.facts
    if not settings.prepare:
        return Preparation()
    if not re.fullmatch(r"v\d+\.\d+\.\d+", str(cluster.version)):
        raise refuse(
            f"{cluster.version} names no release to install", "write it as v1.34.3", "kubejoin_kubernetes_version"
        )
    if facts:
        artifacts.architecture(facts)
        if not (settings.airgap_dir or any(re.fullmatch(pattern, facts["system"]) for pattern in SYSTEMS.values())):
            fix = f"use {_SUPPORTED}, set kubejoin_airgap_dir, or prepare it yourself"
            raise refuse(f"{facts['system']} is not supported", fix, "kubejoin_prepare")
    networking: Json = cluster.details.get("networking") or {}
    direct = [*(each.host for each in (*spec.addresses, cluster.endpoint) if each), spec.peer, ".svc"]
    direct += [
        f".{networking.get('dnsDomain', 'cluster.local')}",
        networking.get("serviceSubnet", ""),
        networking.get("podSubnet", ""),
    ]
    ways = {"airgap": ".*"} if settings.airgap_dir else _FAMILIES.get(settings.os_family or "", SYSTEMS)
    swap = ScriptStep("prepare: swap", "prepare_swap", "Switch it off, now and for later boots.")
    steps = (
        ScriptStep(
            "prepare: check the system",
            shell.call("prepare_system", *(word for pair in ways.items() for word in pair)),
            "Stop on any system but these.",
        ),
        ScriptStep(
            "prepare: proxy",
            shell.call("prepare_proxy", ",".join(dict.fromkeys(filter(None, direct)))),
            "If the host has one, give it to the runtime and the kubelet, but not for these addresses.",
        ),
        ScriptStep("prepare: fetch and verify", "prepare_fetch", "Get what is lacking, before anything is changed."),
        *([swap] if needs.forbids_swap(spec, cluster) else []),
        ScriptStep("prepare: install", "prepare_install", "Install it."),
        # After the packages, which may bring its modules.
        ScriptStep(
            "prepare: kernel",
            shell.call("prepare_kernel", *needs.families(spec, cluster)),
            "Load its modules, and switch forwarding on.",
        ),
        *_replacing_containerd(spec, cluster),
        ScriptStep(
            "prepare: containerd",
            shell.call("prepare_containerd", needs.cgroup_driver(spec, cluster), *checks.image_listing(cluster)),
            "Give it the cluster's cgroup driver and sandbox image.",
        ),
    )
    variables = shell.variables(
        prepare_cni=f"{settings.mirror or CNI_PLUGINS}/{CNI_VERSION}",
        prepare_programs=" ".join(checks.programs_for(cluster.version)),
        prepare_sockets=" ".join(checks.runtimes(base_of(spec.host))),
    )
    family = settings.os_family
    traits = shell.traits(**dict.fromkeys(ways, True), os_family=family, flatcar=family in (None, "flatcar"))
    names = (f"prepare_{name}.sh" for name in ("host", "programs", "swap", "release", "containerd"))
    library = sources(settings, cluster.version) | variables | traits | shell.functions(__file__, *names)
    return Preparation(steps, library, key_files(settings), _uploads(spec, cluster))


def sources(settings: Settings, release: Version) -> shell.Library:
    """Where that release's programs come from."""
    if (settings.mirror or "").startswith("http:") and not settings.repository_key:
        raise refuse(
            "over plain http, anyone on the way could swap its key", "set kubejoin_repository_key", "kubejoin_mirror"
        )
    variables = shell.variables(
        prepare_version=str(release)[1:],
        prepare_packages=f"{settings.mirror or PACKAGES}/v{release.major}.{release.minor}",
        prepare_binaries=f"{settings.mirror or BINARIES}/{release}/bin/linux",
        prepare_key=_KEY,
    )
    return variables | artifacts.library()


def key_files(settings: Settings) -> tuple[File, ...]:
    return (File(_KEY, settings.repository_key.encode(), 0o600),) if settings.repository_key else ()


def _replacing_containerd(spec: NodeSpec, cluster: Cluster) -> list[ScriptStep]:
    """Where no runtime answers yet, only the script can see which release the host has, or is given."""
    settings, facts = spec.settings, spec.facts
    if facts and facts["runtimes"]:
        wanted = any(lack.installs == "containerd 2" for lack in needs.lacks(spec, cluster, facts))
    else:
        can_be_had = not settings.airgap_dir or needs.containerd_archive(spec)[0] > 1
        wanted = can_be_had and cluster.version >= releases.NEEDS_CONTAINERD_2
    release = [] if settings.airgap_dir else [f"{settings.mirror or CONTAINERD}/{CONTAINERD_VERSION}"]
    code = shell.call("prepare_replace_containerd", *release)
    return [ScriptStep("prepare: containerd 2", code, "Replace a containerd 1, which is too old.")] if wanted else []


def _uploads(spec: NodeSpec, cluster: Cluster) -> tuple[str, ...]:
    """Only what this host lacks, and the images, which cannot be told from here."""
    if not (spec.settings.airgap_dir and spec.facts):
        return ()
    lacking = {lack.installs for lack in needs.lacks(spec, cluster, spec.facts)}

    def named(prefix: str, suffix: str = "") -> list[str]:
        return [name for name in spec.airgap if name.startswith(prefix) and name.endswith(suffix)]

    wanted = named("", ".tar")
    if "kubeadm" in lacking:
        wanted += [
            "kubeadm",
            "kubelet",
            "kubectl",
            *(named("cni-plugins")[-1:] or ["cni-plugins-linux-<arch>-<version>.tgz"]),
        ]
    if "crictl" in lacking:
        wanted.append("crictl")
    if lacking & {"containerd", "containerd 2"}:
        wanted.append(needs.containerd_archive(spec)[1] or "containerd-<version>-linux-<arch>.tar.gz")
    if "containerd" in lacking:
        wanted.append("runc")
    return artifacts.from_airgap(spec, [SUMS, *wanted]) if wanted else ()
