"""What one task of a run tells the next: host names, and how each has fared. None of it is secret."""

import fcntl
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypedDict

from ansible import constants

from ....module_utils.files import read_record, read_text
from ....module_utils.protocol import Json


class HostStatus(TypedDict):
    changed: bool
    failure: str


def _path(name: str) -> Path:
    return Path(constants.DEFAULT_LOCAL_TMP, f"kubejoin-{name}")


def enrol(host: str) -> None:
    with _path("enrolled").open("a") as names:
        names.write(json.dumps(host) + "\n")


def take_enrolled() -> set[str]:
    names = set(map(json.loads, read_text(str(_path("enrolled"))).splitlines()))
    _path("enrolled").unlink(missing_ok=True)
    return names


def keep_statuses(statuses: dict[str, HostStatus]) -> None:
    _path("statuses").write_text(json.dumps(statuses))


def statuses() -> dict[str, HostStatus]:
    return read_record(str(_path("statuses")))


def keep_results(results: list[Json]) -> None:
    _path("results").write_text(json.dumps(results))


def results() -> list[Json]:
    return list(json.loads(read_text(str(_path("results"))) or "[]"))


@contextmanager
def one_host_at_a_time() -> Iterator[None]:
    with _path("lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
