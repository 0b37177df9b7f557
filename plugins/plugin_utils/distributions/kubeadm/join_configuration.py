"""Loading, defaulting, validating and converting a JoinConfiguration. In between, it has the shape of v1beta4."""

import copy
from collections import Counter
from typing import Any

from ....module_utils.errors import Problem, raise_all, refuse
from ....module_utils.protocol import Json
from ...inputs import documents, formats, readers
from ...inputs.formats import Version
from ...inputs.network import API_PORT
from . import releases
from .schema import DEFAULT_TIMEOUTS, GROUP, KIND, READERS, V1BETA3, V1BETA4

DEFAULT_CA_CERT_PATH = "/etc/kubernetes/pki/ca.crt"
_OTHER_KINDS = (
    "InitConfiguration",
    "ClusterConfiguration",
    "ResetConfiguration",
    "UpgradeConfiguration",
    "KubeletConfiguration",
    "KubeProxyConfiguration",
)


def by_kind(found: list[Any]) -> dict[str, Json]:
    """A file's documents. One that stands alone may leave out its kind, and is then a JoinConfiguration."""
    kinds: dict[str, Json] = {}
    for number, document in enumerate(found, 1):
        kind = readers.mapping(document, f"document {number}").get("kind", KIND if len(found) == 1 else None)
        kind = readers.one_of(KIND, *_OTHER_KINDS)(kind, f"document {number}: kind")
        if kinds.setdefault(kind, document) is not document:
            raise refuse(f"there are two {kind} documents", "keep one")
    return kinds


def load(source: Any) -> Json:
    """From a mapping, a list of documents, or the text of a file."""
    found = documents.load_all(source) if isinstance(source, str) else source if isinstance(source, list) else [source]
    document = by_kind(found).get(KIND)
    if document is None:
        raise refuse(f"there is no {KIND} document", "add one, or give the file that holds it")
    return read(document)


def read(document: Json) -> Json:
    api_version = readers.text(document.get("apiVersion") or _guess_api_version(document), "apiVersion")
    if api_version not in READERS:
        old = api_version in (f"{GROUP}/v1{name}" for name in ("alpha1", "alpha2", "alpha3", "beta1", "beta2"))
        migrate = "convert it with `kubeadm config migrate --old-config FILE` (v1beta2 needs kubeadm 1.22 to 1.26)"
        fix = migrate if old else f"write {V1BETA3} or {V1BETA4}"
        raise refuse(f"{readers.shown(api_version)} is not supported", fix, "apiVersion")
    config = {**READERS[api_version](document, ""), "apiVersion": V1BETA4, "kind": KIND}
    if api_version == V1BETA3:
        registration = config.get("nodeRegistration", {})
        if "kubeletExtraArgs" in registration:
            pairs = sorted(registration["kubeletExtraArgs"].items())
            registration["kubeletExtraArgs"] = [{"name": name, "value": value} for name, value in pairs]
        if "timeout" in config.get("discovery", {}):
            config["timeouts"] = {"discovery": config["discovery"].pop("timeout")}
    return config


def _guess_api_version(document: Json) -> str:
    registration, discovery = document.get("nodeRegistration"), document.get("discovery")
    old_arguments = isinstance(registration, dict) and isinstance(registration.get("kubeletExtraArgs"), dict)
    return V1BETA3 if old_arguments or (isinstance(discovery, dict) and "timeout" in discovery) else V1BETA4


def with_static_defaults(given: Json) -> Json:
    config = {"apiVersion": V1BETA4, "kind": KIND, "caCertPath": DEFAULT_CA_CERT_PATH, **copy.deepcopy(given)}
    discovery = config.setdefault("discovery", {})
    if "token" in discovery.get("bootstrapToken", {}):
        discovery.setdefault("tlsBootstrapToken", discovery["bootstrapToken"]["token"])
    registration = config.setdefault("nodeRegistration", {})
    registration.setdefault("imagePullPolicy", "IfNotPresent")
    registration.setdefault("imagePullSerial", True)
    if "controlPlane" in config:
        local = config["controlPlane"].setdefault("localAPIEndpoint", {})
        local["bindPort"] = local.get("bindPort") or API_PORT
    config["timeouts"] = {**DEFAULT_TIMEOUTS, **config.get("timeouts", {})}
    return config


def validate(config: Json) -> None:
    """The rules that span fields. Those of single fields are in the schema."""
    discovery = config.get("discovery", {})
    if ("bootstrapToken" in discovery) == ("file" in discovery):
        raise refuse("needs exactly one of bootstrapToken and file", "give one of them", "discovery")
    problems = []
    if (by_token := discovery.get("bootstrapToken")) is not None:
        missing = [key for key in ("token", "apiServerEndpoint") if key not in by_token]
        if not by_token.get("caCertHashes") and not by_token.get("unsafeSkipCAVerification"):
            missing.append("caCertHashes")
        problems += [Problem("missing", "add it", f"discovery.bootstrapToken.{key}") for key in missing]
    registration = config.get("nodeRegistration", {})
    taints = Counter((taint["key"], taint["effect"]) for taint in registration.get("taints", ()))
    problems += [
        Problem(f"{key}:{effect} is there twice", "keep one", "nodeRegistration.taints")
        for (key, effect), count in taints.items()
        if count > 1
    ]
    raise_all(problems)


def api_version_for(version: Version) -> str:
    """The one that this kubeadm reads without complaint."""
    if version < releases.READS_V1BETA3:
        raise refuse(f"kubeadm {version} is too old", "upgrade the cluster to 1.22 or later")
    return V1BETA4 if version >= releases.READS_V1BETA4 else V1BETA3


def for_kubeadm(config: Json, version: Version) -> Json:
    if api_version_for(version) == V1BETA4:
        return config
    old = {**copy.deepcopy(config), "apiVersion": V1BETA3}
    registration, timeouts = old.setdefault("nodeRegistration", {}), old.pop("timeouts", {})
    if "discovery" in timeouts:
        old.setdefault("discovery", {})["timeout"] = timeouts.pop("discovery")
    lost = [
        f"timeouts.{name}"
        for name, value in timeouts.items()
        if formats.seconds(value, name) != formats.seconds(DEFAULT_TIMEOUTS[name], name)
    ]
    if old.pop("dryRun", False):
        lost.append("dryRun")
    if not registration.pop("imagePullSerial", True):
        lost.append("nodeRegistration.imagePullSerial")
    if "kubeletExtraArgs" in registration:
        names = Counter(argument["name"] for argument in registration["kubeletExtraArgs"])
        lost += [f"nodeRegistration.kubeletExtraArgs: repeated {name}" for name, count in names.items() if count > 1]
        registration["kubeletExtraArgs"] = {arg["name"]: arg["value"] for arg in registration["kubeletExtraArgs"]}
    cause = f"kubeadm {version} reads v1beta3, which cannot express this"
    raise_all(Problem(cause, "remove it, or use kubeadm 1.31 or later", name) for name in lost)
    return old


def render(source: Any, version: Version) -> str:
    config = with_static_defaults(load(source))
    validate(config)
    return documents.dump(for_kubeadm(config, version))
