# SPDX-License-Identifier: Apache-2.0

DOCUMENTATION = r"""
name: registration_addresses
short_description: The addresses through which a node may join, by one of five methods
description:
  - Gives at most one IP address for each machine, ordered by machine name. Machines that are known not to be Ready,
    or are being deleted, are passed over.
  - Pass it control planes only; it does not look at roles.
version_added: 0.1.0
author: The kubejoin.nodes maintainers (!UNKNOWN)
positional: method, address, endpoint
options:
  _input:
    description:
      - Cluster API Machines, Nodes, a C(List) of either, or mappings of C(name) and C(addresses), each of which has
        C(type) and C(address).
    type: raw
    required: true
  method:
    description: An empty one means V(control-plane-endpoint).
    type: str
    default: control-plane-endpoint
    choices:
      control-plane-endpoint: The host of O(endpoint).
      internal-first: Each machine's InternalIP, or its ExternalIP if it has none.
      internal-only-ips: Each machine's InternalIP.
      external-only-ips: Each machine's ExternalIP.
      address: The host of O(address).
  address:
    description: A host, for the method V(address).
    type: str
  endpoint:
    description: The cluster's endpoint, as C(host), C(host:port), a URL, or a mapping of C(host) and C(port).
    type: raw
"""

EXAMPLES = r"""
- name: Prefer internal addresses
  ansible.builtin.assert:
    that: machines | kubejoin.nodes.registration_addresses('internal-first') == ['10.0.0.3']
  vars:
    machines:
      - name: cp1
        addresses:
          - {type: ExternalIP, address: 203.0.113.7}
          - {type: InternalIP, address: 10.0.0.3}
"""

RETURN = r"""
_value:
  description: Hosts, with no port and no brackets. Empty if no machine has such an address.
  type: list
  elements: str
"""

from typing import Any

from ..plugin_utils import addresses
from ..plugin_utils.run.adapter.filters import filter_errors
from ..plugin_utils.run.adapter.values import plain


def registration_addresses(
    machines: Any, method: Any = addresses.BY_ENDPOINT, address: Any = None, endpoint: Any = None
) -> list[str]:
    with filter_errors("registration_addresses"):
        found = addresses.candidates(
            addresses.read_machines(plain(machines), "machines"),
            addresses.method(plain(method), "method"),
            addresses.read_endpoint(plain(address), "address"),
            addresses.read_endpoint(plain(endpoint), "endpoint"),
        )
    return [candidate.endpoint.host for candidate in found]


class FilterModule:
    def filters(self) -> dict[str, Any]:
        return {"registration_addresses": registration_addresses}
