"""A kubelet's command line, as the plan and the host both read it."""

from __future__ import annotations

import re

KUBEADM_LINE = re.compile(r'^KUBELET_KUBEADM_ARGS="?(.*?)"?\s*$', re.MULTILINE)


def words_in(flags_file: str) -> list[str]:
    return " ".join(KUBEADM_LINE.findall(flags_file)).split()


def flags(words: list[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for word, following in zip(words, [*words[1:], "--"]):
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            found.setdefault(name, []).append(value if equals else "true" if following[:2] == "--" else following)
    return found


def has(present: dict[str, list[str]], name: str, values: list[str]) -> bool:
    """Of a flag that is given more than once, the last ones count."""
    return present.get(name, [])[-len(values) :] == values
