"""The variables of Kubespray, k3s-ansible and rke2-ansible, in an inventory that has come from one of them."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from ...module_utils.errors import JoinError
from . import formats, network, readers

# For a new kubeadm cluster, by their names in its `networking`.
_NETWORKS = {"podSubnet": "kube_pods_subnet", "serviceSubnet": "kube_service_addresses"}
# What shapes a node there, and would be missed here.
_NOT_READ = frozenset(
    [
        "access_ip",
        "access_ip6",
        "container_manager",
        "node_name",
        "node_ip",
        "node_external_ip",
        "kube_reserved",
        "system_reserved",
        "kube_memory_reserved",
        "kube_cpu_reserved",
        "system_memory_reserved",
        "system_cpu_reserved",
        "eviction_hard",
        "eviction_hard_control_plane",
        "kube_feature_gates",
        "kube_vip_enabled",
        "kube_vip_address",
        "loadbalancer_apiserver",
        "loadbalancer_apiserver_localhost",
        "cloud_provider",
        "external_cloud_provider",
        "http_proxy",
        "https_proxy",
        "registry_mirrors",
        "crio_registries",
        "additional_sysctl",
        "extra_server_args",
        "extra_agent_args",
        "server_config_yaml",
        "agent_config_yaml",
        "registries_config_yaml",
        "extra_service_envs",
        "extra_manifests",
        "k3s_server_location",
        "airgap_dir",
        "api_endpoint",
        "rke2_config",
        "cluster_rke2_config",
        "group_rke2_config",
        "host_rke2_config",
        "rke2_registry_config_file_path",
        "registry_config_file_path",
        "rke2_kubernetes_api_server_host",
        "kubernetes_api_server_host",
    ]
)
_NOT_READ_PREFIXES = ("kubelet_", "containerd_")


def _labels(value: Any) -> dict[str, str]:
    """rke2-ansible has a list of them."""
    if isinstance(value, list):
        value = dict(each.partition("=")[::2] for each in readers.list_of(readers.text)(value, "node_labels"))
    return formats.labels(value, "node_labels")


def _addresses(theirs: Mapping[str, Any], ssh_address: str) -> list[str]:
    found: list[str] = []
    for name in ("ip", "ip6"):
        # `ip` is a common name, and may be for anything.
        with suppress(JoinError):
            found += filter(None, [network.as_ip(str(theirs.get(name)))])
    has_only_ipv6 = found and "ip" not in theirs and network.as_ip(ssh_address) and network.family(ssh_address) == 4
    return [ssh_address, *found] if has_only_ipv6 else [*{network.family(each): each for each in found}.values()]


def adopted(ours: Mapping[str, Any], theirs: Mapping[str, Any], ssh_address: str) -> dict[str, Any]:
    """Our raw variables, laid over what theirs say."""
    found = dict(ours)
    if not any(map(ours.get, ("node_ip", "node_cidr", "node_interface"))):
        found |= {"node_ip": addresses} if (addresses := _addresses(theirs, ssh_address)) else {}
    if not (ours.get("node_name") or ours.get("node_name_from")) and (name := theirs.get("kube_override_hostname")):
        found["node_name"] = formats.node_name(name, "kube_override_hostname")
    if isinstance(ours.get("labels") or {}, dict) and (labels := theirs.get("node_labels")):
        found["labels"] = _labels(labels) | (ours.get("labels") or {})
    if ours.get("taints") != [] and (taints := theirs.get("node_taints")):
        read = readers.comma_list_of(formats.taint)
        both = [*read(taints, "node_taints"), *read(ours.get("taints") or [], "kubejoin_taints")]
        found["taints"] = [*{(each["key"], each["effect"]): each for each in both}.values()]
    return found


def networks(theirs: Mapping[str, Any]) -> dict[str, str]:
    return {key: ",".join(network.cidrs(theirs[name], name)) for key, name in _NETWORKS.items() if theirs.get(name)}


def not_read(names: Collection[str]) -> set[str]:
    return {name for name in names if name in _NOT_READ or name.startswith(_NOT_READ_PREFIXES)}
