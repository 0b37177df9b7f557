#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: _member
short_description: Private. Looks at a member without changing it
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

from ..module_utils import control_plane, member_facts, member_protocol
from ..module_utils.calls import ARGUMENT_SPEC, serve, serving

_CALLS = {
    **serving(member_protocol.LOOK_AT_MEMBER, member_facts.look),
    **serving(member_protocol.LOOK_AT_CONTROL_PLANE, control_plane.look),
}


def main() -> None:
    serve(AnsibleModule(ARGUMENT_SPEC, supports_check_mode=True), _CALLS)


if __name__ == "__main__":
    main()
