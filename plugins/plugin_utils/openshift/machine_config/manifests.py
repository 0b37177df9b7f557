"""Sorting a manifest folder's objects by what the machine-config-operator does with them."""

import base64
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ....module_utils.errors import Problem, collecting, raise_all, refuse, within
from ....module_utils.protocol import Json
from ...formats.ignition import config
from ...inputs import documents
from ...inputs.readers import (
    anything,
    list_of,
    mapping,
    mapping_of,
    matching,
    one_of,
    record,
    shown,
    strict_boolean,
    text,
)
from . import near_misses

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
# The kinds that shape the output, each with its group.
_USED = {
    **dict.fromkeys(("MachineConfig", "MachineConfigPool", "ControllerConfig", "MachineOSConfig"), GROUP),
    "APIServer": "config.openshift.io",
}
_PRE_BUILT = f"{GROUP}/pre-built-image"
_PULL_SECRET_TYPE = "kubernetes.io/dockerconfigjson"
_JSON_SPACE = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*")|\s+')

_name = matching(r"[A-Za-z0-9][-A-Za-z0-9_.]{0,199}", "a name of letters, digits, '-', '_' and '.'")
_image = matching(
    r"(?=localhost/|[^/]*[.:])[-A-Za-z0-9.:\[\]]+(/[a-z0-9][-a-z0-9_.]*)+(:\w[-\w.]*)?@sha256:[0-9a-f]{64}",
    "the image with its registry and digest: registry/name@sha256:<64 hexadecimal digits>",
)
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
    image_pools: list[tuple[str, str]] = field(default_factory=list)  # each pre-built image's file and pool
    pool_selectors: list[Any] = field(default_factory=list)  # of the kubelet and runtime configs
    misspelt: list[tuple[str, Problem]] = field(default_factory=list)  # by the kind that was meant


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
    # Only one ControllerConfig counts, so beside a right one a misspelt one does no harm.
    problems += [
        problem for kind, problem in manifests.misspelt if kind != "ControllerConfig" or not manifests.controller
    ]
    raise_all(problems)
    raise_all(
        Problem(
            f"there is no pool {shown(pool)}", "correct it, or add the pool", f"{origin}: spec.machineConfigPool.name"
        )
        for origin, pool in manifests.image_pools
        if pool not in manifests.pools
    )
    return manifests


def _file(manifests: Manifests, origin: str, manifest: Json) -> None:
    kind, metadata = text(manifest.get("kind"), "kind"), part(manifest, "metadata")
    api_version = text(manifest.get("apiVersion"), "apiVersion")
    group = api_version.rpartition("/")[0]
    title = f"{origin}: {kind}/{metadata.get('name', '')}"
    if (group, kind) == (GROUP, "MachineConfig"):
        manifests.configs.append(_machine_config(manifest, origin, manifests.dropped_fields))
    elif (group, kind) == (GROUP, "MachineConfigPool"):
        pool = Pool(_name(metadata.get("name"), "metadata.name"), origin, manifest)
        # The installer's folder has the built-in pools as well as the user's versions of them.
        if pool.name not in manifests.pools or not _is_built_in(pool):
            manifests.pools[pool.name] = pool
    elif (group, kind) == (GROUP, "MachineOSConfig") and part(metadata, "annotations").get(_PRE_BUILT):
        manifests.configs.append(image := _pre_built_image(manifest, origin))
        manifests.image_pools.append((origin, image.labels[ROLE]))
    elif (group, kind) == (GROUP, "ControllerConfig"):
        manifests.controller, manifests.controller_origin = manifest, origin
    elif (group, kind, metadata.get("name")) == ("config.openshift.io", "APIServer", "cluster"):
        manifests.tls_profile = part(manifest, "spec", "tlsSecurityProfile")
    elif (group, kind, metadata.get("name")) == ("", "Secret", "pull-secret"):
        manifests.pull_secret = (origin, manifest)
    elif near := near_misses.find(api_version, kind, _USED):
        manifests.misspelt.append((near[0], replace(near[1], setting=origin)))
        manifests.skipped.append(title)
    elif kind in _NOT_RENDERED and group.endswith(".openshift.io"):
        manifests.not_rendered.append(title)
        if kind in ("KubeletConfig", "ContainerRuntimeConfig"):
            manifests.pool_selectors.append(part(manifest, "spec").get("machineConfigPoolSelector"))
    else:
        manifests.skipped.append(title)


def _is_built_in(pool: Pool) -> bool:
    """A user's edited copy often keeps the label, so the spec must be untouched too."""
    untouched = {
        "machineConfigSelector": {"matchLabels": {ROLE: pool.name}},
        "nodeSelector": {"matchLabels": {f"node-role.kubernetes.io/{pool.name}": ""}},
    }
    return (
        f"{GROUP}/mco-built-in" in part(pool.manifest, "metadata", "labels") and pool.manifest.get("spec") == untouched
    )


def _pre_built_image(manifest: Json, origin: str) -> MachineConfig:
    """Under upstream's name, which decides its place in the merge."""
    pool = _name(part(manifest, "spec", "machineConfigPool").get("name"), "spec.machineConfigPool.name")
    image = _image(part(manifest, "metadata", "annotations")[_PRE_BUILT], f"metadata.annotations.{_PRE_BUILT}")
    return MachineConfig(f"10-prebuiltimage-osimageurl-{pool}", origin, {ROLE: pool}, None, {"osImageURL": image})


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
    except KeyError, TypeError, ValueError, RecursionError:
        raise refuse(
            "data[.dockerconfigjson] is not the base64 of a JSON object", "encode the pull secret there"
        ) from None
    return _JSON_SPACE.sub(lambda match: match[1] or "", content)
