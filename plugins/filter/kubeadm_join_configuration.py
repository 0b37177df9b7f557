# SPDX-License-Identifier: Apache-2.0

DOCUMENTATION = r"""
name: kubeadm_join_configuration
short_description: Convert, default and validate a kubeadm JoinConfiguration
description:
  - Reads v1beta3 or v1beta4, applies kubeadm's static defaults, and writes the API version for the given kubeadm.
  - Stricter than kubeadm. An unknown or repeated field, a value that cannot work, or one that the older API version
    cannot express is an error that names the field.
  - The defaults that depend on the node (name, CRI socket, advertise address, taint) are left to kubeadm there.
version_added: 0.1.0
author: The kubejoin.nodes maintainers (!UNKNOWN)
positional: version
options:
  _input:
    description: A mapping, or the text of a file. Other kubeadm and component documents in the file are left out.
    type: raw
    required: true
  version:
    description: The version of the node's kubeadm, quoted. Up to 1.30 gives v1beta3, and from 1.31 v1beta4.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Write the configuration for kubeadm 1.34
  ansible.builtin.copy:
    content: "{{ lookup('ansible.builtin.file', 'join.yaml') | kubejoin.nodes.kubeadm_join_configuration('1.34') }}"
    dest: join-1.34.yaml
    mode: "0600"
  no_log: true
"""

RETURN = r"""
_value:
  description: One YAML document. It holds the token, so treat it as a secret.
  type: str
"""

from typing import Any

from ..plugin_utils.distributions.kubeadm import join_configuration
from ..plugin_utils.inputs import formats
from ..plugin_utils.run.adapter.filters import filter_errors
from ..plugin_utils.run.adapter.values import plain


def kubeadm_join_configuration(source: Any, version: Any) -> Any:
    with filter_errors("kubeadm_join_configuration"):
        return join_configuration.render(plain(source), formats.version(plain(version), "version"))


class FilterModule:
    def filters(self) -> dict[str, Any]:
        return {"kubeadm_join_configuration": kubeadm_join_configuration}
