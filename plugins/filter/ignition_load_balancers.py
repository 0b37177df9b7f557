# SPDX-License-Identifier: Apache-2.0

DOCUMENTATION = r"""
name: ignition_load_balancers
short_description: Put API load-balancer addresses into an OpenShift bootstrap config
description:
  - Edits the Infrastructure manifest inside the config, for GCP, AWS or Azure. Its compression, its ingress addresses
    and all unknown fields are kept, and its hash is refreshed.
  - A missing manifest, or a C(dnsType) other than C(ClusterHosted), is an error.
  - M(kubejoin.nodes.bootstrap_ignition) makes the installer's further edits too.
version_added: 0.1.0
author: The kubejoin.nodes maintainers (!UNKNOWN)
positional: public, private
options:
  _input:
    description: The config, as a mapping or as text.
    type: raw
    required: true
  public:
    description: The public API addresses, at most 16. An empty list leaves them as they are.
    type: list
    elements: str
    default: []
  private:
    description: The internal API addresses, at most 16. An empty list leaves them as they are.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Write an edited copy
  ansible.builtin.copy:
    content: "{{ bootstrap | kubejoin.nodes.ignition_load_balancers(['203.0.113.7'], ['10.0.0.2']) | to_json }}"
    dest: edited.ign
    mode: "0600"
  no_log: true
  vars:
    bootstrap: "{{ lookup('ansible.builtin.file', 'install/bootstrap.ign') }}"
"""

RETURN = r"""
_value:
  description: The edited config. It holds the cluster's keys, so treat it as a secret.
  type: dict
"""

from typing import Any

from ..plugin_utils.openshift.installer import load_balancers
from ..plugin_utils.run.adapter.filters import filter_errors
from ..plugin_utils.run.adapter.values import plain


def ignition_load_balancers(config: Any, public: Any = (), private: Any = ()) -> Any:
    with filter_errors("ignition_load_balancers"):
        outer, inner = (
            load_balancers.addresses(plain(public), "public"),
            load_balancers.addresses(plain(private), "private"),
        )
        bootstrap = load_balancers.Bootstrap(plain(config))
        load_balancers.insert(bootstrap, outer, inner)
    return bootstrap.config


class FilterModule:
    def filters(self) -> dict[str, Any]:
        return {"ignition_load_balancers": ignition_load_balancers}
