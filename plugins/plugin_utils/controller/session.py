"""What the phases need from whatever runs them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from ...module_utils import calls
from ...module_utils.calls import Json
from ...module_utils.cluster_calls import CLUSTER_CALLS
from ..planning.finding import CONTROLLER, Sighting
from ..planning.selection import Inventory
from .store import Store


class Session(Inventory, Protocol):
    """One task of one host."""

    @property
    def host(self) -> str: ...

    @property
    def batch(self) -> Sequence[str]:
        """The hosts of the play, after --limit and serial."""

    @property
    def delegate(self) -> str: ...

    @property
    def check_mode(self) -> bool: ...

    @property
    def forks(self) -> int: ...

    @property
    def run_name(self) -> str:
        """Tells this run from any other, to people as well."""

    @property
    def store(self) -> Store: ...

    def find_file(self, name: str) -> str: ...

    def find_folder(self, name: str) -> str: ...

    def read_file(self, name: str) -> bytes: ...

    def run_module(self, module: str, call: str, arguments: Json) -> Json:
        """On the task's delegate, or else on its host."""

    def upload(self, name: str) -> str:
        """Send a file of the controller's to a temporary folder there, and give its path."""

    def list_folder(self, name: str) -> tuple[str, ...]: ...

    def require_no_log(self) -> None: ...

    def show(self, text: str) -> None: ...


def call_cluster(session: Session, source: str, call: str, arguments: Json) -> Json:
    if source == CONTROLLER:
        return calls.decode_answer(calls.answer(CLUSTER_CALLS, calls.encode_request(call, arguments)))
    return session.run_module("_cluster", call, arguments)


def revoke_credentials(session: Session, seen: Sighting, paths: list[str]) -> bool:
    """Whether any of them was still there."""
    return bool(paths and call_cluster(session, seen.source, "finish", {"way": seen.way, "revoke": paths})["revoked"])


def apply(session: Session, request: Json) -> None:
    session.run_module("_apply", "apply", {**request, "uploads": list(map(session.upload, request["uploads"]))})
