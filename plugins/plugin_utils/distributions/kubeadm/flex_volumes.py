"""kubeadm mounts a folder under /usr into the controller manager, which cannot start where that is read-only."""

from ....module_utils.protocol import Json
from ... import shell
from ...inputs.formats import Version
from ...model import Cluster, NodeSpec, ScriptStep
from . import checks, releases
from .base_config import base_of
from .observed import extra_args

_FLAG = "flex-volume-plugin-dir"
_BELOW_PREFIX = "libexec/kubernetes/kubelet-plugins/volume/exec"


def moved(config: Json, version: Version | None) -> Json:
    """A new cluster's configuration, for systems with a read-only /usr."""
    manager = config.get("controllerManager", {})
    arguments = manager.get("extraArgs", [])
    if (version and version >= releases.WITHOUT_FLEX_VOLUMES) or any(each["name"] == _FLAG for each in arguments):
        return config
    added = {"name": _FLAG, "value": f"/opt/{_BELOW_PREFIX}"}
    return {**config, "controllerManager": {**manager, "extraArgs": [*arguments, added]}}


def check(spec: NodeSpec, cluster: Cluster) -> list[ScriptStep]:
    targets = {patch["target"] for patch in spec.settings.kubeadm_patches}
    may_be_patched = "patches" in base_of(spec.host) or "kube-controller-manager" in targets
    is_mounted = spec.host.is_control_plane and checks.kubeadm_version(spec, cluster) < releases.WITHOUT_FLEX_VOLUMES
    # The configuration of a declared cluster is not known.
    if may_be_patched or not is_mounted or not (cluster.live or cluster.founder):
        return []
    folder = dict(extra_args(cluster, "controllerManager")).get(_FLAG, f"/usr/{_BELOW_PREFIX}")
    failure = f"the controller manager needs {folder}: set its {_FLAG}, for the cluster, to a folder under /opt"
    return [
        ScriptStep(
            "check the plugin folder",
            f"{shell.call('mkdir', '-p', folder)} || {shell.call('kubejoin_fail', failure)}",
            "The controller manager mounts this folder.",
        )
    ]
