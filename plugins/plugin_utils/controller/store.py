"""What one phase leaves for the next. Ansible runs each task in a new process, and its variables can be dumped."""

from __future__ import annotations

import fcntl
import hashlib
import pickle
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Key(Generic[T]):
    name: str

    def of(self, subject: str) -> Key[T]:
        return Key(f"{self.name}:{subject}")


class Store:
    """Values in a folder that only this run's user can enter, and that Ansible removes at exit."""

    def __init__(self, private_folder: Path) -> None:
        self._folder = private_folder / "kubejoin"

    def clear(self) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self._folder)

    def put(self, key: Key[T], value: T) -> None:
        self._folder.mkdir(0o700, exist_ok=True)
        self._path(key).write_bytes(pickle.dumps(value))

    def get(self, key: Key[T]) -> T | None:
        path = self._path(key)
        return pickle.loads(path.read_bytes()) if path.exists() else None

    def file_with(self, content: bytes) -> str:
        self._folder.mkdir(0o700, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as file:
            file.write(content)
        return file.name

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep the same task of other hosts waiting."""
        with self._folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _path(self, key: Key[T]) -> Path:
        return self._folder / hashlib.sha256(key.name.encode(errors="replace")).hexdigest()
