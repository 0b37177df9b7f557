#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

DOCUMENTATION = r"""
module: cluster_info
short_description: Read what a node needs to know to join a cluster
description:
  - Reads the distribution, version, endpoint, CA and control planes of a running cluster. None of it is secret.
version_added: 0.1.0
author: The kubejoin.nodes maintainers (!UNKNOWN)
extends_documentation_fragment:
  - kubejoin.nodes.common
  - kubejoin.nodes.common.kubeconfig
"""

EXAMPLES = r"""
- name: Read the cluster from its first control plane
  kubejoin.nodes.cluster_info:
  delegate_to: "{{ groups.kube_control_plane[0] }}"
  become: true
  register: cluster
"""

RETURN = r"""
settings:
  description:
    - C(distribution), C(endpoint), C(kubernetes_version) and C(ca_cert), ready for
      M(kubejoin.nodes.node_join) and M(kubejoin.nodes.user_data).
  type: dict
  returned: success
ca_cert_hashes:
  description: The pin of each certificate of the CA.
  type: list
  elements: str
  returned: success
has_stable_endpoint:
  description: Whether the cluster has a C(controlPlaneEndpoint), without which no control plane can join.
  type: bool
  returned: success
control_planes:
  description: C(name), C(ready) and C(addresses) of each, ready for P(kubejoin.nodes.registration_addresses#filter).
  type: list
  elements: dict
  returned: success
"""
