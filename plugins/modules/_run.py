#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

DOCUMENTATION = r"""
module: _run
short_description: Private. A whole run
description:
  - Used by this collection's own roles. It may change in any release.
author: The kubejoin.nodes maintainers (!UNKNOWN)
options:
  operation:
    description: What the run does.
    type: str
    required: true
  role:
    description: The role that all hosts of the play take.
    type: str
"""

EXAMPLES = r"""
# Not for use in playbooks.
"""
