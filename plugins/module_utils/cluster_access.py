"""Finding the kubectl and the kubeconfig of whichever distribution is on a control plane."""

from __future__ import annotations

import fcntl
import os
import tempfile
from contextlib import AbstractContextManager

from . import programs
from .api import Api, connect
from .errors import refuse
from .protocol import ApiAccess


def first_present(accesses: list[ApiAccess]) -> int | None:
    """Which of them has its kubeconfig here. One that cannot be read is an error, and no absence."""
    for index, access in enumerate(accesses):
        try:
            os.stat(access["kubeconfig"])
        except FileNotFoundError:
            continue
        return index
    return None


def _readable(access: ApiAccess) -> str:
    """A vaulted kubeconfig reaches kubectl as an open file that no folder lists, so that no kill leaves it behind."""
    if not access["decrypted"]:
        return access["kubeconfig"]
    with tempfile.TemporaryFile("w+") as file:
        file.write(access["decrypted"])
        file.flush()
        # One that child processes inherit, clear of those that a shell script uses.
        return f"/dev/fd/{fcntl.fcntl(file, fcntl.F_DUPFD, 10)}"


def kubectl_of(access: ApiAccess) -> list[str]:
    if first_present([access]) is None:
        raise refuse(f"{access['kubeconfig']} is gone", "run again")
    for name, *arguments in access["kubectl"]:
        if program := programs.find(name):
            return [program, *arguments, "--kubeconfig", _readable(access)]
    raise refuse(f"{access['kubeconfig']} is there, but kubectl is not", "install kubectl on the same machine")


def reach(access: ApiAccess) -> AbstractContextManager[Api]:
    return connect(kubectl_of(access))
