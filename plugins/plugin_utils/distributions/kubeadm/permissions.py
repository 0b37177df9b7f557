"""The RBAC objects that kubeadm makes when it founds or upgrades a cluster, and that a join counts on."""

from ....module_utils.protocol import Json, Write

_RBAC = "rbac.authorization.k8s.io"
_CLUSTER, _SYSTEM = f"/apis/{_RBAC}/v1", f"/apis/{_RBAC}/v1/namespaces/kube-system"
_READER, _KUBELET_CLIENT = "kubeadm:kubeadm-certs", "kubeadm:apiserver-kubelet-client"
TOKEN_GROUP = "system:bootstrappers:kubeadm:default-node-token"
ANONYMOUS_DISCOVERY = f"{_CLUSTER}/namespaces/kube-public/rolebindings/kubeadm:bootstrap-signer-clusterinfo"
KUBELET_ACCESS = f"{_CLUSTER}/clusterrolebindings/{_KUBELET_CLIENT}"


def _write(scope: str, kind: str, name: str, fields: Json) -> Write:
    body = {"apiVersion": f"{_RBAC}/v1", "kind": kind, "metadata": {"name": name}, **fields}
    return Write(collection=f"{scope}/{kind.lower()}s", body=body, owner="")


def _binding(role_kind: str, role: str, subject_kind: str, subject: str) -> Json:
    return {
        "roleRef": {"apiGroup": _RBAC, "kind": role_kind, "name": role},
        "subjects": [{"apiGroup": _RBAC, "kind": subject_kind, "name": subject}],
    }


def to_read_the_upload() -> list[Write]:
    rule = {"apiGroups": [""], "resources": ["secrets"], "resourceNames": ["kubeadm-certs"], "verbs": ["get"]}
    return [
        _write(_SYSTEM, "Role", _READER, {"rules": [rule]}),
        _write(_SYSTEM, "RoleBinding", _READER, _binding("Role", _READER, "Group", TOKEN_GROUP)),
    ]


def to_reach_kubelets() -> Write:
    """Patch releases since May 2026 no longer make an API server an administrator, so `kubectl logs` needs this."""
    binding = _binding("ClusterRole", "system:kubelet-api-admin", "User", "kube-apiserver-kubelet-client")
    return _write(_CLUSTER, "ClusterRoleBinding", _KUBELET_CLIENT, binding)
