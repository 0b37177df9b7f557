"""What every distribution tells its kubelet, and the values in it that are known only on the machine."""

from __future__ import annotations

import json

from ...module_utils.calls import Json
from ...module_utils.nodes import CONTROL_PLANE_LABEL
from .. import shell
from ..inputs import formats
from ..inputs.network import Endpoint
from ..model import NodeSpec

CONTROL_PLANE_TAINT = {"key": CONTROL_PLANE_LABEL, "effect": "NoSchedule"}
_EXAMPLE_IP = "192.0.2.1"


class Blanks:
    """Values of a YAML file that the script fills in. Until then each holds a valid example and a comment."""

    def __init__(self) -> None:
        self._blanks: list[tuple[str, str, str]] = []

    def _add(self, example: str, word: str, preparation: str = "") -> str:
        self._blanks.append((example, word, preparation))
        # No value of the user's can hold a NUL, so none can be taken for a blank.
        return f"\0{len(self._blanks)}"

    def node_name(self) -> str:
        return self._add("named-at-boot", '"$KUBEJOIN_NODE_NAME"')

    def node_ip(self) -> str:
        return self._add(_EXAMPLE_IP, '"$KUBEJOIN_NODE_IP"')

    def node_ips(self, before: str = "") -> str:
        return self._add(before + _EXAMPLE_IP, f'"{before}$KUBEJOIN_NODE_IPS"')

    def address(self, first: Endpoint, before: str = "") -> str:
        return self._add(f"{before}{first}", f'"{before}$KUBEJOIN_ADDRESS"')

    def text(self, value: str) -> str:
        if not formats.uses_instance_data(value):
            return value
        return self._add(value, '"$kubejoin_text"', f"{shell.call('kubejoin_instance_data', value)}; ")

    def mark(self, document: str) -> str:
        for number, (example, _, _) in enumerate(self._blanks, 1):
            document = document.replace(f' "\\0{number}"\n', f" {json.dumps(example)} # filled at boot: {number}\n")
        return document

    def filler(self, path: str) -> str:
        """The shell function `kubejoin_fill_blanks`."""
        lines = [
            f"{preparation}{shell.call('kubejoin_fill', path, number)} {word}\n"
            for number, (_, word, preparation) in enumerate(self._blanks, 1)
        ]
        return f"kubejoin_fill_blanks() {{\n{''.join(lines)}:\n}}\n"


def taints_of(spec: NodeSpec, otherwise: list[Json]) -> list[Json]:
    """The variable's taints beside those that the node would have anyway. An empty list means none at all."""
    wanted = spec.settings.taints
    if wanted == []:
        return []
    return list({(taint["key"], taint["effect"]): taint for taint in [*otherwise, *(wanted or ())]}.values())


def pins_its_address(spec: NodeSpec) -> bool:
    """Whether to tell the kubelet its address. A cloud provider knows better, unless the user has chosen."""
    settings = spec.settings
    chosen = settings.node_ip or settings.node_cidr or settings.node_interface
    return bool(chosen) or not (settings.kubelet_args.keys() & {"node-ip", "cloud-provider"})


def kubelet_arguments(spec: NodeSpec, blanks: Blanks) -> list[tuple[str, str]]:
    arguments = dict(spec.settings.kubelet_args)
    labels = [*(f"{key}={value}" for key, value in sorted(spec.labels.items())), *arguments.pop("node-labels", ())]
    if labels:
        arguments["node-labels"] = [",".join(labels)]
    pairs = [(name, blanks.text(value)) for name, values in arguments.items() for value in values]
    if pins_its_address(spec):
        pairs.append(("node-ip", ",".join(spec.ips) or blanks.node_ips()))
    return sorted(pairs, key=lambda pair: pair[0])
