"""What a run needs from whatever runs it. The adapter supplies these on top of Ansible, and tests supply fakes."""

from collections.abc import Sequence
from typing import Protocol

from ...module_utils.protocol import Answer, ApiAccess, Call, Json, Request
from ..planning.selection import Inventory


class Hosts(Protocol):
    async def call(
        self, host: str, call: Call[Request, Answer], request: Request, seconds: float, access: ApiAccess | None = None
    ) -> Answer:
        """Raises Unreachable where nothing answers, and ConnectionLost after `seconds`."""


class Files(Protocol):
    """The files that users name, on the controller."""

    def find_file(self, name: str) -> str: ...

    def find_folder(self, name: str) -> str: ...

    def read_file(self, name: str) -> bytes: ...

    def list_folder(self, name: str) -> tuple[str, ...]: ...


class Session(Inventory, Files, Protocol):
    """One task of one host."""

    @property
    def host(self) -> str: ...

    @property
    def delegate(self) -> str: ...

    @property
    def play_hosts(self) -> Sequence[str]:
        """After --limit, whichever batch of `serial` they are in."""

    @property
    def check_mode(self) -> bool: ...

    @property
    def diff_mode(self) -> bool: ...

    @property
    def run_name(self) -> str: ...

    @property
    def earlier_results(self) -> Sequence[Json]:
        """Of the roles and batches that this playbook has already run."""

    def now(self) -> float: ...

    def show(self, text: str) -> None: ...
