"""One pool's rendered MachineConfig: selecting, merging and naming."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ....module_utils.errors import JoinError, Problem, raise_all, refuse, within
from ....module_utils.protocol import Json
from ...formats.ignition import config, merge
from ...formats.ignition.schema import CONFIG, ListOf, Object
from ...inputs.readers import list_of, mapping_of, one_of, record, text
from . import naming
from .manifests import API_VERSION, GROUP, ROLE, MachineConfig, Pool, part

_INTERNAL_MINOR = 5
# Of any release, since the manifests need not say which theirs is. wasm went in 4.22.
_EXTENSIONS = (
    "two-node-ha",
    "ipsec",
    "usbguard",
    "kerberos",
    "kernel-devel",
    "sandboxed-containers",
    "sysstat",
    "wasm",
)
_IMAGES = {"osImageURL": "baseOSContainerImage", "baseOSExtensionsContainerImage": "baseOSExtensionsContainerImage"}
_requirement = record(
    {"key": text, "operator": one_of("In", "NotIn", "Exists", "DoesNotExist"), "values": list_of(text)},
    required=("key", "operator"),
)
_selector = record({"matchLabels": mapping_of(text, text), "matchExpressions": list_of(_requirement)})


@dataclass(frozen=True)
class Rendered:
    name: str
    config: Json = field(repr=False)
    pool: Json
    sources: list[str]
    winners: dict[str, str]  # for each path and unit, the config that has the last word on it


def _matcher(value: Any, path: str) -> Callable[[Mapping[str, str]], bool]:
    selector = _selector(value or {}, path)
    exact = [
        {"key": key, "operator": "In", "values": [wanted]} for key, wanted in selector.get("matchLabels", {}).items()
    ]
    requirements = [*exact, *selector.get("matchExpressions", ())]
    if not requirements:
        raise refuse("empty, which selects nothing", f"select by the label {ROLE}", path)
    if any(bool(each.get("values")) != each["operator"].endswith("In") for each in requirements):
        raise refuse("In and NotIn need values, and the other operators take none", "correct it", path)

    def holds(requirement: Json, labels: Mapping[str, str]) -> bool:
        key, operator = requirement["key"], requirement["operator"]
        present = labels.get(key) in requirement["values"] if operator.endswith("In") else key in labels
        return present == (operator in ("In", "Exists"))

    return lambda labels: all(holds(requirement, labels) for requirement in requirements)


def _is_selected(pool: Pool, selectors: Iterable[Any]) -> bool:
    for selector in selectors:
        # It belongs to an object that we do not render, so its faults are not ours to report.
        with suppress(JoinError):
            if _matcher(selector, "")(part(pool.manifest, "metadata", "labels")):
                return True
    return False


def render(
    pool: Pool, configs: Iterable[MachineConfig], controller: Json, pool_selectors: Iterable[Any] = ()
) -> Rendered:
    with within(f"{pool.origin}: pool {pool.name}"):
        spec = part(pool.manifest, "spec")
        selects = _matcher(spec.get("machineConfigSelector"), "spec.machineConfigSelector")
        # The workers' come first, so that a custom pool's own win over those that it inherits.
        chosen = sorted(
            (c for c in configs if selects(c.labels)), key=lambda c: (c.labels.get(ROLE) != "worker", c.name)
        )
        # Upstream would fill such a pool with a config that it generates for the pool's own role.
        if not chosen and not (selects({ROLE: pool.name}) and _is_selected(pool, pool_selectors)):
            raise refuse("matches no MachineConfig", "correct it, or add one", "spec.machineConfigSelector")
        raise_all(
            Problem(f"selects {each.origin}, which has no labels", "label it") for each in chosen if not each.labels
        )
        merged = merged_spec(chosen, part(controller, "spec"))
        has_own_image = merged["osImageURL"] != part(controller, "spec").get("baseOSContainerImage", "")
        if has_own_image and part(spec, "osImageStream").get("name"):
            cause = "does not go with an osImageURL or a pre-built image for the same pool"
            raise refuse(cause, "remove one", "spec.osImageStream")
    name = f"rendered-{pool.name}-{naming.digest(merged)}"
    annotations = {
        key: value
        for key, value in part(controller, "metadata", "annotations").items()
        if key == f"{GROUP}/release-image-version"
    }
    if has_own_image:
        annotations[f"{GROUP}/os-image-url-overridden"] = "true"
    owner = {"apiVersion": API_VERSION, "kind": "MachineConfigPool", "name": pool.name, "uid": ""}
    metadata = {
        "name": name,
        "annotations": annotations,
        "ownerReferences": [{**owner, "controller": True, "blockOwnerDeletion": True}],
    }
    sources = [{"apiVersion": API_VERSION, "kind": "MachineConfig", "name": each.name} for each in chosen]
    current = {"configuration": {"name": name, "source": sources}}
    return Rendered(
        name,
        {"apiVersion": API_VERSION, "kind": "MachineConfig", "metadata": metadata, "spec": merged},
        {**pool.manifest, "spec": {**spec, **current}, "status": {**part(pool.manifest, "status"), **current}},
        [each.name for each in chosen],
        {key: each.name for each in chosen for key in _written_by(each.ignition or {})},
    )


def _written_by(ignition: Json) -> list[str]:
    nodes = [
        node["path"] for kind in ("files", "directories", "links") for node in ignition.get("storage", {}).get(kind, ())
    ]
    return [*nodes, *(unit["name"] for unit in ignition.get("systemd", {}).get("units", ()))]


def merged_spec(chosen: list[MachineConfig], controller_spec: Json) -> Json:
    special_kernels = [
        each.spec["kernelType"] for each in chosen if each.spec.get("kernelType", "") not in ("", "default")
    ]
    spec: Json = {
        "config": _with_every_object(_merged_ignition(chosen), CONFIG),
        **{
            key: [item for each in chosen for item in each.spec.get(key, ())]
            for key in ("extensions", "kernelArguments")
        },
        "fips": any(each.spec.get("fips") for each in chosen),
        "kernelType": ["default", *special_kernels][-1],
    }
    for key, default in _IMAGES.items():
        overrides = [each.spec[key] for each in chosen if each.spec.get(key) and not each.generated]
        spec[key] = [text(controller_spec.get(default) or "", default), *overrides][-1]
    problems = [
        Problem(f"the extension {name} is not known", f"use one of {', '.join(_EXTENSIONS)}", each.origin)
        for each in chosen
        for name in each.spec.get("extensions", ())
        if name not in _EXTENSIONS and each.ignition
    ]
    if special_kernels and "kernel-devel" in spec["extensions"]:
        problems.append(Problem(f"kernel-devel does not go with the kernel type {spec['kernelType']}", "remove one"))
    raise_all(problems)
    return spec


def _files(ignition: Json) -> list[Json]:
    files: list[Json] = ignition.get("storage", {}).get("files", [])
    return files


def _with_files(ignition: Json, files: list[Json]) -> Json:
    return {**ignition, "storage": {**ignition.get("storage", {}), "files": files}}


def _merge_all(merged: Json, children: list[Json]) -> Json:
    """Each child meets only the files that it names, or a pool's work would grow with the square of its size."""
    files = {file["path"]: file for file in _files(merged)}
    for child in children:
        storage = child.get("storage", {})
        named = {entry["path"] for kind in ("files", "directories", "links") for entry in storage.get(kind, ())}
        # New contents must not inherit the old compression and hash. Upstream keeps the hash, and drops the
        # compression even where only the mode changes; both give a config that cannot boot.
        replaced = {file["path"] for file in _files(child) if "source" in file.get("contents", {})}
        met = [{**files[path], "contents": {}} if path in replaced else files[path] for path in named if path in files]
        merged = merge.merge(_with_files(merged, met), child)
        left = {file["path"]: file for file in _files(merged)}
        for path in named - left.keys():
            files.pop(path, None)
        files |= left
    # The merge with nothing puts the fields back in their order, and drops those that are empty.
    return merge.merge(
        _with_files(merged, list(map(_without_blank_compression, files.values()))), config.at_minor({}, 0)
    )


