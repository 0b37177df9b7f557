#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

DOCUMENTATION = r"""
module: _enrol
short_description: Private. Notes that a host takes part in a run
description:
  - Used by this collection's own roles. It may change in any release.
author: The kubejoin.nodes maintainers (!UNKNOWN)
"""

EXAMPLES = r"""
# Not for use in playbooks.
"""
