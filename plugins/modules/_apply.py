#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: _apply
short_description: Private. Carries out a planned join or reset on a host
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

from ..module_utils import jobs, joining, ports, protocol, runtime, wiping
from ..module_utils.calls import ARGUMENT_SPEC, serve, serving

_CALLS = {
    **serving(protocol.DIAL, ports.dial),
    **serving(protocol.PULL_IMAGE, runtime.pull),
    **serving(protocol.JOIN, joining.start),
    **serving(protocol.RUN_SCRIPT, jobs.start_script),
    **serving(protocol.WIPE, wiping.start),
    **serving(protocol.COLLECT, jobs.collect),
    **serving(protocol.FENCE, wiping.fence),
}


def main() -> None:
    serve(AnsibleModule(ARGUMENT_SPEC, supports_check_mode=False), _CALLS)


if __name__ == "__main__":
    main()
