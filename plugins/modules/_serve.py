#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

DOCUMENTATION = r"""
module: _serve
short_description: Private. Serves one call of a run on a host
description:
  - Used by this collection's own plugins. It may change in any release.
author: The kubejoin.nodes maintainers (!UNKNOWN)
options:
  code:
    description: The collection's code for hosts, packed.
    type: str
    required: true
  table:
    description: The part of that code which lists the call.
    type: str
    required: true
  request:
    description: The call and its arguments, encoded.
    type: str
    required: true
"""

EXAMPLES = r"""
# Not for use in playbooks.
"""

RETURN = r"""
answer:
  description: The value of the call, or its problems, as JSON.
  type: str
  returned: always
"""

import sys

# The login's folder comes first on the path, and root must not run what lies there.
del sys.path[0]

import base64
import json
import os
import zlib
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

# A module in Ansible's JSONARGS style, because loading AnsibleModule takes three times as long as most calls.
_ARGUMENTS = r"""<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>"""
_PACKAGE = "kubejoin"


class _Importer:
    """Makes a package of the sources that came with the call."""

    def __init__(self, sources: dict[str, str]) -> None:
        self._sources = {_PACKAGE: "", **{f"{_PACKAGE}.{name}": source for name, source in sources.items()}}

    def find_spec(self, name: str, path: object, target: object = None) -> "ModuleSpec | None":
        if name not in self._sources:
            return None
        return ModuleSpec(name, self, is_package=name == _PACKAGE)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        exec(compile(self._sources[module.__name__], f"<{module.__name__}>", "exec"), vars(module))


def main() -> None:
    arguments = json.loads(_ARGUMENTS)
    # Without pipelining the request lies in this file, which Ansible removes only if its run lives to do so.
    if os.path.isabs(sys.argv[0]):
        os.unlink(sys.argv[0])
    sys.meta_path.insert(0, _Importer(json.loads(zlib.decompress(base64.b64decode(arguments["code"])))))
    handlers = import_module(f"{_PACKAGE}.{arguments['table']}").CALLS
    print(json.dumps({"answer": import_module(f"{_PACKAGE}.calls").answer(handlers, arguments["request"])}))


if __name__ == "__main__":
    main()
