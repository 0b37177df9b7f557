"""What kubeadm would discard at an upgrade: the difference between a host's files, and those that it generates."""

import json
import re
from typing import Any

from ....module_utils.errors import Problem, collecting, within
from ....module_utils.member_protocol import UpgradeFacts
from ....module_utils.protocol import Json
from ...inputs import documents

_KUBELET_FILE = "config.yaml"
# kubeadm's own doing: they differ between a founder and a joiner, or between its releases.
_NO_EDIT = re.compile(
    r"--(initial-cluster.*|experimental-(initial-corrupt-check|watch-progress-notify-interval)|flex-volume-plugin-dir)"
    r"|the (volume|mount) (flexvolume-dir|etc-pki|.*ca-certificates)"
    r"|apiVersion|kind|containerRuntimeEndpoint|cgroupDriver"
)
_COMPARED_BY_NAME = ("containers", "initContainers", "volumes", "command", "args", "env", "volumeMounts", "image")
_OF_ITS_RELEASE = re.compile(r"ports|priority|(liveness|readiness|startup)Probe\..*")
_UNSET: tuple[object, ...] = (None, "", "0", "0s", 0, [], {})


def _is_proxy(variable: Json) -> bool:
    return "value" in variable and bool(re.fullmatch(r"\w+_proxy", variable["name"], re.IGNORECASE))


def proxy_variables(facts: UpgradeFacts) -> dict[str, str]:
    """kubeadm copies those of its own environment into the manifests, so it is given the ones that are there."""
    text = facts["files"].get("kube-apiserver.yaml")
    variables = documents.load_one(text)["spec"]["containers"][0].get("env", ()) if text else ()
    return {each["name"]: each["value"] for each in variables if _is_proxy(each)}


def _of_pod(pod: Json) -> Json:
    spec = pod["spec"]
    container, *others = spec["containers"]
    words = [word.partition("=") for word in (*container.get("command", ()), *container.get("args", ()))]
    return {
        **{name: sorted(value for other, _, value in words if other == name) for name, _, _ in words},
        **{f"the variable {each['name']}": each for each in container.get("env", ()) if not _is_proxy(each)},
        **{f"the volume {each['name']}": each for each in spec.get("volumes", ())},
        **{f"the container {each['name']}": each for each in (*others, *spec.get("initContainers", ()))},
        **{f"the mount {each['name']}": each for each in container.get("volumeMounts", ())},
        **_leaves({key: pod.get("metadata", {}).get(key) for key in ("labels", "annotations")}),
        **_leaves({key: value for key, value in spec.items() if key not in _COMPARED_BY_NAME}),
        **_leaves({key: value for key, value in container.items() if key not in _COMPARED_BY_NAME}),
    }


def _leaves(value: Any, path: str = "") -> Json:
    if not isinstance(value, dict):
        # `false` is a choice, though it equals 0.
        return {} if value in _UNSET and value is not False else {path: json.dumps(value)}
    return {
        leaf: text for key, each in value.items() for leaf, text in _leaves(each, f"{path}.{key}".strip(".")).items()
    }


def _settings(name: str, text: str) -> Json:
    document = documents.load_one(text)
    return _leaves(document) if name == _KUBELET_FILE else _of_pod(document)


def _path(name: str) -> str:
    return f"/var/lib/kubelet/{name}" if name == _KUBELET_FILE else f"/etc/kubernetes/manifests/{name}"


def judge(facts: UpgradeFacts, is_same_release: bool) -> tuple[list[Problem], list[str]]:
    """What would be lost, and notes of what would be added. Only names are told, since a value may be secret."""
    problems: list[Problem] = []
    notes = []

    def counts(key: str) -> bool:
        return not (_NO_EDIT.fullmatch(key) or (not is_same_release and _OF_ITS_RELEASE.fullmatch(key)))

    for name, text in facts["files"].items():
        with collecting(problems), within(_path(name)):
            present = _settings(name, text)
            generated = [_settings(name, each[name]) for each in facts["generated"] if name in each] or [present]
            lost = [k for k, value in present.items() if counts(k) and all(each.get(k) != value for each in generated)]
            if lost:
                source = "kubelet-config" if name == _KUBELET_FILE else "kubeadm-config"
                fix = f"put that in the ConfigMap {source} or in kubejoin_kubeadm_patches, or undo it in the file"
                problems.append(Problem(f"kubeadm would discard these edits of {_path(name)}: {', '.join(lost)}", fix))
            # That may be a removal by hand, or the very purpose of a change to a ConfigMap.
            if is_same_release and (added := [key for key in generated[0] if counts(key) and key not in present]):
                notes.append(f"kubeadm will add to {_path(name)}: {', '.join(added)}")
    return problems, notes
