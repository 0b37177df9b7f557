"""Reading and writing a host's files."""

from __future__ import annotations

import base64
import grp
import json
import os
import pwd
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

from .calls import Json
from .errors import refuse

DEFAULT_MODE = 0o644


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


def write_all(files: list[Json]) -> None:
    """A file that is appended to keeps its mode and its owner, unless they are given."""
    # Owners first, so that a wrong one changes nothing.
    owners = [_owner_ids(file["path"], file["owner"]) if file["owner"] else None for file in files]
    for file, owner in zip(files, owners):
        path, content, mode = Path(os.path.realpath(file["path"])), base64.b64decode(file["content"]), file["mode"]
        if file["append"] and path.exists():
            content, present = with_lines(path.read_bytes(), content), path.stat()
            mode = stat.S_IMODE(present.st_mode) if mode is None else mode
            owner = owner or (present.st_uid, present.st_gid)
        _replace(path, content, DEFAULT_MODE if mode is None else mode, owner or (0, 0))


def with_lines(present: bytes, lines: bytes) -> bytes:
    """Add them on a line of their own, unless they are there already as whole lines."""
    if not lines or b"\n%s\n" % lines.removesuffix(b"\n") in b"\n%s\n" % present:
        return present
    return present + (b"\n" if present and not present.endswith(b"\n") else b"") + lines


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
