"""The documents that found a cluster: InitConfiguration and ClusterConfiguration, in the shape of v1beta4."""

import copy
from typing import Any

from ....module_utils.errors import Problem, raise_all, within
from ....module_utils.protocol import Json
from ... import new_pki
from ...inputs import formats, network
from ...inputs.formats import Version
from ...inputs.readers import Reader, anything, line, list_of, mapping, mapping_of, one_of, record, strict_boolean, text
from . import join_configuration
from .schema import V1BETA3, V1BETA4

INIT, CLUSTER = "InitConfiguration", "ClusterConfiguration"
_HEALTH_TIMEOUT = "controlPlaneComponentHealthCheck"
_ONLY_IN_V1BETA4 = ("proxy", "encryptionAlgorithm", "certificateValidityPeriod", "caCertificateValidityPeriod")


def _arguments(value: Any, path: str) -> list[Json]:
    if isinstance(value, dict):
        return [{"name": n, "value": v} for n, v in sorted(mapping_of(formats.flag_name, text)(value, path).items())]
    return list_of(record({"name": formats.flag_name, "value": text}, required=("name", "value")))(value, path)


_HEADER: dict[str, Reader[Any]] = {"apiVersion": one_of(V1BETA3, V1BETA4), "kind": text}
_IMAGE: dict[str, Reader[Any]] = {"imageRepository": text, "imageTag": text}
_PROGRAM: dict[str, Reader[Any]] = {"extraArgs": _arguments, "extraEnvs": list_of(mapping)}
_COMPONENT: dict[str, Reader[Any]] = {**_PROGRAM, "extraVolumes": list_of(mapping)}
_names = list_of(line)
_local_etcd = record(
    {**_IMAGE, **_PROGRAM, "dataDir": formats.absolute_path, "serverCertSANs": _names, "peerCertSANs": _names}
)
_external_etcd = record(
    {"endpoints": _names, "httpEndpoints": _names, "caFile": text, "certFile": text, "keyFile": text}
)
read_cluster = record(
    {
        **_HEADER,
        "kubernetesVersion": lambda value, path: str(formats.version(value, path)),
        "controlPlaneEndpoint": lambda value, path: value and str(network.endpoint(value, path)),
        "clusterName": text,
        "certificatesDir": formats.absolute_path,
        "imageRepository": text,
        "featureGates": mapping_of(text, strict_boolean),
        "networking": record({"serviceSubnet": text, "podSubnet": text, "dnsDomain": text}),
        "etcd": record({"local": _local_etcd, "external": _external_etcd}),
        "apiServer": record({**_COMPONENT, "certSANs": _names, "timeoutForControlPlane": formats.duration}),
        "controllerManager": record(_COMPONENT),
        "scheduler": record(_COMPONENT),
        "dns": record({**_IMAGE, "disabled": strict_boolean}),
        "proxy": record({"disabled": strict_boolean}),
        "encryptionAlgorithm": one_of(*new_pki.ALGORITHMS),
        "certificateValidityPeriod": formats.duration,
        "caCertificateValidityPeriod": formats.duration,
    }
)
_AS_IN_A_JOIN = ("nodeRegistration", "patches", "timeouts", "dryRun")
_read_init = record(
    {
        **_HEADER,
        **dict.fromkeys((*_AS_IN_A_JOIN, "localAPIEndpoint", "certificateKey"), anything),
        "bootstrapTokens": list_of(mapping),
        "skipPhases": _names,
    }
)


def read_init(document: Json) -> tuple[Json, Json]:
    """The part that a JoinConfiguration has too, in that shape, and the rest."""
    with within(INIT):
        given = _read_init(document, "")
        as_join = {key: given[key] for key in ("apiVersion", *_AS_IN_A_JOIN) if key in given}
        control_plane = {key: given[key] for key in ("localAPIEndpoint", "certificateKey") if key in given}
        shared = join_configuration.read({**as_join, **({"controlPlane": control_plane} if control_plane else {})})
    return shared, {key: given[key] for key in ("bootstrapTokens", "skipPhases") if key in given}


def documents_for(join: Json, init: Json, cluster: Json, version: Version) -> list[Json]:
    """Both documents for that kubeadm. `join` is the founder's configuration as if it were joining."""
    join, cluster = copy.deepcopy(join), copy.deepcopy(cluster)
    api_server = cluster.setdefault("apiServer", {})
    health = api_server.pop("timeoutForControlPlane", join["timeouts"][_HEALTH_TIMEOUT])
    if join_configuration.api_version_for(version) == V1BETA3:
        api_server["timeoutForControlPlane"] = health
        del join["timeouts"][_HEALTH_TIMEOUT]
        _to_v1beta3(cluster, version)
    else:
        join["timeouts"][_HEALTH_TIMEOUT] = health
    join = join_configuration.for_kubeadm(join, version)
    header = {"apiVersion": join["apiVersion"]}
    shared = {key: join[key] for key in _AS_IN_A_JOIN if key in join}
    return [
        {**header, "kind": INIT, **init, **join["controlPlane"], **shared},
        {**header, "kind": CLUSTER, **{key: value for key, value in cluster.items() if key not in _HEADER}},
    ]


def _to_v1beta3(cluster: Json, version: Version) -> None:
    lost = [key for key in _ONLY_IN_V1BETA4 if key in cluster]
    lost += ["dns.disabled"] if "disabled" in cluster.get("dns", {}) else []
    programs = {name: cluster.get(name, {}) for name in ("apiServer", "controllerManager", "scheduler")}
    for name, program in {**programs, "etcd.local": cluster.get("etcd", {}).get("local", {})}.items():
        listed = program.get("extraArgs", [])
        by_name = {argument["name"]: argument["value"] for argument in listed}
        lost += [f"{name}.extraEnvs"] if "extraEnvs" in program else []
        lost += [f"{name}.extraArgs: a repeated name"] if len(by_name) < len(listed) else []
        program.update({"extraArgs": by_name} if listed else {})
    cause = f"kubeadm {version} reads v1beta3, which cannot express this"
    raise_all(Problem(cause, "remove it, or use kubeadm 1.31 or later", f"{CLUSTER}: {name}") for name in lost)
