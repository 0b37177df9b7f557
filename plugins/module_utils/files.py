"""Reading, writing and locking files."""

from __future__ import annotations

import fcntl
import json
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO

from .errors import JoinError, refuse
from .protocol import Json

DRAFT_PREFIX = ".kubejoin-new-"


def read_text(path: str) -> str:
    try:
        return Path(path).read_text(errors="replace")
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return ""


def read_record(path: str) -> Json:
    """Empty where it is missing or cut short."""
    with suppress(ValueError, TypeError):
        return dict(json.loads(read_text(path)))
    return {}


def differs(path: Path, content: bytes, mode: int = 0o600) -> bool:
    try:
        return path.read_bytes() != content or bool(path.stat().st_mode & 0o077 & ~mode)
    except FileNotFoundError:
        return True
    except OSError as error:
        raise refuse(f"cannot read {path}: {error.strerror}", "fix its permissions, or remove it") from None


def write_all(files: Mapping[Path, bytes], mode: int = 0o600) -> list[Path]:
    """Write those that differ. All are drafted before any is replaced, so a full disk spoils none."""
    drafts: dict[Path, Path] = {}
    try:
        for path, content in files.items():
            if differs(path, content, mode):
                draft = drafts[path] = path.with_name(DRAFT_PREFIX + path.name)
                path.parent.mkdir(0o700, parents=True, exist_ok=True)
                draft.unlink(missing_ok=True)
                with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as stream:
                    stream.write(content)
        for path, draft in drafts.items():
            draft.replace(path)
    except (OSError, JoinError) as error:
        for draft in filter(os.path.lexists, drafts.values()):
            draft.unlink()
        if isinstance(error, JoinError):
            raise
        fix = "make room, or choose a folder that you may write"
        raise refuse(f"cannot write {path}: {error.strerror}", fix) from None
    return list(drafts)


def wait_for_lock(file: IO[str], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while True:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.05)
        else:
            return True
