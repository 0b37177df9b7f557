"""Sorting a manifest folder's objects by what the machine-config-operator does with them."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ....module_utils.errors import Problem, collecting, raise_all, refuse, within
from ....module_utils.protocol import Json
from ...formats.ignition import config
from ...inputs import documents
from ...inputs.readers import anything, list_of, mapping, mapping_of, matching, one_of, record, strict_boolean, text

GROUP = "machineconfiguration.openshift.io"
API_VERSION = f"{GROUP}/v1"
ROLE = f"{GROUP}/role"
GENERATED = f"{GROUP}/generated-by-controller-version"
# From these, upstream generates further MachineConfigs in Go code.
_NOT_RENDERED = [
    "KubeletConfig",
    "ContainerRuntimeConfig",
    "FeatureGate",
    "Node",
    "Image",
    "ImageContentSourcePolicy",
    "ImageDigestMirrorSet",
    "ImageTagMirrorSet",
    "ImagePolicy",
    "ClusterImagePolicy",
    "MachineOSConfig",
    "OSImageStream",
    "InternalReleaseImage",
]
_PULL_SECRET_TYPE = "kubernetes.io/dockerconfigjson"
_JSON_SPACE = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*")|\s+')

_name = matching(r"[A-Za-z0-9][-A-Za-z0-9_.]{0,199}", "a name of letters, digits, '-', '_' and '.'")
_strings = mapping_of(text, lambda value, path: "" if value is None else text(value, path))
_spec = record(
    {
        "config": anything,
        "kernelArguments": list_of(text),
        "extensions": list_of(text),
        "fips": strict_boolean,
        "kernelType": one_of("", "default", "realtime", "64k-pages"),
        "osImageURL": text,
        "baseOSExtensionsContainerImage": text,
    }
)


@dataclass(frozen=True)
class MachineConfig:
    name: str
    origin: str  # its file
    labels: Mapping[str, str]
    ignition: Json | None = field(repr=False)
    spec: Json = field(repr=False)
    generated: bool = False


@dataclass(frozen=True)
class Pool:
    name: str
    origin: str
    manifest: Json


@dataclass
class Manifests:
    configs: list[MachineConfig] = field(default_factory=list)
    pools: dict[str, Pool] = field(default_factory=dict)
    controller: Json = field(default_factory=dict, repr=False)
    controller_origin: str = ""
    tls_profile: Json = field(default_factory=dict)
    pull_secret: tuple[str, Json] | None = field(default=None, repr=False)
    skipped: list[str] = field(default_factory=list)
    not_rendered: list[str] = field(default_factory=list)
    dropped_fields: list[str] = field(default_factory=list)


def part(parent: Json, *keys: str) -> Json:
    """The mapping at these keys; empty where it is absent."""
    for key in keys:
        parent = mapping(parent.get(key) or {}, key)
    return parent


def read(files: Mapping[str, bytes]) -> Manifests:
    manifests = Manifests()
    problems: list[Problem] = []
    for origin, content in sorted(files.items()):
        with collecting(problems), within(origin):
            for manifest in documents.objects(documents.load_all(content)):
                _file(manifests, origin, manifest)
    raise_all(problems)
    return manifests


def _file(manifests: Manifests, origin: str, manifest: Json) -> None:
    kind, metadata = text(manifest.get("kind"), "kind"), part(manifest, "metadata")
    group = text(manifest.get("apiVersion"), "apiVersion").rpartition("/")[0]
    title = f"{origin}: {kind}/{metadata.get('name', '')}"
    if (group, kind) == (GROUP, "MachineConfig"):
        manifests.configs.append(_machine_config(manifest, origin, manifests.dropped_fields))
    elif (group, kind) == (GROUP, "MachineConfigPool"):
        pool = Pool(_name(metadata.get("name"), "metadata.name"), origin, manifest)
        # The installer's folder has the built-in pools as well as the user's versions of them.
        if pool.name not in manifests.pools or f"{GROUP}/mco-built-in" not in part(metadata, "labels"):
            manifests.pools[pool.name] = pool
    elif (group, kind) == (GROUP, "ControllerConfig"):
        manifests.controller, manifests.controller_origin = manifest, origin
    elif (group, kind, metadata.get("name")) == ("config.openshift.io", "APIServer", "cluster"):
        manifests.tls_profile = part(manifest, "spec", "tlsSecurityProfile")
    elif (group, kind, metadata.get("name")) == ("", "Secret", "pull-secret"):
        manifests.pull_secret = (origin, manifest)
    elif kind in _NOT_RENDERED and group.endswith(".openshift.io"):
        manifests.not_rendered.append(title)
    else:
        manifests.skipped.append(title)


def _machine_config(manifest: Json, origin: str, dropped_fields: list[str]) -> MachineConfig:
    metadata, spec = part(manifest, "metadata"), _spec(manifest.get("spec") or {}, "spec")
    ignition, dropped = None, list[str]()
    if given := spec.pop("config", None):
        with within("spec.config"):
            ignition = config.read(mapping(given, ""), dropped)
    dropped_fields += [f"{origin}: spec.config.{path}" for path in dropped]
    name, labels = _name(metadata.get("name"), "metadata.name"), _strings(part(metadata, "labels"), "metadata.labels")
    return MachineConfig(name, origin, labels, ignition, spec, bool(part(metadata, "annotations").get(GENERATED)))


def pull_secret(manifest: Any) -> str:
    """Its JSON with the space between tokens removed, as upstream writes it to the node."""
    secret = mapping(manifest, "")
    if (secret.get("kind"), secret.get("type")) != ("Secret", _PULL_SECRET_TYPE):
        raise refuse(f"not a Secret of the type {_PULL_SECRET_TYPE}", "make it with `oc create secret docker-registry`")
    try:
        content = base64.b64decode(part(secret, "data")[".dockerconfigjson"]).decode()
        mapping(json.loads(content), "data")
    except (KeyError, TypeError, ValueError, RecursionError):
        raise refuse(
            "data[.dockerconfigjson] is not the base64 of a JSON object", "encode the pull secret there"
        ) from None
    return _JSON_SPACE.sub(lambda match: match[1] or "", content)
