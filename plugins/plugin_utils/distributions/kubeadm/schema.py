"""The fields of a JoinConfiguration, read more strictly than kubeadm reads them."""

from typing import Any

from ....module_utils.errors import refuse
from ...inputs import formats, network
from ...inputs.readers import (
    Reader,
    integer,
    line,
    list_of,
    mapping_of,
    matching,
    one_of,
    record,
    strict_boolean,
    text,
    trimmed,
)

GROUP = "kubeadm.k8s.io"
V1BETA3, V1BETA4 = f"{GROUP}/v1beta3", f"{GROUP}/v1beta4"
KIND = "JoinConfiguration"
ANY_IPV6 = "::"
DEFAULT_TIMEOUTS = {
    "controlPlaneComponentHealthCheck": "4m0s",
    "kubeletHealthCheck": "4m0s",
    "kubernetesAPICall": "1m0s",
    "etcdAPICall": "2m0s",
    "tlsBootstrap": "5m0s",
    "discovery": "5m0s",
    "upgradeManifests": "5m0s",
}
_PHASES = (
    "preflight",
    "control-plane-prepare",
    *(f"control-plane-prepare/{part}" for part in ("download-certs", "certs", "kubeconfig", "control-plane")),
    "check-etcd",
    "kubelet-start",
    "etcd-join",
    "kubelet-wait-bootstrap",
    "control-plane-join",
    *(f"control-plane-join/{part}" for part in ("etcd", "update-status", "mark-control-plane")),
    "wait-control-plane",
)


def _or_empty(reader: Reader[str]) -> Reader[str | None]:
    """kubeadm takes empty text for an absent field."""
    return lambda value, path: None if value == "" else reader(value, path)


def _section(fields: dict[str, Reader[Any]], required: tuple[str, ...] = ()) -> Reader[dict[str, Any]]:
    read = record(fields, required)
    return lambda value, path: {key: entry for key, entry in read(value, path).items() if entry is not None}


def _cri_socket(value: Any, path: str) -> str:
    socket = matching(r"(?:unix://)?/[!#-&(-\[\]-~]+", "unix:// and the socket's absolute path")(value, path)
    return socket if socket.startswith("unix://") else f"unix://{socket}"


def _ignored_checks(value: Any, path: str) -> list[str]:
    names = list_of(matching(r"[^\s,\x00]+", "the name of one preflight check"))(value, path)
    if len(names) > 1 and "all" in map(str.lower, names):
        raise refuse("'all' is listed together with other checks", "write [all], or list the checks without it", path)
    return names


def _kubeconfig_path(value: Any, path: str) -> str:
    return line(value, path) if text(value, path).startswith("https://") else formats.absolute_path(value, path)


def _ca_cert_path(value: Any, path: str) -> str:
    return matching(r".*\.crt", "an absolute path that ends in .crt", base=formats.absolute_path)(value, path)


def _advertised(value: Any, path: str) -> str:
    return ANY_IPV6 if value == ANY_IPV6 else network.node_ip(value, path)


def _folder(value: Any, path: str) -> str:
    return formats.absolute_path(text(value, path).removesuffix("/"), path)


_pin = matching(
    "sha256:[0-9a-f]{64}", "sha256: and 64 hexadecimal digits", base=lambda value, path: trimmed(value, path).lower()
)
_bootstrap_token = _section(
    {
        "token": _or_empty(formats.token),
        "apiServerEndpoint": _or_empty(network.host_and_port),
        "caCertHashes": list_of(_pin),
        "unsafeSkipCAVerification": strict_boolean,
    }
)
_control_plane = _section(
    {
        "localAPIEndpoint": _section({"advertiseAddress": _or_empty(_advertised), "bindPort": integer(0, 65535)}),
        "certificateKey": _or_empty(formats.certificate_key),
    }
)
_argument = _section({"name": formats.flag_name, "value": formats.flag_value}, required=("name", "value"))


def _configuration(
    top: dict[str, Reader[Any]], discovery: dict[str, Reader[Any]], registration: dict[str, Reader[Any]]
) -> Reader[dict[str, Any]]:
    return _section(
        {
            "apiVersion": text,
            "kind": one_of(KIND),
            "caCertPath": _or_empty(_ca_cert_path),
            "discovery": _section(
                {
                    "bootstrapToken": _bootstrap_token,
                    "file": _section({"kubeConfigPath": _kubeconfig_path}, required=("kubeConfigPath",)),
                    "tlsBootstrapToken": _or_empty(formats.token),
                    **discovery,
                }
            ),
            "nodeRegistration": _section(
                {
                    "name": _or_empty(formats.node_name_or_expression),
                    "criSocket": _or_empty(_cri_socket),
                    "taints": list_of(formats.taint_mapping),
                    "ignorePreflightErrors": _ignored_checks,
                    "imagePullPolicy": _or_empty(one_of("Always", "IfNotPresent", "Never")),
                    **registration,
                }
            ),
            "controlPlane": _control_plane,
            "skipPhases": list_of(one_of(*_PHASES)),
            "patches": _section({"directory": _or_empty(_folder)}),
            **top,
        }
    )


READERS = {
    V1BETA3: _configuration(
        {}, {"timeout": formats.duration}, {"kubeletExtraArgs": mapping_of(formats.flag_name, formats.flag_value)}
    ),
    V1BETA4: _configuration(
        {"dryRun": strict_boolean, "timeouts": _section(dict.fromkeys(DEFAULT_TIMEOUTS, formats.duration))},
        {},
        {"kubeletExtraArgs": list_of(_argument), "imagePullSerial": strict_boolean},
    ),
}
