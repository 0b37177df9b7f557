"""A step of a plan, and what the executor gives it to work with."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Protocol

from ...module_utils.protocol import Answer, ClusterCall, HostCall, Request
from .ledger import Ledger
from .result import HostResult


class Folder(Protocol):
    """The output folder. Each method says whether it has changed anything."""

    path: Path

    def write(self, ledger: Ledger, files: Mapping[Path, bytes]) -> bool: ...

    def update(self, change: Callable[[Ledger], Ledger]) -> bool: ...


class Run(Protocol):
    name: str  # tells this run from any other, to people as well
    folder: Folder
    hosts_at_work: set[str]  # those that run a job now

    def now(self) -> float: ...

    def result_of(self, host: str) -> HostResult: ...

    def show(self, text: str) -> None: ...

    def is_halted(self) -> bool:
        """Whether a failure has stopped the run from starting more."""

    def set_away(self, host: str, is_away: bool) -> None:
        """While a control plane is away, the cluster is reached through another, if there is one."""

    async def on_host(self, host: str, call: HostCall[Request, Answer], request: Request, seconds: float = 0) -> Answer:
        """`seconds` takes the place of the call's own deadline."""

    async def in_cluster(self, call: ClusterCall[Request, Answer], request: Request) -> Answer: ...

    async def batched[Item, Result](
        self, action: Callable[[Run, list[Item]], Awaitable[Sequence[Result]]], item: Item, interval: float = 0
    ) -> Result:
        """Do `action` once for all hosts that ask for it at about the same time, and at most once each `interval`."""


@dataclass
class Step(ABC):
    """A step fails by raising a JoinError. The host's later steps are then left out."""

    host: str  # empty for the cluster as a whole
    # Whether planning it is enough to say that a run changes something.
    always_changes: ClassVar[bool] = True

    @property
    @abstractmethod
    def sentence(self) -> str:
        """What happens, for the plan and for the summary: "the host is wiped"."""

    async def guard(self, run: Run) -> None:  # noqa: B027
        """Judge again what the plan has judged, just before acting."""

    @abstractmethod
    async def act(self, run: Run) -> bool:
        """Gives whether anything has changed."""

    async def clean_up(self, run: Run) -> None:  # noqa: B027
        """Called if `act` has begun, and this step or a later one of the host fails or is left out."""
