"""An RKE2ConfigSpec, or the spec of an RKE2ControlPlane, as our settings."""

from collections.abc import Callable
from typing import Any

from ....module_utils.errors import refuse
from ....module_utils.protocol import Json
from ...inputs.readers import Reader, anything, boolean, list_of, one_of, record, text
from . import common
from .common import Secrets, literal, not_carried

_BY_HAND = not_carried("give the same in the variables or in distribution_config")
# They steer Cluster API's own controllers, or say nothing that a node would notice.
_NOT_FOR_THE_NODE = (
    "replicas",
    "machineTemplate",
    "infrastructureRef",
    "rolloutStrategy",
    "remediationStrategy",
    "nodeDrainTimeout",
    "gzipUserData",
    "version",
)
_DISABLED = {
    "scheduler": "disable-scheduler",
    "cloudController": "disable-cloud-controller",
    "kubeProxy": "disable-kube-proxy",
}
_COMPONENTS = {
    "kubeAPIServer": "kube-apiserver",
    "kubeControllerManager": "kube-controller-manager",
    "kubeScheduler": "kube-scheduler",
}


def _keys(renamed: dict[str, str], **special: Reader[Any]) -> Reader[Json]:
    """Reads fields into config.yaml keys: by renaming, or by a reader that gives keys itself."""
    read = record({**dict.fromkeys(renamed, literal), **special})

    def convert(value: Any, path: str) -> Json:
        given = read(value, path)
        nested = (entry for field, entry in given.items() if field not in renamed and entry)
        return {renamed[f]: entry for f, entry in given.items() if f in renamed} | {
            k: v for keys in nested for k, v in keys.items()
        }

    return convert


def _key(name: str, reader: Reader[Any] = anything) -> Reader[Json]:
    return lambda value, path: {name: reader(value, path)}


def _component(name: str) -> Reader[Json]:
    return _keys(
        {"extraArgs": f"{name}-arg", "overrideImage": f"{name}-image"}, extraEnv=_BY_HAND, extraMounts=_BY_HAND
    )


_agent = _keys(
    {
        "dataDir": "data-dir",
        "nodeTaints": "node-taint",
        "containerRuntimeEndpoint": "container-runtime-endpoint",
        "snapshotter": "snapshotter",
        "cisProfile": "profile",
        "protectKernelDefaults": "protect-kernel-defaults",
        "systemDefaultRegistry": "system-default-registry",
        "enableContainerdSElinux": "selinux",
        "kubeletPath": "kubelet-path",
        "runtimeImage": "runtime-image",
        "loadBalancerPort": "lb-server-port",
        "podSecurityAdmissionConfigFile": "pod-security-admission-config-file",
    },
    # The provider calls it a prefix, and never uses it.
    nodeName=lambda value, path: {},
    nodeLabels=_key("node-label"),
    kubelet=_keys({}, extraArgs=_key("kubelet-arg"), extraEnv=_BY_HAND, extraMounts=_BY_HAND, overrideImage=_BY_HAND),
    kubeProxy=_component("kube-proxy"),
    ntp=_key("ntp", common.ntp),
    format=_key("format", one_of("cloud-config", "ignition")),
    **dict.fromkeys(("nodeAnnotations", "imageCredentialProviderConfigMap", "resolvConf"), _BY_HAND),
    **dict.fromkeys(("airGapped", "airGappedChecksum"), not_carried("set mirror to the file:// URL of the artifacts")),
    additionalUserData=not_carried("move it to cloud_config or ignition_config"),
)


