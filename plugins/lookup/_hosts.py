# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
name: _hosts
short_description: Private. The hosts that a phase of the running join is about
description:
  - Used by this collection's own roles and playbooks. It may change in any release.
author: The kubejoin.nodes maintainers (!UNKNOWN)
options:
  _terms:
    description: Which hosts.
    type: list
    elements: str
    required: true
"""

EXAMPLES = r"""
# Not for use in playbooks.
"""

RETURN = r"""
_list:
  description: Inventory names. None before the phase that chooses them.
  type: list
  elements: str
"""

from typing import Any

from ansible.plugins.lookup import LookupBase

from ..plugin_utils.controller.adapter.task_session import run_store
from ..plugin_utils.controller.phases.handover import HOSTS


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: Any = None, **kwargs: Any) -> list[str]:
        return list(run_store().get(HOSTS.of(terms[0])) or ())
