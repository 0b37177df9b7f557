# SPDX-License-Identifier: Apache-2.0

DOCUMENTATION = r"""
name: _hosts
short_description: Private. The hosts of which the last run has something to report
description:
  - Used by this collection's own roles and playbooks. It may change in any release.
author: The kubejoin.nodes maintainers (!UNKNOWN)
"""

EXAMPLES = r"""
# Not for use in playbooks.
"""

RETURN = r"""
_list:
  description: Inventory names. None before the run.
  type: list
  elements: str
"""

from typing import Any

from ansible.plugins.lookup import LookupBase

from ..plugin_utils.run.adapter import notes


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: Any = None, **kwargs: Any) -> list[str]:
        return list(notes.statuses())
