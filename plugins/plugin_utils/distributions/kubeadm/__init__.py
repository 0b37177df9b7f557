"""Clusters founded by kubeadm, Kubespray's and Cluster API's among them."""

from __future__ import annotations

from ...model import Cluster, Host
from ..base import DirectEtcd, Distribution
from . import base_config, bootstrap, checks, diagnosis, founding, node_config, observed, permissions, sharing, wiping


class Kubeadm(Distribution):
    name = "kubeadm"
    kubeconfig = "/etc/kubernetes/admin.conf"
    kubectl = (("kubectl",),)
    observed_paths = observed.PATHS
    traces = (*checks.TRACES, "/var/lib/etcd/member")
    mends_proxy = True
    own_etcd = checks.etcd_access(observed.DEFAULT_CERTIFICATES_DIR)
    ca_secret = "ca.crt"
    token_group = permissions.TOKEN_GROUP
    healthy_pod = "/api/v1/namespaces/kube-system/pods/kube-apiserver-{name}"

    cluster = staticmethod(observed.cluster)
    absorb = staticmethod(base_config.absorb)
    layout = staticmethod(checks.layout)
    required_addresses = staticmethod(bootstrap.required_addresses)
    problems = staticmethod(diagnosis.problems)
    notes = staticmethod(diagnosis.notes)
    wipe = staticmethod(wiping.wipe)
    sharing_needs = staticmethod(sharing.needs)
    share = staticmethod(sharing.share)
    blueprint = staticmethod(founding.blueprint)
    new_secrets = staticmethod(founding.new_secrets)
    admin_pair = staticmethod(founding.admin_pair)
    bootstrap = staticmethod(bootstrap.bootstrap)

    def etcd_access(self, cluster: Cluster) -> DirectEtcd | None:
        return None if observed.external_etcd(cluster) else checks.etcd_access(observed.certificates_dir(cluster))

    def needs_signature(self, cluster: Cluster, host: Host | None = None) -> bool:
        return not node_config.discovery_path(base_config.base_of(host) if host else {}, cluster)
