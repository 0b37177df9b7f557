"""What a wipe takes from a kubeadm host."""

from glob import escape

from ....module_utils.layout import SNAPSHOTS
from ....module_utils.protocol import Wipe
from ... import shell
from ...model import Cluster, Host
from .base_config import base_of
from .checks import MANIFESTS
from .observed import certificates_dir, etcd_data_dir, external_etcd, extra_args

_ADMINS = ("/etc/kubernetes/admin.conf", "/etc/kubernetes/super-admin.conf")
_KUBECONFIGS = ("kubelet", "bootstrap-kubelet", "controller-manager", "scheduler")
# An upgrade leaves a whole copy of etcd's data here.
_BACKUPS = "/etc/kubernetes/tmp/kubeadm-*"


def wipe(host: Host, cluster: Cluster, is_control_plane: bool) -> Wipe:
    socket = base_of(host).get("nodeRegistration", {}).get("criSocket")
    options = [
        # The member is gone by now, and kubeadm's own attempt to remove one fails silently.
        "--skip-phases=remove-etcd-member",
        # With one, it would ask the host's own API server, which has lost its etcd, and wait for minutes.
        "--kubeconfig=/nonexistent",
        f"--cert-dir={certificates_dir(cluster)}",
        *([f"--cri-socket={socket}"] if socket else []),
    ]
    pki, external = escape(certificates_dir(cluster)), external_etcd(cluster)
    kubeconfigs = (*_ADMINS, *(f"/etc/kubernetes/{name}.conf" for name in _KUBECONFIGS))
    # On a worker, or beside an external etcd, that folder is not the cluster's.
    own_etcd = [escape(etcd_data_dir(cluster))] if is_control_plane and not external else []
    data = [f"{folder}/member" for folder in own_etcd]
    client_key = [escape(external["keyFile"])] if is_control_plane and external and external.get("keyFile") else []
    encryption = dict(extra_args(cluster, "apiServer")).get("encryption-provider-config")
    return Wipe(
        stop="! systemctl cat kubelet >/dev/null 2>&1 || systemctl stop kubelet",
        reset=shell.call("kubeadm", "reset", "--force", *options),
        keys=[*kubeconfigs, f"{pki}/*.key", f"{pki}/etcd/*.key", _BACKUPS, *data, *client_key],
        folders=[pki, MANIFESTS, _BACKUPS, *data],
        own_mounts=[],
        admin_kubeconfigs=list(_ADMINS),
        programs=["kubeadm"],
        kept=[
            *([escape(encryption)] if encryption else []),
            *(f"{folder}/*.db" for folder in own_etcd),
            f"{SNAPSHOTS}/*",
        ],
        searched=["/etc/kubernetes"],
        of_control_plane=[f"{MANIFESTS}/kube-apiserver.yaml", f"{MANIFESTS}/etcd.yaml"],
    )
