# SPDX-License-Identifier: Apache-2.0

DOCUMENTATION = r"""
name: kubeadm_ca_cert_hashes
short_description: The pins by which kubeadm recognises a cluster's CA
description:
  - Gives the SHA-256 of each certificate's public key, for any kind of key.
version_added: 0.1.0
author: The kubejoin.nodes maintainers (!UNKNOWN)
options:
  _input:
    description: One or more certificates, as PEM.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Show the pins
  ansible.builtin.debug:
    msg: "{{ lookup('ansible.builtin.file', 'ca.crt') | kubejoin.nodes.kubeadm_ca_cert_hashes }}"
"""

RETURN = r"""
_value:
  description: Each as C(sha256:) and 64 hexadecimal digits.
  type: list
  elements: str
"""

from typing import Any

from ..plugin_utils import pki
from ..plugin_utils.run.adapter.filters import filter_errors
from ..plugin_utils.run.adapter.values import plain


def kubeadm_ca_cert_hashes(pem: Any) -> list[str]:
    with filter_errors("kubeadm_ca_cert_hashes"):
        return list(pki.authority(plain(pem), "").pins)


class FilterModule:
    def filters(self) -> dict[str, Any]:
        return {"kubeadm_ca_cert_hashes": kubeadm_ca_cert_hashes}
