# SPDX-License-Identifier: Apache-2.0

DOCUMENTATION = r"""
name: user_data
short_description: First-boot user-data that joins a machine to a declared cluster
description:
  - Renders what the roles would write, with no connection and no file.
  - Without C(node_name), the machine joins under its host name.
version_added: 0.1.0
author: The kubejoin.nodes maintainers (!UNKNOWN)
positional: role
options:
  _input:
    description:
      - The variables of the role P(kubejoin.nodes.worker#role) without their C(kubejoin_) prefix.
      - They must declare the cluster, with C(endpoint), C(kubernetes_version), C(ca_cert) and C(token).
        C(via) defaults to V(cloud-init).
    type: dict
    required: true
  role:
    description: What the node is to become.
    type: str
    choices: [worker, control_plane]
    default: worker
"""

EXAMPLES = r"""
- name: Write a worker's user-data
  ansible.builtin.copy:
    content: "{{ settings | kubejoin.nodes.user_data }}"
    dest: user-data
    mode: "0600"
  no_log: true
  vars:
    settings:
      endpoint: api.example.com:6443
      kubernetes_version: v1.34.3
      ca_cert_file: ca.crt
      token: "{{ join_token }}"
      labels: {example.com/rack: r1}
"""

RETURN = r"""
_value:
  description: The user-data. It holds the token, so treat it as a secret.
  type: str
"""

from typing import Any

from jinja2 import pass_context

from ..plugin_utils.inputs import readers
from ..plugin_utils.planning import standalone
from ..plugin_utils.run.adapter.filters import filter_errors, filter_files
from ..plugin_utils.run.adapter.values import plain


@pass_context
def user_data(context: Any, settings: Any, role: Any = "worker") -> Any:
    with filter_errors("user_data"):
        raw = readers.mapping(plain(settings), "settings")
        return standalone.user_data(raw, standalone.role(plain(role), "role"), filter_files(context).read)


class FilterModule:
    def filters(self) -> dict[str, Any]:
        return {"user_data": user_data}
