#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

DOCUMENTATION = r"""
module: join_token
short_description: Make or revoke a host's expiring join token
description:
  - Keeps one bootstrap token for a host. A second run gives the same token, and extends it once half its life is over.
  - With O(state=present), the task must have C(no_log=true), since Ansible would print the token at C(-vvv).
version_added: 0.1.0
author: The kubejoin.nodes maintainers (!UNKNOWN)
extends_documentation_fragment:
  - kubejoin.nodes.common
  - kubejoin.nodes.common.kubeconfig
options:
  name:
    description: Whom the token is for. By default the task's inventory host.
    type: str
  state:
    description: V(absent) revokes every token that this collection made for O(name).
    type: str
    choices: [present, absent]
    default: present
  ttl:
    description: How long the token lives.
    type: str
    default: 15m
"""

EXAMPLES = r"""
- name: Make a token for this host
  kubejoin.nodes.join_token:
    ttl: 10m
  delegate_to: "{{ groups.kube_control_plane[0] }}"
  become: true
  no_log: true
  register: minted
"""

RETURN = r"""
token:
  description: The token. In check mode, a placeholder where there is none yet.
  type: str
  returned: when O(state=present)
expires:
  description: When it expires, in UTC.
  type: str
  returned: when O(state=present)
  sample: "2030-01-01T12:15:00Z"
"""
