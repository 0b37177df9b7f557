"""Work that goes on by itself on the host, whatever happens to the connection. The controller asks how it is doing."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable

from . import calls, scripts
from .errors import refuse
from .files import read_text, wait_for_lock
from .layout import HOME, JOBS
from .protocol import JobRequest, JobState, ScriptRequest


def detach(work: Callable[[], object]) -> None:
    if os.fork() == 0:
        try:
            os.setsid()
            nowhere = os.open(os.devnull, os.O_RDWR)
            for stream in (0, 1, 2):
                os.dup2(nowhere, stream)
            work()
        finally:
            os._exit(0)


def start(request: JobRequest, work: Callable[[], list[str]]) -> JobState:
    """`work` gives notes for the user. Its process holds the lock on the file that gets its outcome."""
    os.umask(0o022)
    os.makedirs(JOBS, 0o700, exist_ok=True)
    with open(f"{JOBS}/{request['job']}", "w") as outcome:
        wait_for_lock(outcome, 0)
        detach(lambda: print(calls.outcome_of(work), end="", file=outcome, flush=True))
    return collect(request)


def keep_uploads(job: str, uploads: list[str]) -> str:
    """Ansible deletes what it has uploaded as soon as the call returns. Gives the folder that they are moved to."""
    os.makedirs(HOME, 0o700, exist_ok=True)
    folder = f"{HOME}/uploads-{job}"
    for upload in uploads:
        os.makedirs(folder, 0o755, exist_ok=True)
        shutil.move(upload, folder)
    return folder


def start_script(request: ScriptRequest) -> JobState:
    return start(request, lambda: scripts.run_on_member(request["script"]))


def collect(request: JobRequest) -> JobState:
    path = f"{JOBS}/{request['job']}"
    if os.path.exists(path):
        with open(path) as outcome:
            if not wait_for_lock(outcome, request["wait"]):
                return {"is_done": False, "step": scripts.progress(), "notes": []}
    if not (text := read_text(path)):
        raise refuse("the work on the host has ended with no result: it was killed, or the host rebooted", "run again")
    return {"is_done": True, "step": "", "notes": calls.decode_answer(text)}
