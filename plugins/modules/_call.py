#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

DOCUMENTATION = r"""
module: _call
short_description: Private. One call of a run to one host
description:
  - Used by this collection's own roles. It may change in any release.
author: The kubejoin.nodes maintainers (!UNKNOWN)
"""

EXAMPLES = r"""
# Not for use in playbooks.
"""
