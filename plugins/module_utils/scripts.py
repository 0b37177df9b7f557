"""Running a script on the host, one at a time, with its output in the log."""

from __future__ import annotations

import base64
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from . import programs
from .errors import refuse, scrub
from .files import read_text, wait_for_lock, write_all
from .layout import ARTIFACTS, HOME, LOCK, LOG, SCRIPT, STAGE, WAITING
from .protocol import ScriptJob

_LOG_LINES = 15
_STEP = "kubejoin: step: "


@contextmanager
def locked(seconds: int) -> Iterator[int]:
    """The lock's descriptor. It may have to be waited for: a join outlives a dropped connection."""
    os.makedirs(HOME, 0o700, exist_ok=True)
    with open(LOCK, "w") as lock:
        if not wait_for_lock(lock, seconds):
            raise refuse("another run is at work on this host", "wait for it to end, then run again")
        yield lock.fileno()


def clear_stage() -> None:
    # Past an error too, so that as little as possible stays.
    shutil.rmtree(STAGE, ignore_errors=True)
    if os.path.lexists(STAGE):
        raise refuse(f"{STAGE} cannot be removed, and may hold secrets", "remove it by hand")


def stage(job: ScriptJob, uploads: str) -> None:
    for file in job["files"]:
        write_all({Path(file["path"]): base64.b64decode(file["content"])}, file["mode"])
    if os.path.exists(uploads):
        os.rename(uploads, ARTIFACTS)


def is_busy() -> bool:
    with suppress(FileNotFoundError), open(LOCK) as lock:
        return not wait_for_lock(lock, 0)
    return False


def progress() -> str:
    reason = scrub(read_text(WAITING)).strip().rpartition("\n")[2][:200]
    return ": ".join(filter(None, (current_step(), reason)))


def busy_with() -> str:
    return (progress() or "a job") if is_busy() else ""


def run_on_member(job: ScriptJob) -> list[str]:
    with locked(job["seconds"]) as lock:
        run_staged(job, lock)
    return []


def run_staged(job: ScriptJob, lock: int, uploads: str = "") -> None:
    clear_stage()
    Path(LOG).unlink(missing_ok=True)
    try:
        stage(job, uploads)
        run(["bash", SCRIPT], job["seconds"], lock)
    finally:
        clear_stage()


def current_step() -> str:
    return "".join(re.findall(f"{_STEP}(.*)", read_text(LOG))[-1:])


def run(command: list[str], seconds: int, lock: int | None, step: str = "") -> None:
    environment = {**os.environ, "PATH": programs.search_path(), "KUBEJOIN_LOCK_HELD": str(lock)}
    with open(os.open(LOG, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "wb") as log:
        # In a session of its own, so that all that it has started can be ended at the deadline.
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
        step = step or current_step() or "start"
        last_words = scrub(read_text(LOG)).rpartition(f"{_STEP}{step}\n")[2].strip().splitlines()[-_LOG_LINES:]
        raise refuse(
            "\n  ".join([f"the step '{step}' {outcome}", *last_words]),
            f"fix the cause and run again; the whole output is in {LOG} on the host",
        )
