"""Turning a Cluster API manifest into our settings."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ....module_utils.errors import refuse, within
from ....module_utils.protocol import Json
from ...inputs import documents, readers
from ...inputs.readers import anything, mapping, record
from . import kubeadm, machines, rke2
from .common import Secrets, title

_API_VERSIONS = ("v1beta1", "v1beta2")
_template = record({"template": record({"metadata": anything, "spec": mapping})})
_control_plane = record(
    {**dict.fromkeys((*machines.FOR_CONTROLLERS, "version", "machineTemplate"), anything), "kubeadmConfigSpec": mapping}
)


def _in_template(spec: Json) -> Json:
    return dict(_template(spec, "spec").get("template", {}).get("spec", {}))


def _in_control_plane(spec: Json) -> Json:
    found = _control_plane(spec, "spec").get("kubeadmConfigSpec", {})
    # As its controller does. The section also keeps these settings from being taken for a worker's.
    join = mapping(found.get("joinConfiguration") or {}, "joinConfiguration")
    return {**found, "joinConfiguration": {**join, "controlPlane": join.get("controlPlane") or {}}}


# Each kind, with the way from its `spec`, or its template's, to its bootstrap settings.
_KINDS: Mapping[str, tuple[Callable[[Json], Json], Callable[[Json, Secrets], Json]]] = {
    "KubeadmConfig": (dict, kubeadm.settings),
    "KubeadmConfigTemplate": (dict, kubeadm.settings),
    "KubeadmControlPlane": (_in_control_plane, kubeadm.settings),
    "KubeadmControlPlaneTemplate": (_in_control_plane, kubeadm.settings),
    "RKE2Config": (dict, rke2.settings),
    "RKE2ConfigTemplate": (dict, rke2.settings),
    "RKE2ControlPlane": (dict, rke2.settings),
    "RKE2ControlPlaneTemplate": (dict, rke2.settings),
}


def _choose(found: list[Json], name: str | None) -> Json:
    offered = [document for document in found if str(document.get("kind")) in _KINDS]
    chosen = [each for each in offered if not name or name in (title(each), title(each).partition("/")[2])]
    if not offered:
        raise refuse(f"the manifest has none of {', '.join(_KINDS)}", "give one that has")
    if len(chosen) != 1:
        raise refuse(f"{len(chosen)} documents match", f"choose one of {', '.join(map(title, offered))}", "name")
    return chosen[0]


def settings(source: Any, name: str | None, given_secrets: Json, skip_patches: Sequence[str] = ()) -> Json:
    found = documents.objects(documents.load_all(source) if isinstance(source, str) else source)
    document = _choose(found, name)
    machines.check_patch_names(found, skip_patches)
    with within(title(document)):
        readers.one_of(*_API_VERSIONS)(str(document.get("apiVersion")).rpartition("/")[2], "apiVersion")
        unwrap, convert = _KINDS[document["kind"]]
        spec = mapping(document.get("spec") or {}, "spec")
        spec = _in_template(spec) if document["kind"].endswith("Template") else spec
        # First, since a template may be incomplete without its patches.
        machines.refuse_patches(document, found, skip_patches)
        return {**convert(unwrap(spec), Secrets(given_secrets, found)), **machines.settings(document, spec, found)}
