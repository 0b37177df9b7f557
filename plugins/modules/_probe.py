#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: _probe
short_description: Private. Looks at a host without changing it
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

from ..module_utils.calls import ARGUMENT_SPEC, serve, serving
from ..module_utils.probe import probe
from ..module_utils.protocol import PROBE


def main() -> None:
    serve(AnsibleModule(ARGUMENT_SPEC, supports_check_mode=True), serving(PROBE, probe))


if __name__ == "__main__":
    main()
