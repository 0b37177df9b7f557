"""Values in a node's configuration that are known only on the machine."""

import json

from .. import shell
from ..inputs import formats
from ..inputs.network import Endpoint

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

    def node_ips(self) -> str:
        return self._add(_EXAMPLE_IP, '"$KUBEJOIN_NODE_IPS"')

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

    def filler(self, path: str) -> shell.Library:
        """The shell function `kubejoin_fill_blanks`."""
        lines = [
            f"  {preparation}{shell.call('kubejoin_fill', path, number)} {word}\n"
            for number, (_, word, preparation) in enumerate(self._blanks, 1)
        ]
        traits = shell.traits(blanks=lines, instance_data=any(preparation for _, _, preparation in self._blanks))
        return traits | shell.Library((f"kubejoin_fill_blanks() {{\n{''.join(lines)}}}\n",) if lines else ())
