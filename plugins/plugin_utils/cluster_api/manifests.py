"""Turning a Cluster API manifest into our settings."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ...module_utils.calls import Json
from ...module_utils.errors import refuse, within
from ..inputs import documents, readers
from . import kubeadm, rke2
from .common import Secrets

_API_VERSIONS = ("v1beta1", "v1beta2")
# Each kind, with the path from its `spec` to its bootstrap settings.
_KINDS: Mapping[str, tuple[tuple[str, ...], Callable[[Json, Secrets], Json]]] = {
    "KubeadmConfig": ((), kubeadm.settings),
    "KubeadmConfigTemplate": (("template", "spec"), kubeadm.settings),
    "KubeadmControlPlane": (("kubeadmConfigSpec",), kubeadm.settings),
    "RKE2Config": ((), rke2.settings),
    "RKE2ConfigTemplate": (("template", "spec"), rke2.settings),
    "RKE2ControlPlane": ((), rke2.settings),
}


def _title(document: Json) -> str:
    return f"{document['kind']}/{readers.mapping(document.get('metadata') or {}, 'metadata').get('name')}"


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
        path, convert = _KINDS[document["kind"]]
        top = spec = readers.mapping(document.get("spec") or {}, "spec")
        for key in path:
            spec = readers.mapping(spec.get(key) or {}, key)
        version = {"kubernetes_version": top["version"]} if "version" in top else {}
        return {**convert(spec, Secrets(given_secrets, found)), **version}
