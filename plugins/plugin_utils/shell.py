"""Putting shell scripts together, so that each carries only what its host runs.

Functions are written in `.sh` files. A line that ends in `# if a b` is kept only where the script has one of those
traits, and one that ends in `# unless a b` only where it has none.
"""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path

_START = re.compile(r"^(?=\w+\(\) [{(])", re.MULTILINE)
_MARK = re.compile(r" +# (if|unless) ([a-z0-9_ ]+)$")
_OUR_NAME = re.compile(r"\b(?:KUBEJOIN|kubejoin|kubeadm|prepare|rancher)\w*")
_ONE_STATEMENT = re.compile(r"(\w+\(\) \{)\n  (.*)\n\}")
_WIDTH = 132


@dataclass(frozen=True)
class Library:
    """What the steps of a script may use. Of two with the same name, the later one counts."""

    sources: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)  # as shell words
    traits: frozenset[str] = frozenset()

    def __or__(self, other: Library) -> Library:
        return Library(self.sources + other.sources, {**self.variables, **other.variables}, self.traits | other.traits)

    def used_by(self, code: str) -> tuple[str, str]:
        """The assignments and the functions that this code needs."""
        definitions, names = _reachable(self.sources, self.traits, frozenset(_OUR_NAME.findall(code)))
        return "".join(f"{name}={word}\n" for name, word in self.variables.items() if name in names), definitions


@cache
def functions(module_file: str, *names: str) -> Library:
    """From files beside a module."""
    return Library(tuple(Path(module_file).with_name(name).read_text() for name in names))


def variables(**values: object) -> Library:
    """A list becomes an array."""
    return Library(
        variables={name: f"({call(*each)})" if isinstance(each, list) else call(each) for name, each in values.items()}
    )


def traits(**holds: object) -> Library:
    return Library(traits=frozenset(name for name, is_so in holds.items() if is_so))


def call(*words: object) -> str:
    return shlex.join(map(str, words))


def program(library: Library, code: str) -> str:
    return "".join([*library.used_by(code), code])


def _lines(source: str, present: frozenset[str]) -> str:
    kept = []
    for line in source.splitlines():
        mark = _MARK.search(line)
        is_left_out = mark and present.isdisjoint(mark[2].split()) == (mark[1] == "if")
        if line.strip() and not (is_left_out or line.lstrip().startswith("#")):
            kept.append(line[: mark.start()] if mark else line)
    return "\n".join(kept)


def _compact(definition: str) -> str:
    short = _ONE_STATEMENT.fullmatch(definition)
    return f"{short[1]} {short[2]}; }}" if short and len(definition) <= _WIDTH else definition


@lru_cache(256)
def _reachable(sources: tuple[str, ...], present: frozenset[str], roots: frozenset[str]) -> tuple[str, frozenset[str]]:
    """The text of the functions that `roots` lead to, and every name of ours in it."""
    texts = (text.rstrip() for source in sources for text in _START.split(_lines(source, present)))
    defined = {text.partition("(")[0]: text for text in texts if text}
    names, waiting = set(roots), list(roots)
    while waiting:
        found = set(_OUR_NAME.findall(defined.get(waiting.pop(), ""))) - names
        names |= found
        waiting += found
    return "".join(f"{_compact(text)}\n" for name, text in defined.items() if name in names), frozenset(names)
