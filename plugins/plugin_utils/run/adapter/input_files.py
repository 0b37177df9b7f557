"""Finding and reading the files that users name, vaulted ones included."""

import os
from collections.abc import Mapping
from typing import Any

from ansible.errors import AnsibleError
from ansible.parsing.dataloader import DataLoader

from ....module_utils.errors import refuse
from ...inputs import documents


class InputFiles:
    """Relative paths resolve as they do for `copy`, then beside the inventory, then in the current directory."""

    def __init__(self, loader: DataLoader, variables: Mapping[str, Any]) -> None:
        self._loader = loader
        searched = [*(variables.get("ansible_search_path") or ()), loader.get_basedir()]
        sources = variables.get("ansible_inventory_sources") or ()
        self._folders = [
            *(os.path.join(folder, below) for folder in searched for below in ("files", "")),
            *(source if os.path.isdir(source) else os.path.dirname(source) for source in sources),
            os.getcwd(),
        ]
        self._contents: dict[str, bytes] = {}

    def find(self, name: str, kind: str = "file") -> str:
        for folder in self._folders:
            path = os.path.join(folder, os.path.expanduser(name))
            if os.path.isfile(path) if kind == "file" else os.path.isdir(path):
                return "".join([os.path.abspath(path), ""])
        raise refuse(f"there is no {kind} {name}", "give an absolute path, or one relative to the inventory")

    def read(self, name: str) -> bytes:
        if name not in self._contents:
            path = self.find(name)
            if os.path.getsize(path) > documents.MAX_BYTES:
                raise documents.too_large()
            try:
                # The loader's public method would put a vaulted file on the disk, decrypted.
                self._contents[name] = bytes(self._loader._get_file_contents(path)[0])
            except AnsibleError, OSError:
                raise refuse(
                    f"cannot read {name}", "check its permissions; a vaulted file needs its password"
                ) from None
        return self._contents[name]
