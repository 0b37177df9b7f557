"""Carrying out a join on the host itself: write the files, run the script, leave no secret behind."""

from __future__ import annotations

import base64
import fcntl
import grp
import json
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from . import direct, programs
from .calls import Json
from .errors import Problem, collecting, raise_all, refuse, scrub
from .identity import last_join_step, prove, read_text
from .layout import ARTIFACTS, BOOT_SCRIPT, BOOT_UNIT, CLAIM, HOME, LOCK, LOG, RECORD, SCRIPT, SENTINEL, STAGE

_LOG_LINES = 15


@contextmanager
def _locked(seconds: int) -> Iterator[tuple[int, bool]]:
    """The lock's descriptor, and whether it had to be waited for: a join outlives a dropped connection."""
    os.makedirs(HOME, 0o700, exist_ok=True)
    deadline, waited = time.monotonic() + seconds, False
    with open(LOCK, "w") as lock:
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    raise refuse("another join is running on this host", "wait for it to end, then run again") from None
                waited = True
                time.sleep(0.5)
        yield lock.fileno(), waited


def _record() -> Json:
    with suppress(ValueError):
        return dict(json.loads(read_text(RECORD)))
    return {}


def apply(
    boot_files: list[Json], files: list[Json], uploads: list[str], seconds: int, await_ready: Json | None
) -> Json:
    with _locked(seconds) as (lock, waited):
        if not (waited and _record().get("state") == "joined"):
            _join(boot_files, files, uploads, seconds, lock)
    if await_ready:
        _await_ready(**await_ready)
    return {}


def _join(boot_files: list[Json], files: list[Json], uploads: list[str], seconds: int, lock: int) -> None:
    _clear_stage()
    Path(LOG).unlink(missing_ok=True)
    problems: list[Problem] = []
    try:
        with collecting(problems):
            if boot_files:
                _write_all(boot_files)
                for command in (["bash", BOOT_SCRIPT], ["systemctl", "enable", BOOT_UNIT]):
                    _run(command, seconds, None, "boot_commands")
            _write_all(files)
            for upload in uploads:
                os.makedirs(ARTIFACTS, exist_ok=True)
                shutil.move(upload, ARTIFACTS)
            _run(["bash", SCRIPT], seconds, lock)
    finally:
        with collecting(problems):
            _clear_stage()
    raise_all(problems)


def _clear_stage() -> None:
    # Past an error too, so that as little as possible stays.
    shutil.rmtree(STAGE, ignore_errors=True)
    if os.path.lexists(STAGE):
        raise refuse(f"{STAGE} cannot be removed, and may hold secrets", "remove it by hand")


def fence(script: str, seconds: int) -> Json:
    with _locked(0):
        _run(["bash", "-ec", script], seconds, None, "fence")
    return {}


def reset(script: str, seconds: int, last_step: int) -> Json:
    """Take away the host's identity and what the distribution keeps for it."""
    # A join that the plan has not seen to its end may have made this host an etcd voter.
    with _locked(0):
        if last_join_step() != last_step:
            raise refuse("a join has run on this host since the plan was made, so it is not wiped", "run again")
        Path(LOG).unlink(missing_ok=True)
        _run(["bash", "-ec", script], seconds, None, "reset")
        if os.path.exists(BOOT_SCRIPT):
            _run(["systemctl", "disable", BOOT_UNIT], seconds, None, "reset")
        _clear_stage()
        for path in (RECORD, CLAIM, BOOT_SCRIPT, SENTINEL):
            Path(path).unlink(missing_ok=True)
    return {}


def _write_all(files: list[Json]) -> None:
    # Owners first, so that a wrong one changes nothing.
    owners = [_owner_ids(file["path"], file["owner"]) for file in files]
    for file, owner in zip(files, owners):
        path, content = Path(os.path.realpath(file["path"])), base64.b64decode(file["content"])
        if file["append"] and path.exists():
            present = path.read_bytes()
            content = present if content in present else present + content
        _replace(path, content, file["mode"], owner)


def _owner_ids(path: str, owner: str) -> tuple[int, int]:
    user, _, group = owner.partition(":")
    try:
        return pwd.getpwnam(user).pw_uid, grp.getgrnam(group or "root").gr_gid
    except KeyError:
        raise refuse(f"the owner {owner} of {path} does not exist", "create it first", "kubejoin_files") from None


def _replace(path: Path, content: bytes, mode: int, owner: tuple[int, int]) -> None:
    os.umask(0o022)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists():
        # In place: that keeps its SELinux label, and works where the file is a mount point, as /etc/hosts can be.
        with path.open("r+b") as existing:
            os.fchown(existing.fileno(), *owner)
            os.fchmod(existing.fileno(), mode)
            existing.write(content)
            existing.truncate()
        return
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".kubejoin-") as new:
        new.write(content)
        new.flush()
        os.fchown(new.fileno(), *owner)
        os.fchmod(new.fileno(), mode)
        os.link(new.name, path)


def _run(command: list[str], seconds: int, lock: int | None, step: str = "") -> None:
    environment = {**os.environ, "PATH": programs.search_path(), "KUBEJOIN_LOCK_HELD": str(lock)}
    with open(os.open(LOG, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "wb") as log:
        # In a session of its own, so that a dropped connection does not cut a join in half.
        script = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=environment,
            cwd="/",
            start_new_session=True,
            pass_fds=[lock] if lock else [],
        )
    try:
        outcome = f"failed with status {script.wait(seconds)}"
    except subprocess.TimeoutExpired:
        os.killpg(script.pid, signal.SIGKILL)
        script.wait()
        outcome = f"did not end within {seconds} s"
    if script.returncode:
        step = step or _record().get("step", "start")
        last_words = scrub(read_text(LOG)).rpartition(f"kubejoin: step: {step}\n")[2].strip().splitlines()[-_LOG_LINES:]
        raise refuse(
            "\n  ".join([f"the step '{step}' {outcome}", *last_words]),
            f"mend the cause and run again; the whole output is in {LOG} on the host",
        )


def _await_ready(layout: Json, ca_cert: str, api_servers: direct.Servers, seconds: int) -> None:
    deadline = time.monotonic() + seconds
    while True:
        node = prove(layout, ca_cert, api_servers)["node"]
        if node and node["ready"]:
            return
        if time.monotonic() > deadline:
            why = node["not_ready_because"] if node else "the API server does not answer"
            raise refuse(f"the Node joined but is not Ready: {why}", "check the cluster's network plugin")
        time.sleep(0.5)
