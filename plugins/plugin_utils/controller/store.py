"""What one phase leaves for the next. Ansible runs each task in a new process, and its variables can be dumped."""

from __future__ import annotations

import fcntl
import hashlib
import pickle
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


class Store:
    """Values in a folder that only this run's user can enter, and that Ansible removes at exit."""

    def __init__(self, private_folder: Path) -> None:
        self._folder = private_folder / "kubejoin"

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def put(self, key: str, value: object) -> None:
        self._folder.mkdir(0o700, exist_ok=True)
        self._path(key).write_bytes(pickle.dumps(value))

    def get(self, key: str, default: Any = None) -> Any:
        path = self._path(key)
        return pickle.loads(path.read_bytes()) if path.exists() else default

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep the same task of other hosts waiting."""
        with self._folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _path(self, key: str) -> Path:
        return self._folder / hashlib.sha256(key.encode(errors="replace")).hexdigest()
