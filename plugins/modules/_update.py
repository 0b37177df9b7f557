#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: _update
short_description: Private. Carries out a planned update or upgrade on a member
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
from ..module_utils.update_calls import UPDATE_CALLS


def main() -> None:
    serve(AnsibleModule(ARGUMENT_SPEC, supports_check_mode=True), UPDATE_CALLS)


if __name__ == "__main__":
    main()
