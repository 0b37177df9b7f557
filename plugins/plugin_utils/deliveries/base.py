"""What a delivery supplies to the planner."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from ...module_utils.calls import Json
from ...module_utils.errors import Problem
from ..inputs.variables import Settings
from .script import Join


@dataclass(frozen=True)
class Parcel:
    """A join, ready to hand over: a request for the host, or files for the output folder."""

    request: Json | None = field(default=None, repr=False)
    files: Mapping[str, bytes] = field(default_factory=dict, repr=False)  # the user-data comes first
    note: str = ""


def refused(settings: Settings, names: Iterable[str], cause: str, fix: str) -> list[Problem]:
    return [Problem(cause, fix, f"kubejoin_{name}") for name in names if getattr(settings, name)]


class Delivery(ABC):
    name: str
    file_names: tuple[str, ...] = ()  # all that it may write for a host

    @abstractmethod
    def refusals(self, settings: Settings) -> list[Problem]:
        """The settings that this delivery cannot carry."""

    @abstractmethod
    def pack(self, join: Join) -> Parcel: ...
