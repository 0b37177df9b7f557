"""Clusters founded by kubeadm, Kubespray's and Cluster API's among them."""

from ....module_utils.protocol import ApiAccess, Taint
from ...model import Cluster, Host
from .. import certificate_requests
from ..base import Distribution
from ..parts import ApprovalPart, CredentialsPart, DirectEtcd, FoundingPart, HostsPart, UpkeepPart
from . import (
    base_config,
    bootstrap,
    checks,
    diagnosis,
    founding,
    kubelet_config,
    node_config,
    observed,
    permissions,
    registries,
    sharing,
    upkeep,
    wiping,
)
from .upgrade import KubeadmUpgrade


class _Hosts(HostsPart):
    access = ApiAccess(
        kubeconfig=checks.ADMIN_KUBECONFIG,
        decrypted="",
        kubectl=[["kubectl"]],
        etcd=checks.etcd_files(observed.DEFAULT_CERTIFICATES_DIR),
    )
    traces = (*checks.TRACES, "/var/lib/etcd/member")
    layout = staticmethod(checks.layout)
    wipe = staticmethod(wiping.wipe)
    expected_files = staticmethod(upkeep.expected)

    def certificates(self, host: Host) -> dict[str, str]:
        # The kubelet's self-signed one is left out, since nothing verifies it.
        return {"/var/lib/kubelet/pki/kubelet-server-current.pem": "serving"}


class _Upkeep(UpkeepPart):
    flags_file = staticmethod(upkeep.flags_file)
    registries = staticmethod(registries.part)


class _Credentials(CredentialsPart):
    token_group = permissions.TOKEN_GROUP
    sharing_needs = staticmethod(sharing.needs)
    share = staticmethod(sharing.share)

    def needs_signature(self, cluster: Cluster, host: Host | None) -> bool:
        return not node_config.discovery_path(base_config.base_of(host) if host else {}, cluster)


class _Founding(FoundingPart):
    ca_secret = "ca.crt"
    new_cluster = staticmethod(founding.new_cluster)
    new_secrets = staticmethod(founding.new_secrets)
    admin_pair = staticmethod(founding.admin_pair)


def _etcd(cluster: Cluster) -> DirectEtcd | None:
    return (
        None if observed.external_etcd(cluster) else DirectEtcd(checks.etcd_files(observed.certificates_dir(cluster)))
    )


class Kubeadm(Distribution):
    name = "kubeadm"
    observed_paths = observed.PATHS
    fixes_proxy = True
    healthy_pod = "/api/v1/namespaces/kube-system/pods/kube-apiserver-{name}"

    hosts = _Hosts()
    credentials = _Credentials()
    founding = _Founding()
    upkeep = _Upkeep()
    upgrade = KubeadmUpgrade()
    etcd = staticmethod(_etcd)

    cluster = staticmethod(observed.cluster)
    read_settings = staticmethod(base_config.read_settings)
    required_address = staticmethod(bootstrap.required_address)
    problems = staticmethod(diagnosis.problems)
    notes = staticmethod(diagnosis.notes)
    bootstrap = staticmethod(bootstrap.bootstrap)

    def base_taints(self, host: Host) -> list[Taint]:
        return list(base_config.base_of(host).get("nodeRegistration", {}).get("taints") or ())

    def approval(self, host: Host, cluster: Cluster) -> ApprovalPart | None:
        asks = kubelet_config.value_of(host.settings, cluster, "serverTLSBootstrap", "rotate-server-certificates")
        return certificate_requests.decide_serving if asks.lower() == "true" else None
