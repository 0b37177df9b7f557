"""Finding the kubectl and the kubeconfig of whichever distribution is on a control plane."""

from __future__ import annotations

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from . import programs
from .api import Api, connect
from .calls import Json
from .errors import refuse


class NotAControlPlane(Exception):
    """The host answered, and holds no admin kubeconfig."""


@cache
def _file_without_a_name(content: str) -> int:
    """Gives a descriptor that child processes inherit, clear of those that a shell script uses."""
    with tempfile.TemporaryFile("w+") as file:
        file.write(content)
        file.flush()
        return fcntl.fcntl(file, fcntl.F_DUPFD, 10)


def _readable(way: Json) -> str:
    """A vaulted kubeconfig reaches kubectl as an open file that no folder lists, so that no kill leaves it behind."""
    if not way.get("decrypted"):
        return str(way["kubeconfig"])
    return f"/dev/fd/{_file_without_a_name(way['decrypted'])}"


def locate(ways: list[Json]) -> tuple[Json, list[str]]:
    """The first way in whose kubeconfig exists, and its kubectl command."""
    for way in ways:
        try:
            os.stat(way["kubeconfig"])
        except FileNotFoundError:
            continue
        for name, *arguments in way["kubectl"]:
            program = programs.find(name)
            if program:
                return way, [program, *arguments, "--kubeconfig", _readable(way)]
        raise refuse(f"{way['kubeconfig']} is there, but kubectl is not", "install kubectl on the same machine")
    raise NotAControlPlane


@contextmanager
def reach(way: Json) -> Iterator[Api]:
    try:
        _, kubectl = locate([way])
    except NotAControlPlane:
        raise refuse(f"{way['kubeconfig']} is gone", "run again") from None
    with connect(kubectl) as api:
        yield api
