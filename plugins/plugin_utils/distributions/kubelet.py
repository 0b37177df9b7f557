"""What every distribution tells its kubelet."""

import re
from dataclasses import replace
from typing import Any

from ...module_utils.errors import Problem
from ...module_utils.nodes import CONTROL_PLANE_LABEL
from ...module_utils.protocol import Json
from ..inputs import formats, network
from ..inputs.formats import Version
from ..inputs.variables import Settings
from ..model import NodeSpec

_CONTROL_PLANE_TAINT = {"key": CONTROL_PLANE_LABEL, "effect": "NoSchedule"}
_LABEL_ITEM = re.compile(r"(?:\{\{[^{}]*\}\}|[^,])+")


def base_setting(settings: Settings) -> str:
    return "kubejoin_distribution_config" if settings.distribution_config else "kubejoin_distribution_config_file"


def _chooses_its_address(settings: Settings) -> bool:
    return bool(settings.node_ip or settings.node_cidr or settings.node_interface)


def conflicts(settings: Settings) -> list[Problem]:
    twins = {
        "node-ip": ("node_ip, kubejoin_node_cidr or kubejoin_node_interface", _chooses_its_address(settings)),
        "hostname-override": ("node_name", settings.node_name),
        "register-with-taints": ("taints", settings.taints),
    }
    return [
        Problem(f"conflicts with kubejoin_{variable}", "keep one", f"kubejoin_kubelet_args.{flag}")
        for flag, (variable, is_set) in twins.items()
        if is_set and flag in settings.kubelet_args
    ]


def merge_base(
    settings: Settings, base_arguments: dict[str, list[str]], base_name: str | None, base_ips: str | None
) -> Settings:
    """Lay the variables over the base's arguments, and lift out the labels, name and address that the planner needs."""
    arguments = {**base_arguments, **settings.kubelet_args}
    written = [*base_arguments.get("node-labels", ()), *settings.kubelet_args.get("node-labels", ())]
    items = [item for value in written for item in _LABEL_ITEM.findall(value)]
    known = dict(item.partition("=")[::2] for item in items if not formats.uses_instance_data(item))
    arguments["node-labels"] = list(filter(formats.uses_instance_data, items))
    labels = formats.labels(known, "kubejoin_kubelet_args.node-labels") | settings.labels
    changes: dict[str, Any] = {"labels": labels, "kubelet_args": arguments}

    # The name has one home: an override that differed from it would get no certificate.
    override = "".join(arguments.pop("hostname-override", [])[-1:])
    if not (settings.node_name or settings.node_name_from) and (base_name or override):
        changes["node_name"] = formats.node_name_or_expression(base_name or override, base_setting(settings))
    ips = "".join(arguments.get("node-ip", [])[-1:]) or base_ips
    if _chooses_its_address(settings):
        arguments.pop("node-ip", None)
    elif ips and (formats.uses_instance_data(ips) or ips in ("0.0.0.0", "::")):
        arguments["node-ip"] = [ips]
    elif ips:
        changes["node_ip"] = network.node_ips(ips, "kubejoin_kubelet_args.node-ip")
        arguments.pop("node-ip", None)
    return replace(settings, **changes)


def taints_of(spec: NodeSpec, base: list[Json] | None) -> list[Json]:
    """The variable's taints beside the base's, or else beside the role's. An empty list means none at all."""
    wanted = spec.settings.taints
    if wanted == []:
        return []
    if base is None:
        base = [_CONTROL_PLANE_TAINT] if spec.host.is_control_plane and not spec.host.also_worker else []
    return list({(taint["key"], taint["effect"]): taint for taint in [*base, *(wanted or ())]}.values())


def pins_its_address(spec: NodeSpec) -> bool:
    """Whether to tell the kubelet its address. A cloud provider knows better, unless the user has chosen."""
    return _chooses_its_address(spec.settings) or not (
        spec.settings.kubelet_args.keys() & {"node-ip", "cloud-provider"}
    )


def skew(program: str, installed: Version, cluster: Version, may_lag: int) -> list[Problem]:
    fix = f"install {cluster}, or set kubejoin_prepare"
    if installed > cluster:
        return [Problem(f"{program}, {installed}, is newer than the cluster, {cluster}", fix)]
    if cluster.minor - installed.minor > may_lag:
        return [Problem(f"{program}, {installed}, is too far behind the cluster, {cluster}", fix)]
    return []
