"""Carrying out a join on the host itself: write the files, run the script, leave no secret behind."""

from __future__ import annotations

import os
import shutil
import signal
import time
from pathlib import Path

from . import direct, scripts
from .calls import Json
from .errors import Problem, collecting, raise_all, refuse
from .files import read_record, write_all
from .identity import prove
from .layout import ARTIFACTS, BOOT_SCRIPT, BOOT_UNIT, CLAIM, LOG, RECORD, SCRIPT, WIPE_RECORD


def apply(
    boot_files: list[Json],
    files: list[Json],
    keys: list[str],
    uploads: list[str],
    seconds: int,
    await_ready: Json | None,
) -> Json:
    """`keys` are the lasting secrets that the script puts in place."""
    # The connection may drop, and the clean-up must still happen.
    signal.signal(signal.SIGHUP, lambda *_: None)
    with scripts.locked(seconds) as (lock, waited):
        if not (waited and read_record(RECORD).get("state") == "joined"):
            _join(boot_files, files, keys, uploads, seconds, lock)
    if await_ready:
        _await_ready(**await_ready)
    return {}


def _join(
    boot_files: list[Json], files: list[Json], keys: list[str], uploads: list[str], seconds: int, lock: int
) -> None:
    scripts.clear_stage()
    for path in (LOG, WIPE_RECORD):
        Path(path).unlink(missing_ok=True)
    new_keys = [Path(path) for path in keys if not os.path.lexists(path)]
    problems: list[Problem] = []
    try:
        with collecting(problems):
            if boot_files:
                write_all(boot_files)
                for command in (["bash", BOOT_SCRIPT], ["systemctl", "enable", BOOT_UNIT]):
                    scripts.run(command, seconds, None, "boot_commands")
            write_all(files)
            for upload in uploads:
                os.makedirs(ARTIFACTS, exist_ok=True)
                shutil.move(upload, ARTIFACTS)
            scripts.run(["bash", SCRIPT], seconds, lock)
    finally:
        # With no claim left, the join has started nothing that needs them.
        for key in new_keys if problems and not os.path.exists(CLAIM) else ():
            key.unlink(missing_ok=True)
        with collecting(problems):
            scripts.clear_stage()
    raise_all(problems)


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
