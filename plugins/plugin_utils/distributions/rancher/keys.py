"""The keys of config.yaml, and the shape of registries.yaml. Both programs drop a misspelt key with only a warning."""

import difflib
from typing import Any

from ....module_utils.errors import Problem, collecting, raise_all
from ....module_utils.protocol import Json
from ...inputs import readers
from ...inputs.readers import Reader, list_of

NAME_FROM_METADATA = "node-name-from-cloud-provider-metadata"
_COMPONENTS = (
    "kube-apiserver",
    "kube-scheduler",
    "kube-controller-manager",
    "kube-proxy",
    "etcd",
    "cloud-controller-manager",
)


def _word(value: Any, path: str) -> str:
    return "" if value == "" else readers.line(readers.scalar_text(value, path), path)


def _words(value: Any, path: str) -> list[str]:
    return list_of(_word)(value if isinstance(value, list | dict) else [value], path)


def _table(texts: str = "", lists: str = "", flags: str = "", numbers: str = "") -> dict[str, Reader[Any]]:
    kinds: tuple[tuple[str, Reader[Any]], ...] = (
        (texts, _word),
        (lists, _words),
        (flags, readers.boolean),
        (numbers, readers.integer(0, 2**31)),
    )
    return {name: reader for names, reader in kinds for name in names.split()}


def _each(pattern: str, names: str | tuple[str, ...]) -> str:
    return "".join(f" {pattern.format(name)}" for name in (names.split() if isinstance(names, str) else names))


_ANY_NODE = _table(
    """server token token-file data-dir node-name bind-address resolv-conf private-registry container-runtime-endpoint
    default-runtime snapshotter image-credential-provider-bin-dir image-credential-provider-config pause-image config
    log vmodule system-default-registry""",
    """node-ip node-external-ip node-internal-dns node-external-dns node-label node-taint kubelet-arg kube-proxy-arg
    airgap-extra-registry""",
    """debug with-node-id selinux protect-kernel-defaults disable-default-registry-endpoint nonroot-devices enable-pprof
    alsologtostderr""",
    "lb-server-port v",
)
_SERVER = _table(
    """agent-token agent-token-file advertise-address cluster-domain service-node-port-range egress-selector-mode
    write-kubeconfig secrets-encryption-provider servicelb-namespace helm-job-image cluster-reset-restore-path"""
    + _each("write-kubeconfig-{}", "mode group name")
    + _each("datastore-{}", "endpoint cafile certfile keyfile")
    + _each("etcd-snapshot-{}", "name dir schedule-cron reconcile-interval")
    + _each("etcd-s3-{}", "endpoint endpoint-ca access-key secret-key session-token bucket bucket-lookup-type")
    + _each("etcd-s3-{}", "region folder proxy config-secret timeout"),
    "tls-san cluster-cidr service-cidr cluster-dns disable"
    + _each(
        "{}-arg",
        "kube-apiserver kube-controller-manager kube-scheduler kube-cloud-controller-manager etcd helm-controller",
    ),
    """tls-san-security embedded-registry supervisor-metrics secrets-encryption cluster-reset etcd-expose-metrics
    etcd-disable-snapshots etcd-snapshot-compress etcd-s3 etcd-s3-insecure etcd-s3-skip-ssl-verify"""
    + _each("disable-{}", "scheduler cloud-controller kube-proxy apiserver controller-manager etcd agent"),
    "etcd-snapshot-retention etcd-s3-retention",
)
_OWN_ANY_NODE = {
    "rke2": _table(
        """profile cloud-provider-name cloud-provider-config audit-policy-file pod-security-admission-config-file
        kubelet-path runtime-image"""
        + _each("{}-image", _COMPONENTS),
        _each("control-plane-{}", "resource-requests resource-limits probe-configuration")
        + _each("{}-extra-mount", _COMPONENTS)
        + _each("{}-extra-env", _COMPONENTS),
        NAME_FROM_METADATA,
    ),
    "k3s": _table(
        "flannel-iface flannel-conf flannel-cni-conf vpn-auth vpn-auth-file image-service-endpoint",
        flags="docker rootless prefer-bundled-bin disable-apiserver-lb",
    ),
}
_OWN_SERVER = {
    "rke2": _table(lists="cni ingress-controller", flags="enable-servicelb prime"),
    "k3s": _table(
        "flannel-backend apiserver-bind-address default-local-storage-path",
        flags="cluster-init flannel-ipv6-masq flannel-external-ip disable-network-policy disable-helm-controller "
        "kine-tls",
        numbers="https-listen-port supervisor-port apiserver-port advertise-port",
    ),
}
# A server exits unless these are the same as on the others.
CRITICAL = [
    "cluster-cidr",
    "service-cidr",
    "cluster-dns",
    "cluster-domain",
    "disable-cloud-controller",
    "egress-selector-mode",
    "embedded-registry",
    "supervisor-metrics",
    "enable-servicelb",
    "secrets-encryption-provider",
    "secrets-encryption",
    "flannel-backend",
    "flannel-ipv6-masq",
    "flannel-external-ip",
    "disable-network-policy",
    "disable-helm-controller",
]
# Servers that upload snapshots prune one folder, and keep one list of what is in it.
_S3_SHARED = ("etcd-snapshot-retention" + _each("etcd-s3-{}", "retention endpoint bucket folder config-secret")).split()
_S3_HIDDEN = _each("etcd-s3-{}", "access-key secret-key session-token endpoint-ca proxy").split()
WITH_S3 = [*_S3_SHARED, *_S3_HIDDEN]
MUST_MATCH = [
    *CRITICAL,
    # Nothing compares the rest. Each server deletes the charts that it has not chosen, and rewrites the others.
    *("cni", "disable", "ingress-controller", "cloud-provider-name"),
    *("prime", "system-default-registry", "default-local-storage-path"),
    # Whichever server leads, or is asked, applies these for all.
    *("profile", "disable-kube-proxy", "helm-job-image", "servicelb-namespace", "service-node-port-range"),
    *("https-listen-port", "supervisor-port", "tls-san-security"),
    *_S3_SHARED,
]
INHERITED = [
    *MUST_MATCH,
    *("tls-san", "etcd-s3"),
    *_each("etcd-s3-{}", "region bucket-lookup-type insecure skip-ssl-verify timeout").split(),
    *_each("etcd-snapshot-{}", "name schedule-cron compress").split(),
]
_CONTROL_PLANE = tuple(name for name in _COMPONENTS if name != "kube-proxy")
# These shape the cluster too, but they name files or may hold secrets.
NOT_INHERITED = [
    *("cloud-provider-config", "audit-policy-file", "pod-security-admission-config-file"),
    *(key for key in _SERVER if key.endswith("-arg")),
    *(_each("{}-extra-mount", _CONTROL_PLANE) + _each("{}-extra-env", _CONTROL_PLANE)).split(),
    *_S3_HIDDEN,
]
AGENT_TOKEN = ("agent-token", "agent-token-file")
OBSERVED = [*INHERITED, *NOT_INHERITED, *AGENT_TOKEN, "data-dir"]
HIDDEN = "********"  # for a value that a server has, and that stayed on its host
DEFAULTS = {
    "cni": "canal",
    "servicelb-namespace": "kube-system",
    "service-node-port-range": "30000-32767",
    "https-listen-port": 6443,
    "tls-san-security": True,
    "etcd-snapshot-retention": 5,
    "etcd-s3-endpoint": "s3.amazonaws.com",
}


