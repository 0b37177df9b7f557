"""The user's own JoinConfiguration, as the base that the variables are laid over."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from ....module_utils.calls import Json
from ....module_utils.errors import Problem, raise_all, within
from ...addresses import BY_ADDRESS
from ...inputs import formats, network
from ...inputs.variables import Settings
from ...model import Host
from . import init_configuration, join_configuration
from .schema import KIND

_LABEL_ITEM = re.compile(r"(?:\{\{.*?\}\}|[^,])+")


def setting_name(settings: Settings) -> str:
    return "kubejoin_distribution_config" if settings.distribution_config else "kubejoin_distribution_config_file"


def base_of(host: Host) -> Json:
    """In the shape of a JoinConfiguration, for a founder too: its InitConfiguration is laid over what it can use."""
    with within(setting_name(host.settings)):
        kinds = join_configuration.by_kind(host.settings.base_documents or [])
        base = join_configuration.read(kinds[KIND]) if KIND in kinds else {}
        if not host.founds:
            return base
        usable = {key: value for key, value in base.items() if key not in ("discovery", "skipPhases")}
        return {**usable, **init_configuration.read_init(kinds.get(init_configuration.INIT, {}))[0]}


def absorb(host: Host) -> tuple[Host, list[str]]:
    """Lift into the common settings whatever the planner must know, so that it reads one place only."""
    settings, base = host.settings, base_of(host)
    raise_all(_conflicts(host, base))
    registration, discovery = base.get("nodeRegistration", {}), base.get("discovery", {})
    by_token, control_plane = discovery.get("bootstrapToken", {}), base.get("controlPlane", {})

    arguments: dict[str, list[str]] = {}
    for argument in registration.get("kubeletExtraArgs", ()):
        arguments.setdefault(argument["name"], []).append(argument["value"])
    labels, late_labels = _split_labels(arguments.pop("node-labels", []) + settings.kubelet_args.get("node-labels", []))
    arguments.update(settings.kubelet_args)
    arguments["node-labels"] = late_labels
    token = settings.token or by_token.get("token") or discovery.get("tlsBootstrapToken")
    changes: dict[str, Any] = {
        "token": token and formats.token(token, "kubejoin_token"),
        "labels": {**labels, **settings.labels},
        "kubelet_args": arguments,
        "certificate_key": settings.certificate_key or control_plane.get("certificateKey"),
    }
    # The name has one home: an override that differed from it would get no certificate.
    name = settings.node_name or registration.get("name") or "".join(arguments.get("hostname-override", [])[-1:])
    arguments.pop("hostname-override", None)
    if name and (settings.node_name or not settings.node_name_from):
        changes["node_name"] = formats.node_name_or_expression(name, "kubejoin_kubelet_args.hostname-override")
    if settings.node_ip or settings.node_cidr or settings.node_interface:
        arguments.pop("node-ip", None)
    else:
        own_ips = "".join(arguments.get("node-ip", [])[-1:])
        own_ips = own_ips or control_plane.get("localAPIEndpoint", {}).get("advertiseAddress")
        if own_ips and not formats.uses_instance_data(own_ips) and own_ips not in ("0.0.0.0", "::"):
            changes["node_ip"] = network.node_ips(own_ips, "kubejoin_kubelet_args.node-ip")
            arguments.pop("node-ip", None)
    if "apiServerEndpoint" in by_token and not settings.registration_method:
        address = network.endpoint(by_token["apiServerEndpoint"], "")
        changes.update(registration_method=BY_ADDRESS, registration_address=settings.registration_address or address)

    unread = [kind for kind in join_configuration.by_kind(settings.base_documents or []) if kind != KIND]
    notes = (
        [f"kubeadm join does not read {', '.join(unread)}; use kubejoin_kubeadm_patches"]
        if unread and not settings.create
        else []
    )
    return replace(host, settings=replace(settings, **changes)), notes


def _split_labels(values: list[str]) -> tuple[dict[str, str], list[str]]:
    """The labels in --node-labels, and apart from them those that are known only at boot."""
    items = [item for value in values for item in _LABEL_ITEM.findall(value)]
    known = dict(item.partition("=")[::2] for item in items if not formats.uses_instance_data(item))
    late = [item for item in items if formats.uses_instance_data(item)]
    return formats.labels(known, "kubejoin_kubelet_args.node-labels"), late


def _conflicts(host: Host, base: Json) -> list[Problem]:
    settings, source, problems = host.settings, setting_name(host.settings), []
    if "controlPlane" in base and not host.is_control_plane:
        fix = "remove the section, or move the host to the control-plane group"
        problems.append(Problem("controlPlane is set, but this host is a worker", fix, source))
    if base.get("dryRun"):
        problems.append(Problem("dryRun would join nothing", "remove it, and use --check", source))
    if "file" in base.get("discovery", {}) and settings.registration_method:
        fix = "remove one of the two: with file discovery, the file names the server"
        problems.append(Problem(f"conflicts with discovery.file in {source}", fix, "kubejoin_registration_method"))
    for flag, variable, value in (
        (
            "node-ip",
            "node_ip, node_cidr or node_interface",
            settings.node_ip or settings.node_cidr or settings.node_interface,
        ),
        ("hostname-override", "node_name", settings.node_name),
        ("register-with-taints", "taints", settings.taints),
    ):
        if value and flag in settings.kubelet_args:
            problems.append(Problem(f"conflicts with kubejoin_{variable}", "keep one", f"kubejoin_kubelet_args.{flag}"))
    for index, patch in enumerate(settings.kubeadm_patches):
        where, wanted = f"kubejoin_kubeadm_patches[{index}]", list if patch.get("type") == "json" else dict
        if patch["target"] != "kubeletconfiguration" and not host.is_control_plane:
            problems.append(Problem(f"a worker has no {patch['target']}", "set it for control planes only", where))
        if not isinstance(patch["patch"], wanted):
            fix = "write a list of operations for the type json, and a mapping for the others"
            problems.append(Problem("the patch does not fit its type", fix, where))
    return problems
