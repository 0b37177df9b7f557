#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

DOCUMENTATION = r"""
module: user_data
short_description: Write a machine's first-boot user-data for a declared cluster
description:
  - Writes C(<output_dir>/<name>/user-data) and C(meta-data) on the controller, readable by their owner alone.
  - It connects to nothing. The text is never returned, since it holds the token.
version_added: 0.1.0
author: The kubejoin.nodes maintainers (!UNKNOWN)
extends_documentation_fragment:
  - kubejoin.nodes.common
  - kubejoin.nodes.common.node
options:
  name:
    description: The machine's folder and, unless the settings say otherwise, its Node. By default the inventory host.
    type: str
"""

EXAMPLES = r"""
- name: Write a worker's user-data
  kubejoin.nodes.user_data:
    name: vm1
    settings:
      endpoint: api.example.com:6443
      kubernetes_version: v1.34.3
      ca_cert_file: ca.crt
  vars:
    kubejoin_token: "{{ join_token }}"
"""

RETURN = r"""
paths:
  description: The files, the user-data first.
  type: list
  elements: str
  returned: success
expires:
  description: When the user-data stops working, in words.
  type: str
  returned: success
"""
