#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

DOCUMENTATION = r"""
module: _phase
short_description: Private. One phase of a join
description:
  - Used by this collection's own roles. It may change in any release.
author: The kubejoin.nodes maintainers (!UNKNOWN)
options:
  name:
    description: The phase.
    type: str
    required: true
  role:
    description: The role of the hosts that the phase is about.
    type: str
  removing:
    description: Whether the run removes hosts.
    type: bool
"""

EXAMPLES = r"""
# Not for use in playbooks.
"""