def table(flavour: str, is_server: bool) -> dict[str, Reader[Any]]:
    return {**_ANY_NODE, **_OWN_ANY_NODE[flavour], **({**_SERVER, **_OWN_SERVER[flavour]} if is_server else {})}


def _untyped(value: Any, path: str) -> Any:
    return value if isinstance(value, int) else _words(value, path) if isinstance(value, list) else _word(value, path)


def read(documents: list[Any], flavour: str, is_server: bool) -> tuple[Json, list[str]]:
    """Several documents count as a file and its drop-ins do. Also gives the keys that the table does not know."""
    known, found, unknown = table(flavour, is_server), dict[str, Any](), []
    problems: list[Problem] = []
    for written, value in (pair for document in documents for pair in readers.mapping(document, "").items()):
        key = str(written).removesuffix("+")
        if value is None:
            continue
        if key not in known and (problem := _misplaced(key, flavour)):
            problems.append(problem)
            continue
        unknown += [] if key in known else [key]
        with collecting(problems):
            read_value = known.get(key, _untyped)(value, key)
            found[key] = [*_words(found.get(key, []), key), *_words(read_value, key)] if key != written else read_value
    raise_all(problems)
    return found, unknown


def _misplaced(key: str, flavour: str) -> Problem | None:
    if key in table(flavour, True):
        return Problem("is for servers, and this host is an agent", "set it for control planes only", key)
    if any(key in table(other, True) for other in _OWN_SERVER):
        return Problem(f"{flavour} has no such key", "remove it", key)
    if close := difflib.get_close_matches(key[:100].lower().replace("_", "-"), table(flavour, True), n=1, cutoff=0.8):
        drop_in = f"/etc/rancher/{flavour}/config.yaml.d/"
        return Problem("unknown key", f"write {close[0]}; if it is newer than we know, add a file in {drop_in}", key)
    return None
