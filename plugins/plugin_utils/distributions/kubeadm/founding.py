"""A kubeadm cluster that does not exist yet: what it is to be, and its first secrets."""

from collections.abc import Mapping, Sequence

from ....module_utils.errors import refuse, within
from ....module_utils.protocol import Json
from ... import new_pki
from ...inputs import formats, network
from ...inputs.variables import Settings
from ...model import Cluster, Host
from ..kubelet import base_setting
from ..parts import NewCluster
from . import flex_volumes, init_configuration, join_configuration, releases
from .init_configuration import CLUSTER

_AUTHORITIES = {"ca": "kubernetes", "front-proxy-ca": "front-proxy-ca", "etcd-ca": "etcd-ca"}
_EXTERNAL_FILES = {"caFile": "external-etcd-ca.crt", "certFile": "external-etcd.crt", "keyFile": "external-etcd.key"}


def stated_configuration(settings: Settings) -> Json:
    with within(base_setting(settings)):
        document = join_configuration.by_kind(settings.base_documents or []).get(CLUSTER, {})
        return init_configuration.read_cluster(document, CLUSTER)


def new_cluster(founder: Host, others: Sequence[Host]) -> NewCluster:
    config = stated_configuration(founder.settings)
    kubelet = join_configuration.by_kind(founder.settings.base_documents or []).get("KubeletConfiguration", {})
    endpoint, written = config.get("controlPlaneEndpoint"), config.get("kubernetesVersion")
    version = formats.version(written, "") if written else None
    if founder.networks:
        config["networking"] = {**founder.networks, **config.get("networking", {})}
    # A first-boot founder's bytes must not depend on who else is in the inventory.
    if not founder.delivery.reaches_host or any(host.settings.via == "ignition" for host in others):
        config = flex_volumes.moved(config, founder.settings.kubernetes_version or version)
    return NewCluster(network.endpoint(endpoint, "") if endpoint else None, version, {**config, "kubelet": kubelet})


def _algorithm(config: Json, otherwise: str = new_pki.RSA) -> str:
    by_gate = new_pki.ECDSA if config.get("featureGates", {}).get("PublicKeysECDSA") else None
    return str(by_gate or config.get("encryptionAlgorithm") or otherwise)


def new_secrets(founder: Host, now: int) -> dict[str, str]:
    config, secrets = stated_configuration(founder.settings), {}
    lifetime = formats.whole_seconds(config.get("caCertificateValidityPeriod", "87600h"), "")
    # Beside the steps of `prepare`, RSA keys do not fit AWS's user-data.
    is_cramped = founder.settings.platform == "aws" and founder.settings.prepare
    algorithm = _algorithm(config, new_pki.ECDSA if is_cramped else new_pki.RSA)
    external = config.get("etcd", {}).get("external")
    for name, common_name in _AUTHORITIES.items():
        if name != "etcd-ca" or not external:
            secrets[f"{name}.crt"], secrets[f"{name}.key"] = new_pki.authority(common_name, now, lifetime, algorithm)
    secrets["sa.pub"], secrets["sa.key"] = new_pki.signing_pair(algorithm)
    supplied = {file.path: file.content for file in founder.settings.files}
    for field, name in _EXTERNAL_FILES.items():
        if path := (external or {}).get(field):
            if path not in supplied:
                raise refuse(f"external etcd needs {path}", "add it for the founder", "kubejoin_files")
            secrets[name] = supplied[path].decode(errors="replace")
    return secrets


def admin_pair(secrets: Mapping[str, str], cluster: Cluster, now: int) -> tuple[str, str]:
    group = "kubeadm:cluster-admins" if cluster.version >= releases.REVOCABLE_ADMINS else "system:masters"
    return new_pki.client(
        secrets["ca.crt"], secrets["ca.key"], "kubernetes-admin", group, now, _algorithm(dict(cluster.details))
    )
