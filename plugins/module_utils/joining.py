"""Carrying out a join on the host itself: stage the files, run the script, leave no secret behind."""

from __future__ import annotations

import os
import shutil
import time
from pathlib import Path

from . import jobs, scripts
from .errors import Problem, collecting, raise_all, refuse
from .files import read_record
from .identity import prove
from .layout import BOOT_SCRIPT, BOOT_UNIT, CLAIM, LOG, RECORD, SCRIPT, WIPE_RECORD
from .protocol import JobState, JoinJob, JoinRequest, ReadyCheck


def start(request: JoinRequest) -> JobState:
    uploads = jobs.keep_uploads(request["job"], request["uploads"])
    return jobs.start(request, lambda: join(request["join"], uploads))


def join(job: JoinJob, uploads: str) -> list[str]:
    try:
        with scripts.locked(job["seconds"]) as lock:
            if not _has_joined_meanwhile(job):
                _run(job, uploads, lock)
    finally:
        shutil.rmtree(uploads, ignore_errors=True)
    if job["ready_check"]:
        _await_ready(job["ready_check"])
    return []


def _has_joined_meanwhile(job: JoinJob) -> bool:
    """By another run. The script must not start then: it would run the user's commands, and overwrite the record."""
    if os.path.exists(CLAIM) or not any(map(os.path.lexists, job["leftovers"])):
        return False
    record = read_record(RECORD)
    if (record.get("cluster"), record.get("state")) != (job["cluster"], "joined"):
        raise refuse("something else has made it a node since the plan was made", "run again, to see what it is now")
    return True


def _run(job: JoinJob, uploads: str, lock: int) -> None:
    scripts.clear_stage()
    for path in (LOG, WIPE_RECORD):
        Path(path).unlink(missing_ok=True)
    new_keys = [Path(path) for path in job["keys"] if not os.path.lexists(path)]
    problems: list[Problem] = []
    try:
        with collecting(problems):
            scripts.stage(job, uploads)
            if job["has_boot_commands"]:
                for command in (["bash", BOOT_SCRIPT], ["systemctl", "enable", BOOT_UNIT]):
                    scripts.run(command, job["seconds"], None, "boot_commands")
            scripts.run(["bash", SCRIPT], job["seconds"], lock)
    finally:
        # With no claim left, the join has started nothing that needs them.
        for key in new_keys if problems and not os.path.exists(CLAIM) else ():
            key.unlink(missing_ok=True)
        with collecting(problems):
            scripts.clear_stage()
    raise_all(problems)


def _await_ready(check: ReadyCheck) -> None:
    deadline = time.monotonic() + check["seconds"]
    while True:
        node = prove(check["layout"], check["ca_cert"], check["api_servers"])["node"]
        if node and node["ready"]:
            return
        if time.monotonic() > deadline:
            why = node["not_ready_because"] if node else "the API server does not answer"
            raise refuse(f"the Node joined but is not Ready: {why}", "check the cluster's network plugin")
        time.sleep(0.5)