def _server(secrets: Secrets) -> Callable[[Any, str], Json]:
    def credentials(value: Any, path: str) -> Json:
        name = text(
            record(dict.fromkeys(("apiVersion", "kind", "name", "namespace"), text))(value, path).get("name"), path
        )
        keys = {"etcd-s3-access-key": "aws_access_key_id", "etcd-s3-secret-key": "aws_secret_access_key"}
        return {ours: secrets.value(name, theirs, path) for ours, theirs in keys.items()}

    bucket = _keys(
        {field: f"etcd-s3-{field}" for field in ("endpoint", "bucket", "region", "folder")},
        s3CredentialSecret=credentials,
        enforceSslVerify=lambda value, path: {"etcd-s3-skip-ssl-verify": not boolean(value, path)},
        endpointCAsecret=_BY_HAND,
    )
    backups = _keys(
        {"disableAutomaticSnapshots": "etcd-disable-snapshots", "snapshotName": "etcd-snapshot-name"}
        | {"scheduleCron": "etcd-snapshot-schedule-cron", "directory": "etcd-snapshot-dir"},
        retention=_key("etcd-snapshot-retention", lambda value, path: int(value) if str(value).isdecimal() else value),
        s3=lambda value, path: {"etcd-s3": True, **bucket(value, path)},
    )
    disabled = list_of(one_of(*_DISABLED))
    return _keys(
        {"bindAddress": "bind-address", "advertiseAddress": "advertise-address", "tlsSan": "tls-san", "cni": "cni"}
        | {
            "serviceNodePortRange": "service-node-port-range",
            "clusterDNS": "cluster-dns",
            "clusterDomain": "cluster-domain",
        }
        | {
            "pauseImage": "pause-image",
            "cloudProviderName": "cloud-provider-name",
            "embeddedRegistry": "embedded-registry",
        }
        | {"ingressController": "ingress-controller", "supervisorMetrics": "supervisor-metrics"},
        cniMultusEnable=_key("multus"),
        disableComponents=_keys(
            {"pluginComponents": "disable"},
            kubernetesComponents=lambda value, path: {_DISABLED[name]: True for name in disabled(value, path)},
        ),
        etcd=_keys({"exposeMetrics": "etcd-expose-metrics"}, backupConfig=backups, customConfig=_component("etcd")),
        **{field: _component(name) for field, name in _COMPONENTS.items()},
        **dict.fromkeys(("auditPolicySecret", "cloudProviderConfigMap", "cloudControllerManager"), _BY_HAND),
        **dict.fromkeys(("secretsEncryption", "externalDatastoreSecret"), _BY_HAND),
    )


def settings(spec: Json, secrets: Secrets) -> Json:
    agent = _agent(spec.get("agentConfig") or {}, "agentConfig")
    templated = agent.pop("format", None) != "ignition"
    given = record(
        {
            **dict.fromkeys((*_NOT_FOR_THE_NODE, "agentConfig"), anything),
            **dict.fromkeys(("preRKE2Commands", "postRKE2Commands"), common.commands(templated)),
            **dict.fromkeys(("registrationMethod", "registrationAddress"), literal),
            "files": common.files(secrets, templated),
            "serverConfig": _server(secrets),
            "privateRegistriesConfig": record({"mirrors": literal, "configs": not_carried("give them in registries")}),
            "manifestsConfigMapReference": not_carried("add the manifests to files"),
        }
    )(spec, "")
    ntp, config = agent.pop("ntp", None), {**agent, **given.get("serverConfig", {})}
    if config.pop("multus", False):
        if "cni" not in config:
            raise refuse("needs a cni beside it", "name one", "serverConfig.cniMultusEnable")
        config["cni"] = ["multus", config["cni"]]
    mirrors = given.get("privateRegistriesConfig", {}).get("mirrors")
    result = {
        "distribution": "rke2",
        "via": "cloud-init" if templated else "ignition",
        # Cluster API installs RKE2 as the machine boots.
        "prepare": True,
        "registration_method": given.get("registrationMethod"),
        "registration_address": given.get("registrationMethod") == "address" and given.get("registrationAddress"),
        "distribution_config": config,
        "registries": mirrors and {"mirrors": mirrors},
        "files": given.get("files"),
        "pre_commands": given.get("preRKE2Commands"),
        "post_commands": given.get("postRKE2Commands"),
        "ntp": ntp,
    }
    return {name: value for name, value in result.items() if value}
