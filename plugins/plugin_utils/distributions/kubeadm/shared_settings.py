"""Settings that every node gets from the cluster's ConfigMaps, and that may fit only the first one."""

import json
import re

from ....module_utils.errors import Problem
from ... import shell
from ...inputs import network
from ...model import Cluster, Host, NodeSpec, ScriptStep
from . import kubelet_config, registries
from .base_config import base_of
from .observed import extra_args

_KUBELET_FILES = {
    "resolvConf": "resolv-conf",
    "tlsCertFile": "tls-cert-file",
    "tlsPrivateKeyFile": "tls-private-key-file",
}
_KUBELET_ADDRESSES = {"address": "address", "healthzBindAddress": "healthz-bind-address"}
# By patch target: its section in the ClusterConfiguration, and its flags that hold a node's own address.
_OWN_ADDRESS_FLAGS = {
    "kube-apiserver": ("apiServer", ("advertise-address", "bind-address")),
    "kube-controller-manager": ("controllerManager", ("bind-address",)),
    "kube-scheduler": ("scheduler", ("bind-address",)),
    "etcd": (
        "etcd.local",
        (
            "advertise-client-urls",
            "initial-advertise-peer-urls",
            "listen-client-urls",
            "listen-peer-urls",
            "listen-metrics-urls",
        ),
    ),
}


def kubelet_files(host: Host, cluster: Cluster) -> dict[str, str]:
    """By key: the files without which the kubelet, or its pods, do not start."""
    if "patches" in base_of(host):
        return {}
    found = {key: kubelet_config.value_of(host.settings, cluster, key, flag) for key, flag in _KUBELET_FILES.items()}
    paths = {key: path for key, path in found.items() if path.startswith("/") and "{{" not in path}
    return {key: path for key, path in paths.items() if path != "/etc/resolv.conf"}


def check_steps(spec: NodeSpec, cluster: Cluster) -> list[ScriptStep]:
    """For a host that the plan could not see, or whose commands were to make the file."""
    checks = [
        f"{shell.call('test', '-e', path)} || {shell.call('kubejoin_fail', _missing_file(key, path))}"
        for key, path in kubelet_files(spec.host, cluster).items()
    ]
    return (
        [ScriptStep("check the kubelet's files", "; ".join(checks), "The cluster's settings name them.")]
        if checks
        else []
    )


def _missing_file(key: str, path: str) -> Problem:
    fix = f"provide the file, or give this host another with {_KUBELET_FILES[key]} in kubejoin_kubelet_args"
    return Problem(f"the kubelet's {key} is {path}, which this host lacks", fix)


def problems(spec: NodeSpec, cluster: Cluster) -> list[Problem]:
    settings, facts, found = spec.settings, spec.facts, []
    if facts and not settings.has_own_setup:
        present = {*facts["paths"], *(file.path for file in settings.files)}
        found += [_missing_file(*each) for each in kubelet_files(spec.host, cluster).items() if each[1] not in present]
        lacking = (path for path in registries.tls_files(settings) if path not in present)
        found += [Problem(f"this host lacks {p}", "add it to kubejoin_files", "kubejoin_registries") for p in lacking]
    # The user's own folder of patches may correct anything, and we cannot read it.
    if "patches" in base_of(spec.host):
        return found
    for key, flag in _KUBELET_ADDRESSES.items():
        if whose := _foreign(kubelet_config.value_of(settings, cluster, key, flag), spec, cluster):
            fix = f"remove it from the ConfigMap kubelet-config, or set {flag} in kubejoin_kubelet_args"
            found.append(Problem(f"the kubelet's {key} is {whose}", fix))
    shared_id = cluster.details.get("kubelet", {}).get("providerID")
    own_id = kubelet_config.value_of(settings, cluster, "providerID", "provider-id")
    if own_id and own_id == shared_id and not spec.host.founds:
        fix = "remove it from the ConfigMap kubelet-config, or set provider-id in kubejoin_kubelet_args"
        found.append(Problem(f"the kubelet's providerID would be {shared_id}, as on every other node", fix))
    return found + (_of_components(spec, cluster) if spec.host.is_control_plane else [])


def _of_components(spec: NodeSpec, cluster: Cluster) -> list[Problem]:
    found = []
    for target, (section, flags) in _OWN_ADDRESS_FLAGS.items():
        patched = json.dumps([each["patch"] for each in spec.settings.kubeadm_patches if each["target"] == target])
        for flag, value in extra_args(cluster, section):
            if flag in flags and f"--{flag}" not in patched and (whose := _foreign(value, spec, cluster)):
                fix = "remove it from the ConfigMap kubeadm-config, or correct it with kubejoin_kubeadm_patches"
                found.append(Problem(f"{section}.extraArgs gives every control plane the {flag} {whose}", fix))
    return found


def _foreign(value: str, spec: NodeSpec, cluster: Cluster) -> str:
    """The first address in the value that is known not to be this host's, and whose it is."""
    facts, owners = spec.facts, {ip: each.name for each in cluster.machines for _, ip in each.addresses}
    own = {*spec.ips, *(entry["address"] for entry in (facts["addresses"] if facts else ()))}
    for word in value.split(","):
        ip = network.as_ip(re.sub(r"^\w+://\[?|\]?:\d+/?$", "", word) if "://" in word else word)
        if not ip or ip in own or not network.is_reachable_ip(ip):
            continue
        if owners.get(ip, spec.name) != spec.name:
            return f"{ip}, which is {owners[ip]}'s"
        # An API server may advertise its load balancer. A founder's own documents are for itself.
        is_endpoint = facts and any(ip in reach["targets"] for reach in facts["reach"])
        if facts and facts["addresses"] and not (is_endpoint or spec.host.founds or spec.settings.pre_commands):
            return f"{ip}, which this host does not have"
    return ""
