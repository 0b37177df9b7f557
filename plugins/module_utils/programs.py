"""Finding and running a host's programs."""

from __future__ import annotations

import os
import shutil
import subprocess

from .errors import refuse

# sudo's secure_path often lacks the folders where Kubernetes binaries are put by hand.
_USUAL_FOLDERS = (
    "/usr/local/sbin",
    "/usr/local/bin",
    "/usr/sbin",
    "/usr/bin",
    "/sbin",
    "/bin",
    "/opt/bin",
    "/opt/rke2/bin",
)


def search_path() -> str:
    return os.pathsep.join([*os.get_exec_path(), *_USUAL_FOLDERS])


def find(program: str) -> str | None:
    return shutil.which(program, path=search_path())


def output(command: list[str], timeout: float = 20, stdin: str = "") -> str | None:
    """What a command prints, or None where it is missing, fails or hangs."""
    program = find(command[0])
    if program is None:
        return None
    try:
        done = subprocess.run(
            [program, *command[1:]],
            input=stdin.encode(),
            capture_output=True,
            timeout=timeout,
            check=True,
            close_fds=False,
        )
    except (subprocess.SubprocessError, OSError):
        return None
    return done.stdout.decode(errors="replace").strip()


def attempt(command: list[str], timeout: float = 60) -> tuple[int, str]:
    """Its status, and all that it has said."""
    environment = {**os.environ, "PATH": search_path(), "LC_ALL": "C"}
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=timeout,
            env=environment,
        )
    except (subprocess.SubprocessError, OSError) as error:
        return 1, str(error)
    return done.returncode, done.stdout.decode(errors="replace").strip()


def restart(unit: str) -> None:
    # One that has crashed too often is not started again until that is forgotten.
    attempt(["systemctl", "reset-failed", unit])
    status, said = attempt(["systemctl", "restart", unit], 180)
    if status:
        raise refuse(f"{unit} does not start: {said}", f"read `journalctl -u {unit}` on the host")
