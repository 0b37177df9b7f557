"""The scripts of a kubeadm upgrade: staging a release, `kubeadm upgrade`, and the new kubelet."""

import json
import re
from collections.abc import Mapping

from ....module_utils import kubelet_flags
from ....module_utils.layout import BEFORE_UPGRADE, COMPONENTS, STAGE, STAGED, UPGRADE_MARK
from ....module_utils.member_protocol import MemberFacts, UpgradeRequest
from ....module_utils.protocol import Json
from ... import shell
from ...inputs import network
from ...inputs.formats import Version
from ...inputs.provisioning import File
from ...model import Bootstrap, Cluster, Host, ScriptStep
from .. import artifacts
from ..parts import HostUpgrade, UpgradePart
from . import checks, hand_edits, node_config, observed, preparation, releases, upgrade_checks
from .base_config import base_of
from .upgrade_checks import COREDNS, KUBE_PROXY, KUBE_PROXY_CONFIG

_CONFIGURATION = f"{STAGE}/cluster.yaml"
_ADDONS = {"coredns": COREDNS, "kube-proxy": KUBE_PROXY}


def _configuration(cluster: Cluster, version: object) -> Json:
    own = {key: value for key, value in cluster.details.items() if key not in observed.OUR_DETAILS}
    return {**own, "kubernetesVersion": str(version)}


def _library(own: HostUpgrade) -> shell.Library:
    # Another tool's kubectl is left alone.
    programs = {
        name: each
        for name, each in own.facts["programs"].items()
        if (not own.host.settings.airgap_dir if each["packager"] else each["is_writable"])
    }
    packager = next((each["packager"] for each in programs.values() if each["packager"]), "")
    files = {name: each["path"] for name, each in programs.items() if not each["packager"]}
    variables = shell.variables(
        kubeadm_staged=STAGED,
        kubeadm_before=BEFORE_UPGRADE,
        kubeadm_mark=UPGRADE_MARK,
        kubeadm_packages=[name for name in programs if name not in files],
        kubeadm_files=list(files),
        kubeadm_paths=list(files.values()),
        prepare_way=packager,
    )
    traits = shell.traits(**{packager: True}, airgap=own.host.settings.airgap_dir)
    names = ("prepare_host.sh", "prepare_programs.sh", "upgrade.sh")
    return preparation.sources(own.host.settings, own.target) | variables | traits | shell.functions(__file__, *names)


def _gates(own: HostUpgrade, cluster: Cluster) -> str:
    """All components know the same gates, so the kubelet can judge them all."""
    sections = ("apiServer", "controllerManager", "scheduler") if own.member["control_plane"] else ()
    texts = [
        value for each in sections for name, value in observed.extra_args(cluster, each) if name == "feature-gates"
    ]
    texts += [
        f"{name}={str(on).lower()}" for name, on in (cluster.details["kubelet"].get("featureGates") or {}).items()
    ]
    return re.sub(r"\bkube:", "", ",".join(texts))


