"""Turning a Cluster API manifest into our settings."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ....module_utils.errors import refuse, within
from ....module_utils.protocol import Json
from ...inputs import documents, readers
from ...inputs.readers import anything, mapping, record
from . import kubeadm, rke2
from .common import Secrets

_API_VERSIONS = ("v1beta1", "v1beta2")
_ABOUT_MACHINES = ("replicas", "version", "machineTemplate", "machineNaming", "machineNamingStrategy")
_ABOUT_ROLLOUTS = ("rollout", "rolloutAfter", "rolloutBefore", "rolloutStrategy", "remediation", "remediationStrategy")
_template = record({"template": record({"metadata": anything, "spec": mapping})})
_control_plane = record({**dict.fromkeys((*_ABOUT_MACHINES, *_ABOUT_ROLLOUTS), anything), "kubeadmConfigSpec": mapping})


def _in_template(spec: Json) -> Json:
    return dict(_template(spec, "spec").get("template", {}).get("spec", {}))


def _in_control_plane(spec: Json) -> Json:
    found = _control_plane(spec, "spec").get("kubeadmConfigSpec", {})
    # As its controller does. The section also keeps these settings from being taken for a worker's.
    join = mapping(found.get("joinConfiguration") or {}, "joinConfiguration")
    return {**found, "joinConfiguration": {**join, "controlPlane": join.get("controlPlane") or {}}}


# Each kind, with the way from its `spec` to its bootstrap settings.
_KINDS: Mapping[str, tuple[Callable[[Json], Json], Callable[[Json, Secrets], Json]]] = {
    "KubeadmConfig": (dict, kubeadm.settings),
    "KubeadmConfigTemplate": (_in_template, kubeadm.settings),
    "KubeadmControlPlane": (_in_control_plane, kubeadm.settings),
    "RKE2Config": (dict, rke2.settings),
    "RKE2ConfigTemplate": (_in_template, rke2.settings),
    "RKE2ControlPlane": (dict, rke2.settings),
}


def _of_its_machines(spec: Json) -> Json:
    machine = mapping(
        mapping(spec.get("machineTemplate") or {}, "machineTemplate").get("spec") or {}, "machineTemplate"
    )
    taints = readers.list_of(mapping)(machine.get("taints") or [], "machineTemplate.spec.taints")
    found = {
        "kubernetes_version": spec.get("version"),
        "taints": [{key: value for key, value in taint.items() if key != "propagation"} for taint in taints],
    }
    return {name: value for name, value in found.items() if value}


def _title(document: Json) -> str:
    return f"{document['kind']}/{mapping(document.get('metadata') or {}, 'metadata').get('name')}"


def _choose(found: list[Json], name: str | None) -> Json:
    offered = [document for document in found if str(document.get("kind")) in _KINDS]
    chosen = [each for each in offered if not name or name in (_title(each), _title(each).partition("/")[2])]
    if not offered:
        raise refuse(f"the manifest has none of {', '.join(_KINDS)}", "give one that has")
    if len(chosen) != 1:
        raise refuse(f"{len(chosen)} documents match", f"choose one of {', '.join(map(_title, offered))}", "name")
    return chosen[0]


def settings(source: Any, name: str | None, given_secrets: Json) -> Json:
    found = documents.objects(documents.load_all(source) if isinstance(source, str) else source)
    document = _choose(found, name)
    with within(_title(document)):
        readers.one_of(*_API_VERSIONS)(str(document.get("apiVersion")).rpartition("/")[2], "apiVersion")
        unwrap, convert = _KINDS[document["kind"]]
        spec = mapping(document.get("spec") or {}, "spec")
        return {**convert(unwrap(spec), Secrets(given_secrets, found)), **_of_its_machines(spec)}
