#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: _cluster
short_description: Private. Reads and changes the cluster from a control plane
description:
  - Used by this collection's own plugins. It may change in any release.
author: The kubejoin.nodes maintainers (!UNKNOWN)
options:
  request:
    description: The call and its arguments, encoded.
    type: str
    required: true
"""

EXAMPLES = r"""
# Not for use in playbooks.
"""

RETURN = r"""
answer:
  description: The value of the call, or its problems, as JSON.
  type: str
  returned: always
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.calls import ARGUMENT_SPEC, serve
from ..module_utils.cluster_calls import CLUSTER_CALLS


def main() -> None:
    serve(AnsibleModule(ARGUMENT_SPEC, supports_check_mode=True), CLUSTER_CALLS)


if __name__ == "__main__":
    main()
