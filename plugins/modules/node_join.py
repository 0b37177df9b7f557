#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

DOCUMENTATION = r"""
module: node_join
short_description: Join this host to a declared cluster
description:
  - Probes the host, leaves a member alone, refuses a host that cannot join, and otherwise joins it and waits until its
    Node is Ready.
  - It needs root, and no access to the cluster but the token. So it cannot set labels that a kubelet may not.
  - Join control planes one at a time, with C(serial=1). The role P(kubejoin.nodes.control_plane#role) does so.
version_added: 0.1.0
author: The kubejoin.nodes maintainers (!UNKNOWN)
extends_documentation_fragment:
  - kubejoin.nodes.common
  - kubejoin.nodes.common.node
"""

EXAMPLES = r"""
- name: Join as a worker
  kubejoin.nodes.node_join:
    settings: "{{ cluster.settings }}"
  become: true
  vars:
    kubejoin_token: "{{ minted.token }}"
"""

RETURN = r"""
node:
  description: The host's line of the plan, with C(host), C(role), C(action), C(name), C(address) and C(why).
  type: dict
  returned: success
notes:
  description: How a member differs from its settings.
  type: list
  elements: str
  returned: success
"""
