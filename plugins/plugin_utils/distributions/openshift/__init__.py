"""OpenShift and OKD workers: the cluster's own pointer config, and the approval of the host's certificates."""

import base64

from ....module_utils.api_paths import INFRASTRUCTURE
from ....module_utils.errors import Problem, raise_all, within
from ....module_utils.protocol import Observation
from ...inputs import formats, network
from ...model import Bootstrap, Cluster, Credentials, Host, NodeSpec
from ...openshift.installer.config_server import pointer_parts
from .. import certificate_requests
from ..base import Distribution
from ..parts import ApprovalPart
from . import node_names

_SECRETS = "/api/v1/namespaces/openshift-machine-api/secrets"
# The operator keeps the first one current. The installer's is there on every release.
_POINTERS = (f"{_SECRETS}/worker-user-data-managed", f"{_SECRETS}/worker-user-data")
_OPERATOR = "the machine-config-operator decides that on OpenShift"
_REFUSED = {
    ("network",): ("would come too late to fetch the machine's config", "give the address in `ip=` kernel arguments"),
    ("token", "certificate_key", "pki_dir"): ("OpenShift has no join secrets", "remove it"),
    ("kubelet_args", "kubeadm_patches", "kubeadm_version", "taints", "registries", "prepare"): (
        _OPERATOR,
        "use a MachineConfig, a KubeletConfig or `oc adm taint`",
    ),
    ("node_cidr", "node_interface"): (_OPERATOR, "give the address that the node will have in kubejoin_node_ip"),
    ("registration_method", "registration_address", "distribution_config", "distribution_config_file"): (
        "the cluster's pointer config decides how a node joins",
        "remove it",
    ),
    ("pre_commands", "post_commands"): (
        "this collection runs no script on an OpenShift node",
        "add a unit in kubejoin_ignition_config",
    ),
    ("pool",): ("certificates are approved by name and address", "list each machine"),
}


class OpenShift(Distribution):
    name = "openshift"
    observed_paths = (*_POINTERS, INFRASTRUCTURE)
    kubelet_takes_labels = False
    registers_by_approval = True
    upgraded_by = "`oc adm upgrade`"

    def approval(self, host: Host, cluster: Cluster) -> ApprovalPart:
        return certificate_requests.decide

    def cluster(self, observation: Observation) -> Cluster | None:
        secret = next(filter(None, map(observation["objects"].get, _POINTERS)), None)
        if secret is None:
            return None
        with within(f"Secret openshift-machine-api/{secret['metadata']['name']}"):
            pointer, authority = pointer_parts(base64.b64decode((secret.get("data") or {}).get("userData", "")))
            server = network.endpoint("/".join(pointer["ignition"]["config"]["merge"][0]["source"].split("/")[:3]), "")
        version = formats.version(observation["version"], "the API server's version")
        status = (observation["objects"].get(INFRASTRUCTURE) or {}).get("status") or {}
        platform = (status.get("platformStatus") or {}).get("type") or status.get("platform")
        return Cluster(
            self.name,
            version,
            authority,
            server,
            has_ready_node=observation["has_ready_node"],
            live=True,
            details={"pointer": pointer, "platform": platform},
        )

    def read_settings(self, host: Host) -> tuple[Host, list[str]]:
        if host.settings.via != "ignition":
            cause = "an OpenShift node can only be made by booting it with Ignition"
            raise_all([Problem(cause, "set it to ignition, and list only workers", "kubejoin_via")])
        return host, []

    def problems(self, spec: NodeSpec, cluster: Cluster) -> list[Problem]:
        settings = spec.settings
        found = [
            Problem(*why, f"kubejoin_{name}")
            for names, why in _REFUSED.items()
            for name in names
            if getattr(settings, name)
        ]
        if spec.host.is_control_plane:
            found.append(
                Problem("OpenShift's own operators add control planes, and their etcd members", "list only workers")
            )
        if not cluster.live:
            found.append(Problem("the pointer config is read from the cluster", "set it", "kubejoin_kubeconfig"))
        found += node_names.problems(spec, cluster)
        if not settings.node_ip and not network.as_ip(spec.host.ssh_address):
            found.append(
                Problem("the serving certificate is approved for a known address", "set it", "kubejoin_node_ip")
            )
        return found

    def bootstrap(self, spec: NodeSpec, cluster: Cluster, credentials: Credentials) -> Bootstrap:
        return Bootstrap(pointer=dict(cluster.details["pointer"]))