class KubeadmUpgrade(UpgradePart):
    paths = (COREDNS, KUBE_PROXY, KUBE_PROXY_CONFIG)
    cluster_problems = staticmethod(upgrade_checks.of_cluster)
    judge = staticmethod(upgrade_checks.of_host)

    def noted_version(self, cluster: Cluster) -> str:
        return str(cluster.details.get("kubernetesVersion"))

    def has_images(self, tags: Mapping[str, str], cluster: Cluster, target: Version) -> bool:
        has_etcd = upgrade_checks.pinned_etcd(cluster) in ("", tags.get("etcd"))
        return has_etcd and all(tags.get(name) == str(target) for name in COMPONENTS if name != "etcd")

    def request(self, host: Host, name: str, facts: MemberFacts, cluster: Cluster) -> UpgradeRequest:
        control_plane = facts["control_plane"]
        version = control_plane["images"].get("kube-apiserver") if control_plane else None
        configuration = _configuration(cluster, version or cluster.version)
        # A worker's kubelet file depends on neither, but kubeadm wants an address, and no CA without its key.
        configuration |= {} if control_plane else {"certificatesDir": "/nonexistent"}
        local = network.endpoint((control_plane and control_plane["endpoint"]) or "192.0.2.1:6443", "its manifest")
        init = {
            "apiVersion": configuration.get("apiVersion"),
            "kind": "InitConfiguration",
            "nodeRegistration": {"name": name, "criSocket": "unix://@SOCKET@"},
            "localAPIEndpoint": {"advertiseAddress": local.host, "bindPort": local.port},
            "patches": {"directory": "@PATCHES@"},
        }
        found = [init, configuration, *[cluster.details["kubelet"]] * bool(cluster.details["kubelet"])]
        return UpgradeRequest(
            rehearsal={
                "configuration": "\n---\n".join(map(json.dumps, found)),
                "folder": node_config.patches_folder(host),
                "patches": node_config.patch_files(host.settings),
            },
            sockets=checks.runtimes(base_of(host)),
            etcd_folder=observed.etcd_data_dir(cluster),
        )

    def unwanted_images(self, own: HostUpgrade) -> list[str]:
        absent = [name for name, path in _ADDONS.items() if path not in own.present]
        return absent + ([] if own.member["control_plane"] else list(COMPONENTS))

    def staging(self, own: HostUpgrade, cluster: Cluster) -> Bootstrap:
        settings, library = own.host.settings, _library(own)
        words = [w for w in own.member["kubelet_words"] or () if not w.startswith(f"--{releases.STRIPPED_FLAG}=")]
        gates = ",".join(filter(None, [*kubelet_flags.flags(words).get("feature-gates", ()), _gates(own, cluster)]))
        steps = (
            ScriptStep("fetch and verify", "kubeadm_stage", "Get the programs in the way that this host has them."),
            ScriptStep(
                "try the new kubelet",
                shell.call("kubeadm_try_kubelet", *words, *[f"--feature-gates={gates}"] * bool(gates)),
                "It must know every flag and feature gate.",
            ),
            ScriptStep("list the images", shell.call("kubeadm_list_images", _CONFIGURATION), "They are pulled next."),
        )
        configuration = File(_CONFIGURATION, json.dumps(_configuration(cluster, own.target)).encode(), 0o600)
        programs = [
            name for name, each in own.facts["programs"].items() if each["is_writable"] and not each["packager"]
        ]
        wanted = [preparation.SUMS, *programs, *(name for name in own.airgap if name.endswith(".tar"))]
        uploads = artifacts.from_folder(settings.airgap_dir, own.airgap, wanted) if settings.airgap_dir else ()
        return Bootstrap((configuration, *preparation.key_files(settings)), library, steps, uploads=uploads)

    def configuring(self, own: HostUpgrade, cluster: Cluster, command: str) -> Bootstrap:
        host, staging = own.host, artifacts.Staging()
        folder, patches = node_config.patches_folder(host), node_config.patch_files(host.settings)
        staging.commands += [shell.call("rm", "-rf", node_config.PATCHES)] * bool(patches)
        for name, text in patches.items():
            staging.place(text, f"{folder}/{name}", 0o600)
        absent = [name for name, path in _ADDONS.items() if path not in own.present]
        ignored = [*base_of(host).get("nodeRegistration", {}).get("ignorePreflightErrors", ())]
        if absent and not checks.is_waived("all", base_of(host)):
            ignored += ["CoreDNSUnsupportedPlugins", "CoreDNSMigration"] if "coredns" in absent else []
            # It would pull the absent add-on's image too. The others are staged.
            ignored += ["ImagePull"] if own.target < releases.SKIPS_ADDONS else []
        options = {
            "patches": folder * bool(patches or own.facts["has_patches"]),
            "ignore-preflight-errors": ",".join(ignored),
            "skip-phases": ",".join(f"addon/{name}" for name in absent if own.target >= releases.SKIPS_ADDONS),
        }
        words = [
            command,
            *[own.target, "--yes"] * (command == "apply"),
            *(f"--{k}={v}" for k, v in options.items() if v),
        ]
        kept = (
            shell.call("export", f"{name}={value}") for name, value in hand_edits.proxy_variables(own.facts).items()
        )
        steps = (
            ScriptStep("install kubeadm", "kubeadm_install kubeadm", "From what is staged."),
            *[ScriptStep("place the patches", artifacts.lines(staging.commands), "kubeadm needs them again.")]
            * bool(patches),
            ScriptStep("keep the proxy", "; ".join(["kubeadm_unset_proxy", *kept]), "As in the manifests."),
            ScriptStep(f"kubeadm upgrade {command}", shell.call("kubeadm_upgrade", *words), "It can be run again."),
        )
        return Bootstrap(tuple(staging.files), _library(own), steps)

    def finishing(self, own: HostUpgrade, cluster: Cluster) -> Bootstrap:
        steps = (
            ScriptStep("install the kubelet", "kubeadm_install kubeadm kubelet kubectl", "From what is staged."),
            ScriptStep("restart the kubelet", "kubeadm_restart_kubelet", "It must stay up."),
        )
        return Bootstrap(library=_library(own), steps=steps)
