"""Telling a misspelt manifest from another program's. Upstream skips both without a word."""

from collections.abc import Mapping
from difflib import SequenceMatcher, get_close_matches

from ....module_utils.errors import Problem
from ...inputs.readers import shown


def find(api_version: str, kind: str, groups: Mapping[str, str]) -> tuple[str, Problem] | None:
    """The kind that was meant, and what to correct. `groups` has the API group of each kind that we use."""
    by_lower_case = {name.lower(): name for name in groups}
    # Close enough for a slip, and too close for a real kind such as MachineConfigNode.
    close = get_close_matches(kind.lower()[:100], by_lower_case, n=1, cutoff=0.9)
    if not close:
        return None
    meant = by_lower_case[close[0]]
    group, given = groups[meant], api_version.partition("/")[0]
    if given != "v1" and SequenceMatcher(None, given.lower()[:100], group).ratio() < 0.85:
        return None
    lines = [f"apiVersion: {group}/v1"] * (not api_version.startswith(f"{group}/")) + [f"kind: {meant}"] * (
        kind != meant
    )
    if not lines:
        return None
    cause = f"OpenShift has no kind {shown(kind)} in {shown(api_version)}, and would skip it"
    return meant, Problem(cause, f"write {' and '.join(lines)}")