def _merged_ignition(chosen: list[MachineConfig]) -> Json:
    merged = (chosen[0].ignition if chosen else None) or config.at_minor({}, _INTERNAL_MINOR)
    if children := [each.ignition for each in chosen[1:] if each.ignition]:
        merged = _merge_all(merged, children)
    # A running cluster overwrites every file, so a new node must too. Ignition allows that only with a source.
    if files := [{"overwrite": True, **f} if "source" in f.get("contents", {}) else f for f in _files(merged)]:
        merged = _with_files(merged, files)
    merged = config.at_minor(merged, _INTERNAL_MINOR)
    with within("once merged"):
        config.validate(merged)
    special = (file["path"] for file in _files(merged) if file.get("mode", 0) > 0o777)
    raise_all(Problem("its mode is above 0777", "write the mode in decimal: 0644 is 420", path) for path in special)
    return merged


def _without_blank_compression(file: Json) -> Json:
    contents = {key: value for key, value in file.get("contents", {}).items() if (key, value) != ("compression", "")}
    return {**file, "contents": contents}


def _with_every_object(entry: Json, kind: Object) -> Json:
    """As Go writes it, which is what the name is a hash of."""
    filled = dict(entry)
    for name, declared in kind.fields.items():
        if isinstance(declared.kind, Object):
            filled[name] = _with_every_object(entry.get(name, {}), declared.kind)
        elif isinstance(declared.kind, ListOf) and isinstance(declared.kind.item, Object) and name in entry:
            filled[name] = [_with_every_object(item, declared.kind.item) for item in entry[name]]
    # Go leaves out a partition number of 0.
    return {name: value for name, value in filled.items() if (name, value) != ("number", 0)}
