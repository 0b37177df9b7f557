"""The user's own config.yaml, as the base that the variables are laid over."""

from dataclasses import replace
from typing import Any

from ....module_utils.errors import Problem, raise_all, within
from ....module_utils.protocol import Json
from ...addresses import BY_ADDRESS
from ...inputs import formats, network
from ...model import Host
from .. import kubelet
from . import agreement, keys
from .flavours import Flavour

# These are written from the common settings, into which `read_settings` lifts them.
LIFTED = ("server", "token", "node-name", "node-ip", "node-label", "node-taint", "kubelet-arg")
_KUBEADM_ONLY = ("kubeadm_patches", "kubeadm_version", "certificate_key", "pki_dir")
_NO_WHOLE_NODE = ("leaves no whole control plane to verify", "join such a server by hand")
_REFUSED = {
    "token-file": ("would take the place of the pinned token", "give the token in kubejoin_token"),
    "with-node-id": ("would give the Node a name that nobody knows beforehand", "use kubejoin_node_name"),
    "cluster-reset": ("would cut this server's etcd off from the others", "remove it"),
    "config": ("would make the node read another file", "remove it"),
    **dict.fromkeys(("disable-agent", "disable-apiserver"), _NO_WHOLE_NODE),
}


def base_of(flavour: Flavour, host: Host) -> tuple[Json, list[str]]:
    with within(kubelet.base_setting(host.settings)):
        return keys.read(host.settings.base_documents or [], flavour.name, host.is_control_plane)


def data_dir_of(flavour: Flavour, host: Host) -> str:
    in_effect = agreement.with_drop_ins(flavour, host, base_of(flavour, host)[0])
    return str(in_effect.get("data-dir") or flavour.data_dir)


def read_settings(flavour: Flavour, host: Host) -> tuple[Host, list[str]]:
    settings, (base, unknown) = host.settings, base_of(flavour, host)
    source = kubelet.base_setting(settings)
    problems = [
        Problem("is for kubeadm", "remove it", f"kubejoin_{name}") for name in _KUBEADM_ONLY if getattr(settings, name)
    ]
    problems += [Problem(*why, f"{source}: {key}") for key, why in _REFUSED.items() if base.get(key)]
    raise_all([*problems, *kubelet.conflicts(settings)])

    arguments: dict[str, list[str]] = {}
    for argument in base.get("kubelet-arg", ()):
        name, _, value = argument.lstrip("-").partition("=")
        arguments.setdefault(formats.flag_name(name, f"{source}: kubelet-arg"), []).append(value or "true")
    arguments["node-labels"] = [*arguments.get("node-labels", ()), *base.get("node-label", ())]
    if base.get("cloud-provider-name"):
        arguments.setdefault("cloud-provider", [])
    settings = kubelet.merge_base(settings, arguments, base.get("node-name"), ",".join(base.get("node-ip", ())))
    changes: dict[str, Any] = {"token": settings.token or base.get("token")}
    if "server" in base and not settings.registration_method and not host.founds:
        address = network.endpoint(base["server"], f"{source}: server")
        changes.update(registration_method=BY_ADDRESS, registration_address=settings.registration_address or address)
    notes = [f"{', '.join(unknown)}: not known to us, and passed on as written"] if unknown else []
    in_effect = agreement.with_drop_ins(flavour, host, base)
    is_renamed = bool(in_effect.get(keys.NAME_FROM_METADATA)) or in_effect.get("cloud-provider-name") == "aws"
    if is_renamed:
        notes.append("its config makes RKE2 name the Node from the cloud's metadata, whatever other name is given")
    return replace(host, settings=replace(settings, **changes), named_by_distribution=is_renamed), notes
