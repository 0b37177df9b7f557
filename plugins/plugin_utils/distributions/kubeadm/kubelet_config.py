"""The KubeletConfiguration that a node gets: the cluster's, with the user's patches and flags."""

from ...inputs.variables import Settings
from ...model import Cluster


def value_of(settings: Settings, cluster: Cluster, field: str, flag: str, default: str = "") -> str:
    """As this node's kubelet will have it."""
    patches = [each["patch"] for each in settings.kubeadm_patches if each["target"] == "kubeletconfiguration"]
    values = [cluster.details.get("kubelet", {}).get(field, default)]
    for patch in patches:
        if isinstance(patch, list):
            operations = patch
        else:
            operations = [{"path": f"/{key}", "value": value} for key, value in patch.items()]
        values += [
            each.get("value") for each in operations if isinstance(each, dict) and each.get("path") == f"/{field}"
        ]
    value = [*values, *settings.kubelet_args.get(flag, ())][-1]
    return "" if value is None else str(value)
