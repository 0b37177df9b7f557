"""What a manifest says of a document's machines outside its bootstrap settings: patches, taints and the version."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from ....module_utils.errors import Problem, raise_all, refuse, within
from ....module_utils.protocol import Json
from ...inputs.readers import below, list_of, mapping, nearest, shown, text
from .common import title

# Fields of a control plane that no node would notice.
FOR_CONTROLLERS = (
    *("replicas", "machineNaming", "machineNamingStrategy", "remediation", "remediationStrategy"),
    *("rollout", "rolloutAfter", "rolloutBefore", "rolloutStrategy"),
)
_CONTROL_PLANE = "controlPlane"
_WORKER_CLASSES = {"machineDeploymentClass": "machineDeployments", "machinePoolClass": "machinePools"}


@dataclass(frozen=True)
class _Use:
    """A place in a ClusterClass that names a template."""

    selected_by: str  # the key in a patch's matchResources
    name: str
    template: str
    taints: list[Json]


def _at(value: Json, path: str) -> Any:
    *sections, last = path.split(".")
    walked = ""
    for key in sections:
        walked = below(walked, key)
        value = mapping(value.get(key) or {}, walked)
    return value.get(last)


def _entries(value: Json, path: str) -> list[Json]:
    return list_of(mapping)(_at(value, path) or [], path)


def _target(value: Json, *paths: str) -> str:
    """The title of what a reference names. Each API version has it at a path of its own."""
    titles = (f"{_at(value, f'{path}.kind')}/{_at(value, f'{path}.name')}" for path in paths if _at(value, path))
    return next(titles, "")


def _taints(value: Json, path: str) -> list[Json]:
    return [{key: entry for key, entry in taint.items() if key != "propagation"} for taint in _entries(value, path)]


def _of_kind(found: list[Json], *kinds: str) -> list[Json]:
    return [each for each in found if each.get("kind") in kinds]


def _uses(cluster_class: Json) -> Iterator[_Use]:
    if template := _target(cluster_class, "spec.controlPlane.templateRef", "spec.controlPlane.ref"):
        yield _Use(_CONTROL_PLANE, _CONTROL_PLANE, template, _taints(cluster_class, "spec.controlPlane.taints"))
    for selected_by, field in _WORKER_CLASSES.items():
        for workers in _entries(cluster_class, f"spec.workers.{field}"):
            template = _target(workers, "bootstrap.templateRef", "template.bootstrap.ref")
            yield _Use(selected_by, str(workers.get("class")), template, _taints(workers, "taints"))


def _selects(definition: Json, use: _Use) -> bool:
    path = f"selector.matchResources.{use.selected_by}"
    if use.selected_by == _CONTROL_PLANE:
        return bool(_at(definition, path))
    patterns = list_of(text)(_at(definition, f"{path}.names") or [], f"{path}.names")
    return any(fnmatchcase(use.name, pattern) for pattern in patterns)


def _reaches_the_node(operation: Json) -> bool:
    return str(operation.get("path")).removeprefix("/spec/template/spec/").partition("/")[0] not in FOR_CONTROLLERS


def _touches(patch: Json, document: Json, uses: list[_Use]) -> bool:
    own = [use for use in uses if use.template == title(document)]
    # A class that names no template of this kind is an excerpt, and may mean any.
    is_excerpt = not any(use.template.startswith(f"{document['kind']}/") for use in uses)
    if _at(patch, "external.generatePatchesExtension") or _at(patch, "external.generateExtension"):
        return bool(own)
    return any(
        _at(definition, "selector.kind") == document["kind"]
        and (is_excerpt or any(_selects(definition, use) for use in own))
        and any(map(_reaches_the_node, _entries(definition, "jsonPatches")))
        for definition in _entries(patch, "definitions")
    )


def check_patch_names(found: list[Json], skipped: Sequence[str]) -> None:
    patches = (patch for each in _of_kind(found, "ClusterClass") for patch in _entries(each, "spec.patches"))
    known = [str(patch.get("name")) for patch in patches]
    for name in skipped:
        if name not in known:
            fix = nearest(name, known) if known else "remove it"
            raise refuse(f"no ClusterClass in the manifest has a patch {shown(name)}", fix, "skip_patches")


def refuse_patches(document: Json, found: list[Json], skipped: Sequence[str]) -> None:
    """Their values and conditions are Go templates over a Cluster's variables, which only Cluster API can fill in."""
    problems = []
    for cluster_class in _of_kind(found, "ClusterClass"):
        with within(title(cluster_class)):
            uses = list(_uses(cluster_class))
            patches = [patch for patch in _entries(cluster_class, "spec.patches") if _touches(patch, document, uses)]
        for patch in patches:
            verb = "may change" if patch.get("enabledIf") or patch.get("external") else "changes"
            cause = f"the patch {patch.get('name')} of {title(cluster_class)} {verb} it, and patches are not applied"
            fix = "write what you need of it into the template or the variables, and name it in skip_patches"
            problems += [Problem(cause, fix)] if patch.get("name") not in skipped else []
    raise_all(problems)


def _taints_by_user(document: Json, found: list[Json]) -> Iterator[tuple[str, list[Json]]]:
    for each in _of_kind(found, "MachineDeployment", "MachineSet", "MachinePool", "Machine"):
        machine = "spec" if each["kind"] == "Machine" else "spec.template.spec"
        if _target(each, f"{machine}.bootstrap.configRef") == title(document):
            yield title(each), _taints(each, f"{machine}.taints")
    for each in _of_kind(found, "ClusterClass"):
        yield from (
            (f"{use.name} of {title(each)}", use.taints) for use in _uses(each) if use.template == title(document)
        )


def settings(document: Json, spec: Json, found: list[Json]) -> Json:
    users = dict(_taints_by_user(document, found))
    taints = next(iter(users.values()), [])
    if any(others != taints for others in users.values()):
        raise refuse(f"{', '.join(users)} use it with different taints", "keep one of them in the manifest")
    result = {
        "kubernetes_version": spec.get("version"),
        "taints": taints or _taints(spec, "machineTemplate.spec.taints"),
    }
    return {name: value for name, value in result.items() if value}
