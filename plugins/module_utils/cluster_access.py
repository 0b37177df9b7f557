"""Finding the kubectl and the kubeconfig of whichever distribution is on a control plane."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

from . import programs
from .api import Api, connect
from .calls import Json
from .errors import refuse


class NotAControlPlane(Exception):
    """The host answered, and holds no admin kubeconfig."""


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
                return way, [program, *arguments, "--kubeconfig", way["kubeconfig"]]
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
