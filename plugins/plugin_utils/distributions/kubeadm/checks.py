"""What kubeadm needs of a host and a cluster."""

from __future__ import annotations

from contextlib import suppress

from ....module_utils.calls import Json
from ....module_utils.errors import JoinError, Problem
from ...inputs import formats
from ...inputs.formats import Version
from ...model import Cluster, Host, NodeSpec
from ..kubelet import base_setting, skew
from .base_config import base_of
from .observed import certificates_dir

RUNTIMES = ("/var/run/containerd/containerd.sock", "/var/run/crio/crio.sock", "/var/run/cri-dockerd.sock")
MANIFESTS = "/etc/kubernetes/manifests"
KUBELET_KUBECONFIG = "/etc/kubernetes/kubelet.conf"
BOOTSTRAP_KUBECONFIG = "/etc/kubernetes/bootstrap-kubelet.conf"
COMPONENTS = ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "etcd")
TRACES = (KUBELET_KUBECONFIG, BOOTSTRAP_KUBECONFIG, *(f"{MANIFESTS}/{name}.yaml" for name in COMPONENTS))
_KUBELET_MINORS_BEHIND = 3


def runtimes(base: Json) -> list[str]:
    chosen = base.get("nodeRegistration", {}).get("criSocket")
    return [chosen.removeprefix("unix://")] if chosen else list(RUNTIMES)


def leftovers(host: Host, base: Json) -> list[str]:
    """Files that only an earlier join can have left. A control plane may be given its CA beforehand."""
    return [*TRACES] if host.is_control_plane else [*TRACES, base["caCertPath"]]


def layout(host: Host, cluster: Cluster) -> Json:
    base = {"caCertPath": f"{certificates_dir(cluster)}/ca.crt", **base_of(host)}
    return {
        "kubelet_kubeconfig": KUBELET_KUBECONFIG,
        "kubelet_pair": ["/var/lib/kubelet/pki/kubelet-client-current.pem"] * 2,
        "ca_cert": base["caCertPath"],
        "versions": {"kubeadm": ["kubeadm", "version", "-o", "short"], "kubelet": ["kubelet", "--version"]},
        "programs": ["kubeadm", "kubelet", "bash", "curl"],
        "runtimes": runtimes(base),
        "leftovers": leftovers(host, base),
        "paths": [],
    }


def installed(spec: NodeSpec, program: str) -> Version | None:
    with suppress(JoinError):
        return formats.printed_version((spec.facts or {}).get("versions", {}).get(program))
    return None


def kubeadm_version(spec: NodeSpec, cluster: Cluster) -> Version:
    return installed(spec, "kubeadm") or spec.settings.kubeadm_version or cluster.version


def problems(spec: NodeSpec, cluster: Cluster) -> list[Problem]:
    found = _skew(kubeadm_version(spec, cluster), installed(spec, "kubelet"), cluster.version)
    if spec.host.is_control_plane and cluster.endpoint is None:
        found.append(
            Problem(
                "the cluster has no controlPlaneEndpoint, so it cannot take a second control plane",
                "put a load balancer or a DNS name before the API server, add it to the server's certificate, "
                "and set it in the ConfigMaps kubeadm-config and cluster-info",
            )
        )
    pins = base_of(spec.host).get("discovery", {}).get("bootstrapToken", {}).get("caCertHashes")
    if pins and not cluster.authority.same_as(pins):
        cause = f"caCertHashes does not pin this cluster's CA, {cluster.authority}"
        found.append(
            Problem(cause, "remove it, or point the run at the cluster it is for", base_setting(spec.settings))
        )
    if spec.facts:
        found += _equipment(spec.facts, may_install=bool(spec.settings.pre_commands), cluster=cluster)
    return found


def _skew(kubeadm: Version, kubelet: Version | None, cluster: Version) -> list[Problem]:
    found, fix = [], f"install kubeadm and kubelet {cluster}"
    if kubeadm.major != cluster.major or kubeadm.minor - cluster.minor not in (0, 1):
        found.append(Problem(f"kubeadm {kubeadm} cannot join a cluster of {cluster}", fix))
    # kubeadm, where it is a release ahead of the cluster, takes a kubelet that lags one less.
    may_lag = _KUBELET_MINORS_BEHIND - (kubeadm > cluster)
    return found + (skew("the kubelet", kubelet, cluster, may_lag) if kubelet else [])


def _equipment(facts: Json, may_install: bool, cluster: Cluster) -> list[Problem]:
    found = []
    if facts["missing_programs"] and not may_install:
        fix = f"install what is missing, with Kubernetes at {cluster.version}"
        found.append(Problem(f"not installed: {', '.join(facts['missing_programs'])}", fix))
    if not facts["runtimes"] and not may_install:
        found.append(Problem("no container runtime answers", "install and start containerd or CRI-O"))
    if len(facts["runtimes"]) > 1:
        fix = "stop all but one, or choose with nodeRegistration.criSocket in kubejoin_distribution_config"
        found.append(Problem(f"several container runtimes answer: {', '.join(facts['runtimes'])}", fix))
    return found
