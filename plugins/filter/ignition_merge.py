# SPDX-License-Identifier: Apache-2.0

DOCUMENTATION = r"""
name: ignition_merge
short_description: Merge Ignition configs exactly as Ignition does
description:
  - Each child wins over what came before, field by field. Every input is validated first.
  - Reads specs 3.0 to 3.6, and 2.2 as OpenShift's machine-config-operator does. The result has the newest input's spec.
  - As upstream, a child that replaces a file's source inherits the parent's compression and hash. Where the result
    is one that Ignition would refuse, the filter gives it with a warning that names the field.
version_added: 0.1.0
author: The kubejoin.nodes maintainers (!UNKNOWN)
positional: _children
options:
  _input:
    description: The parent, as a mapping or as text.
    type: raw
    required: true
  _children:
    description: The children, in order, each as an argument of its own.
    type: raw
"""

EXAMPLES = r"""
- name: Enable a unit on top of a base
  ansible.builtin.assert:
    that: (base | kubejoin.nodes.ignition_merge(child)).systemd.units[0].enabled
  vars:
    base: {ignition: {version: 3.2.0}, systemd: {units: [{name: a.service, enabled: false}]}}
    child: {ignition: {version: 3.4.0}, systemd: {units: [{name: a.service, enabled: true}]}}
"""

RETURN = r"""
_value:
  description: The merged config.
  type: dict
"""

from functools import reduce
from typing import Any

from ..module_utils.errors import JoinError, within
from ..plugin_utils.formats.ignition import config, merge
from ..plugin_utils.run.adapter.filters import filter_errors, warn
from ..plugin_utils.run.adapter.values import plain


def ignition_merge(parent: Any, *children: Any) -> Any:
    with filter_errors("ignition_merge"):
        configs = []
        for number, source in enumerate((parent, *children)):
            with within(f"child {number}" if number else "parent"):
                configs.append(config.read(plain(source)))
    merged = reduce(merge.merge, configs)
    try:
        config.validate(merged)
    except JoinError as error:
        warn(f"ignition_merge: Ignition will refuse the result: {error}")
    return merged


class FilterModule:
    def filters(self) -> dict[str, Any]:
        return {"ignition_merge": ignition_merge}
