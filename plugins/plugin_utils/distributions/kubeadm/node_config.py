"""One node's JoinConfiguration: the user's base, the variables, and what is known of the node."""

import base64
import json
from dataclasses import replace

from ....module_utils.layout import STAGE
from ....module_utils.protocol import Json
from ...inputs import documents
from ...inputs.network import Endpoint
from ...inputs.variables import Settings
from ...model import Cluster, Credentials, Host, NodeSpec
from .. import kubelet
from ..blanks import Blanks
from . import init_configuration, join_configuration
from .base_config import base_of, finds_address_only_to_advertise
from .checks import bind_port, kubeadm_version
from .join_configuration import DEFAULT_CA_CERT_PATH
from .observed import against_token_discovery, certificates_dir

DISCOVERY_FILE = f"{STAGE}/discovery.conf"
# kubeadm needs them again at every upgrade, so they outlast the join.
PATCHES = "/etc/kubernetes/kubejoin-patches"


def patches_folder(host: Host) -> str:
    return str(base_of(host).get("patches", {}).get("directory") or PATCHES)


def patch_files(settings: Settings) -> dict[str, str]:
    return {
        f"{patch['target']}{index:03}+{patch.get('type', 'strategic')}.json": json.dumps(patch["patch"])
        for index, patch in enumerate(settings.kubeadm_patches)
    }


def discovery_path(base: Json, cluster: Cluster) -> str | None:
    """The kubeconfig for file discovery, or None for discovery by token."""
    if "file" in base.get("discovery", {}):
        return str(base["discovery"]["file"]["kubeConfigPath"])
    return DISCOVERY_FILE if against_token_discovery(cluster) else None


def discovery_kubeconfig(cluster: Cluster, server: Endpoint, token: str) -> str:
    """Without a token, kubeadm waits in vain on an API server that takes no anonymous request."""
    ca_data = base64.b64encode(cluster.authority.pem.encode()).decode()
    # With no context, kubeadm takes the cluster that has no name.
    entry = {
        "name": "join" if token else "",
        "cluster": {"server": f"https://{server}", "certificate-authority-data": ca_data},
    }
    login = {
        "users": [{"name": "join", "user": {"token": token}}],
        "contexts": [{"name": "join", "context": {"cluster": "join", "user": "join"}}],
        "current-context": "join",
    }
    return json.dumps({"apiVersion": "v1", "kind": "Config", "clusters": [entry], **(login if token else {})})


def build(base: Json, spec: NodeSpec, cluster: Cluster, credentials: Credentials, blanks: Blanks) -> Json:
    config = join_configuration.with_static_defaults({**base, "controlPlane": base.get("controlPlane", {})})
    config["discovery"] = _discovery(base, spec, cluster, credentials.token, blanks)

    registration = config["nodeRegistration"]
    registration["name"] = spec.name or blanks.node_name()
    if spec.facts and len(spec.facts["runtimes"]) == 1:
        registration.setdefault("criSocket", f"unix://{spec.facts['runtimes'][0]}")
    registration["taints"] = kubelet.taints_of(spec, registration.get("taints"))
    registration["kubeletExtraArgs"] = _kubelet_arguments(spec, blanks)

    if spec.host.is_control_plane:
        control_plane = config["controlPlane"]
        local = control_plane["localAPIEndpoint"]
        local.setdefault("advertiseAddress", spec.ips[0] if spec.ips else blanks.node_ip())
        local["bindPort"] = bind_port(base, cluster)
        control_plane.pop("certificateKey", None)
        if credentials.certificate_key:
            control_plane["certificateKey"] = credentials.certificate_key
    else:
        del config["controlPlane"]
    if config["caCertPath"] == DEFAULT_CA_CERT_PATH:
        config["caCertPath"] = f"{certificates_dir(cluster)}/ca.crt"
    if spec.settings.kubeadm_patches:
        config["patches"] = {"directory": PATCHES, **config.get("patches", {})}
    join_configuration.validate(config)
    return config


def _kubelet_arguments(spec: NodeSpec, blanks: Blanks) -> list[Json]:
    arguments = dict(spec.settings.kubelet_args)
    labels = [*(f"{key}={value}" for key, value in sorted(spec.labels.items())), *arguments.pop("node-labels", ())]
    if labels:
        arguments["node-labels"] = [",".join(labels)]
    pairs = [(name, blanks.text(value)) for name, values in arguments.items() for value in values]
    if finds_address_only_to_advertise(spec.host):
        # That is no choice of the kubelet's address, which may be a cloud provider's to make.
        spec = replace(spec, host=replace(spec.host, settings=replace(spec.settings, node_cidr=None)))
    if kubelet.pins_its_address(spec):
        pairs.append(("node-ip", ",".join(spec.ips) or blanks.node_ips()))
    return [{"name": name, "value": value} for name, value in sorted(pairs, key=lambda pair: pair[0])]


def _discovery(base: Json, spec: NodeSpec, cluster: Cluster, token: str, blanks: Blanks) -> Json:
    path = discovery_path(base, cluster)
    if path:
        return {"file": {"kubeConfigPath": path}, "tlsBootstrapToken": token}
    address = str(spec.addresses[0]) if len(spec.addresses) == 1 else blanks.address(spec.addresses[0])
    by_token = {"token": token, "apiServerEndpoint": address, "caCertHashes": list(cluster.authority.pins)}
    return {"bootstrapToken": by_token, "tlsBootstrapToken": token}


def render(config: Json, spec: NodeSpec, cluster: Cluster, credentials: Credentials, blanks: Blanks) -> str:
    version = kubeadm_version(spec, cluster)
    if not spec.host.founds:
        return blanks.mark(documents.dump(join_configuration.for_kubeadm(config, version)))
    kinds = join_configuration.by_kind(spec.settings.base_documents or [])
    init = founder_extras(spec)
    init["bootstrapTokens"] = [
        {"token": credentials.token, "ttl": f"{credentials.ttl}s"},
        *init.get("bootstrapTokens", ()),
    ]
    own = {**cluster.details, "kubernetesVersion": str(cluster.version), "controlPlaneEndpoint": str(cluster.endpoint)}
    del own["kubelet"]
    components = [kinds[kind] for kind in ("KubeletConfiguration", "KubeProxyConfiguration") if kind in kinds]
    found = [*init_configuration.documents_for(config, init, own, version), *components]
    return blanks.mark("---\n".join(map(documents.dump, found)))


def founder_extras(spec: NodeSpec) -> Json:
    kinds = join_configuration.by_kind(spec.settings.base_documents or [])
    return init_configuration.read_init(kinds.get(init_configuration.INIT, {}))[1]
