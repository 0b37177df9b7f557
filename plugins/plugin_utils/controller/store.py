"""What one phase leaves for the next. Ansible runs each task in a new process, and its variables can be dumped."""

from __future__ import annotations

import fcntl
import hashlib
import os
import pickle
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

T = TypeVar("T")
_NONCE_BYTES = 12
# Ansible imports an action before it forks the task's process, so every task of a run has this key, and no disk does.
_CIPHER = AESGCM(AESGCM.generate_key(256))


@dataclass(frozen=True)
class Key(Generic[T]):
    name: str

    def of(self, subject: str) -> Key[T]:
        return Key(f"{self.name}:{subject}")


class Store:
    """Encrypted values in Ansible's temporary folder, which stays behind when a run is killed."""

    def __init__(self, private_folder: Path) -> None:
        self._folder = private_folder / "kubejoin"

    def clear(self) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self._folder)

    def put(self, key: Key[T], value: T) -> None:
        self._folder.mkdir(0o700, exist_ok=True)
        nonce = os.urandom(_NONCE_BYTES)
        self._path(key).write_bytes(nonce + _CIPHER.encrypt(nonce, pickle.dumps(value), None))

    def get(self, key: Key[T]) -> T | None:
        if not (path := self._path(key)).exists():
            return None
        sealed = path.read_bytes()
        value: T = pickle.loads(_CIPHER.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None))
        return value

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep the same task of other hosts waiting."""
        with self._folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _path(self, key: Key[T]) -> Path:
        return self._folder / hashlib.sha256(key.name.encode(errors="replace")).hexdigest()
