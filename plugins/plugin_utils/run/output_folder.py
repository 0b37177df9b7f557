"""The output folder: each first-boot host's files, and the ledger."""

import fcntl
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from ...module_utils.errors import refuse
from ...module_utils.files import DRAFT_PREFIX, differs, read_text, write_all
from ..deliveries import DELIVERIES
from ..model import host_id
from ..model.lazy import Lazy
from ..model.ledger import KUBECONFIG, Founding, Ledger
from ..pki import Authority

FORMAT = 1
LEDGER = ".kubejoin.json"
_SETTING = "kubejoin_output_dir"
_HOST_FILES = frozenset(name for delivery in DELIVERIES.values() for name in delivery.file_names)


def _is_ours(host: str, name: str) -> bool:
    return name.removeprefix(f"{host_id(host)}-") in _HOST_FILES or name in _HOST_FILES


class OutputFolder:
    def __init__(self, name: str) -> None:
        self.path = Path(name).expanduser()
        self._last_seen = b""  # the ledger, as this run last read or wrote it

    def ledger(self, authority: Authority | None) -> Ledger:
        """Refuses a folder that is not this cluster's."""
        try:
            if not (self.path / LEDGER).exists():
                if self.path.exists() and any(not e.name.startswith(DRAFT_PREFIX) for e in self.path.iterdir()):
                    raise refuse(f"{self.path} holds other files", "choose a new or empty folder", _SETTING)
                return Ledger()
            self._last_seen = (self.path / LEDGER).read_bytes()
            stored = json.loads(self._last_seen)
            if stored.pop("format") != FORMAT:
                raise refuse(f"{self.path} was written by a newer release", "upgrade this collection", _SETTING)
            founding = stored.pop("founding", None)
            ledger = Ledger(**stored, founding=founding and Founding(**founding))
            if ledger.founding and not ledger.founding.endpoint:
                ledger.founding.endpoint = self._kubeconfig_endpoint()
        except OSError as error:
            raise refuse(
                f"cannot read {self.path}: {error.strerror}", "choose a folder of your own", _SETTING
            ) from None
        except ValueError, TypeError, KeyError, AttributeError:
            raise refuse(f"{self.path / LEDGER} is damaged", "restore it, or choose a new folder", _SETTING) from None
        if authority and not authority.same_as(ledger.cluster):
            raise refuse(f"{self.path} belongs to another cluster", "choose a folder for each cluster", _SETTING)
        return ledger

    def paths(self, host: str, files: Mapping[str, bytes]) -> dict[Path, bytes]:
        return {self.path / host / name: content for name, content in files.items()}

    def has_files(self, host: str, files: Mapping[str, bytes]) -> bool:
        return not any(differs(path, content) for path, content in self.paths(host, files).items())

    def files_of(self, host: str) -> dict[str, bytes]:
        return {path.name: path.read_bytes() for path in (self.path / host).glob("*") if _is_ours(host, path.name)}

    def _kubeconfig_endpoint(self) -> str:
        """The ledger's `endpoint` is optional. Without it, the admin kubeconfig says which cluster is meant."""
        found = re.search(r"server: https://(\S+)", read_text(str(self.path / KUBECONFIG)))
        return found[1] if found else ""

    @contextmanager
    def locked(self) -> Iterator[None]:
        try:
            self.path.mkdir(0o700, parents=True, exist_ok=True)
            folder = os.open(self.path, os.O_RDONLY)
        except OSError as error:
            raise refuse(f"cannot write {self.path}: {error.strerror}", "choose a folder of your own") from None
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield
        finally:
            os.close(folder)

    def write(self, ledger: Ledger, files: Mapping[Path, bytes]) -> bool:
        """Refuses if another run has written since the ledger was read: the files would be of two clusters."""
        with self.locked():
            if read_text(str(self.path / LEDGER)).encode() != self._last_seen:
                raise refuse(f"another run has written to {self.path} meanwhile", "run again", _SETTING)
            return self.write_while_locked(ledger, files)

    def update(self, change: Callable[[Ledger], Ledger]) -> bool:
        """Change the ledger as it is now, whatever other runs have added to it."""
        with self.locked():
            return self.write_while_locked(change(self.ledger(None)), {})

    def write_while_locked(self, ledger: Ledger, files: Mapping[Path, bytes]) -> bool:
        stored = json.dumps({"format": FORMAT, **asdict(ledger)}, indent=1, sort_keys=True).encode()
        own = {self.path / LEDGER: stored, self.path / ".gitignore": b"*\n"}
        # The ledger comes first: it makes the folder ours, and it must know every token that a file holds.
        changed = write_all(
            Lazy({**own, **dict.fromkeys(files)}, lambda path: own[path] if path in own else files[path])
        )
        self._last_seen = stored
        # What another delivery or platform left for these hosts would boot an outdated machine.
        for folder in {path.parent for path in files} - {self.path}:
            for name in os.listdir(folder):
                if _is_ours(folder.name, name) and folder / name not in files:
                    (folder / name).unlink()
                    changed.append(folder / name)
        self.path.chmod(0o700)
        return bool(changed)
