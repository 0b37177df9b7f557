#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

DOCUMENTATION = r"""
module: _status
short_description: Private. Says how a host has fared in a run
description:
  - Used by this collection's own roles. It may change in any release.
author: The kubejoin.nodes maintainers (!UNKNOWN)
"""

EXAMPLES = r"""
# Not for use in playbooks.
"""
