"""Putting shell scripts together."""

from __future__ import annotations

import shlex
from functools import cache
from pathlib import Path


@cache
def functions_in(module_file: str, name: str) -> str:
    """A file of shell functions beside a module, less its comments and indentation: user-data has a size limit."""
    lines = (line.strip() for line in Path(module_file).with_name(name).read_text().splitlines())
    return "".join(f"{line}\n" for line in lines if line and not line.startswith("#"))


def call(*words: object) -> str:
    return shlex.join(map(str, words))


def assignments(**values: object) -> str:
    return "".join(f"{name}={shlex.quote(str(value))}\n" for name, value in values.items())
