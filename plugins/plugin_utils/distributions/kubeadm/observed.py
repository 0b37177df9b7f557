"""Reading a kubeadm cluster from its ConfigMaps."""

import base64
import re
from contextlib import suppress

from ....module_utils.api_paths import CLUSTER_INFO
from ....module_utils.errors import JoinError, refuse, within
from ....module_utils.protocol import Json, Observation
from ... import pki
from ...inputs import documents, formats, network
from ...model import Cluster, Node
from .permissions import ANONYMOUS_DISCOVERY

KUBEADM_CONFIG = "/api/v1/namespaces/kube-system/configmaps/kubeadm-config"
API_SERVERS = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/kubernetes"
KUBELET_CONFIG = "/api/v1/namespaces/kube-system/configmaps/kubelet-config"
PATHS = (CLUSTER_INFO, KUBEADM_CONFIG, KUBELET_CONFIG, API_SERVERS, ANONYMOUS_DISCOVERY)
# In a cluster's details, beside its ClusterConfiguration.
OUR_DETAILS = ("kubelet", "hides_cluster_info")
DEFAULT_CERTIFICATES_DIR = "/etc/kubernetes/pki"


def cluster(observation: Observation) -> Cluster | None:
    objects = {path: observation["objects"][path] or {} for path in PATHS}
    if not objects[KUBEADM_CONFIG]:
        return None
    try:
        with within("ConfigMap kube-system/kubeadm-config"):
            config = documents.load_all(objects[KUBEADM_CONFIG]["data"]["ClusterConfiguration"])[0]
            stable = config.get("controlPlaneEndpoint")
            stable = network.endpoint(stable, "controlPlaneEndpoint") if stable else None
        with within("ConfigMap kube-public/cluster-info"):
            info = documents.load_all(objects[CLUSTER_INFO]["data"]["kubeconfig"])[0]["clusters"][0]["cluster"]
            authority = pki.authority(base64.b64decode(info["certificate-authority-data"]).decode(), "")
            advertised = network.endpoint(info["server"], "server")
        with within("ConfigMap kube-system/kubelet-config"):
            kubelet = (
                documents.load_all(objects[KUBELET_CONFIG]["data"]["kubelet"])[0] if objects[KUBELET_CONFIG] else {}
            )
    except LookupError, TypeError, AttributeError, ValueError:
        raise refuse(
            "the ConfigMap kube-public/cluster-info or kube-system/kubeadm-config is missing or damaged",
            "restore them with `kubeadm init phase bootstrap-token` and `kubeadm init phase upload-config all`",
        ) from None

    # In the middle of an upgrade the older version is the one that a kubelet must not pass.
    version = formats.version(observation["version"], "the API server's version")
    with suppress(JoinError):
        version = min(version, formats.version(config.get("kubernetesVersion"), ""))
    servers = objects[API_SERVERS]
    api_port = next((port["port"] for port in servers.get("ports") or ()), network.API_PORT)
    nodes = [Node(**node) for node in observation["control_planes"]]
    names = [address for entry in servers.get("endpoints") or () for address in entry["addresses"]]
    names += [*((config.get("apiServer") or {}).get("certSANs") or ()), advertised.host, *(node.name for node in nodes)]
    return Cluster(
        distribution="kubeadm",
        version=version,
        authority=authority,
        endpoint=stable and stable.or_port(advertised.port if stable.host == advertised.host else api_port),
        advertised=advertised,
        api_port=api_port,
        machines=tuple(node.machine for node in nodes),
        certified_names=frozenset(network.as_ip(n) or n.lower() for n in [*names, *([stable.host] if stable else [])]),
        has_ready_node=observation["has_ready_node"],
        live=True,
        families=families(config),
        mixed_versions=_mixed_versions(observation["components"], config),
        details={**config, "kubelet": kubelet, "hides_cluster_info": not objects[ANONYMOUS_DISCOVERY]},
    )


def _mixed_versions(components: dict[str, list[str]], config: Json) -> tuple[str, ...]:
    """A patch release of one component alone, or a stale one in the configuration, is no upgrade under way."""
    noted = re.findall(r"^v\d+\.\d+\.\d+", str(config.get("kubernetesVersion")))
    texts = {*noted, *(text for each in components.values() for text in each)}
    is_mixed = (
        len({formats.version(text, "") for text in texts}) > 1 or len({*components.get("kube-apiserver", ())}) > 1
    )
    return tuple(sorted(texts)) if is_mixed else ()


def families(config: Json) -> tuple[int, ...]:
    subnets = (config.get("networking") or {}).get("serviceSubnet")
    return tuple(map(network.family, subnets.split(","))) if subnets else ()


def certificates_dir(cluster: Cluster) -> str:
    return str(cluster.details.get("certificatesDir") or DEFAULT_CERTIFICATES_DIR).rstrip("/")


def external_etcd(cluster: Cluster) -> Json | None:
    external: Json | None = (cluster.details.get("etcd") or {}).get("external")
    return external


def etcd_data_dir(cluster: Cluster) -> str:
    return str(((cluster.details.get("etcd") or {}).get("local") or {}).get("dataDir") or "/var/lib/etcd")


def extra_args(cluster: Cluster, component: str) -> list[tuple[str, str]]:
    section = cluster.details
    for key in component.split("."):
        section = section.get(key) or {}
    given = section.get("extraArgs") or []
    return [*given.items()] if isinstance(given, dict) else [(each["name"], each.get("value", "")) for each in given]


def against_token_discovery(cluster: Cluster) -> str:
    """Why nodes should not find this cluster through cluster-info; empty where they can."""
    arguments = dict(extra_args(cluster, "apiServer"))
    if cluster.endpoint and cluster.advertised and cluster.endpoint != cluster.advertised:
        # The kubelet would be tied to that one server.
        return f"cluster-info names {cluster.advertised}, not the endpoint"
    if cluster.details.get("hides_cluster_info") or arguments.get("anonymous-auth") == "false":
        return "cluster-info is closed to anonymous readers"
    return "authentication-config may close cluster-info to anonymous readers" * ("authentication-config" in arguments)
