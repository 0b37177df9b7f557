"""An entry of the inventory."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Protocol

from ..inputs.variables import Settings

_LABEL_VALUE = re.compile(r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")


class Role(Enum):
    CONTROL_PLANE = "control_plane"
    WORKER = "worker"

    def __str__(self) -> str:
        return self.value.replace("_", " ")


def host_id(name: str) -> str:
    """An inventory name as a label value."""
    if _LABEL_VALUE.fullmatch(name):
        return name
    return f"host-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:20]}"


class DeliveryRules(Protocol):
    """What follows from the way in which a join gets to a host. The deliveries implement it."""

    reaches_host: bool  # whether this run can probe, join and wipe the machine; if not, it writes user-data
    join_attempts: int

    def token_ttl(self, settings: Settings) -> int: ...

    def is_awaited(self, settings: Settings) -> bool:
        """Whether the run waits for the Node."""

    def may_hold_lasting_secrets(self, settings: Settings) -> bool: ...

    def default_name_source(self, host: Host) -> str: ...


@dataclass(frozen=True)
class Host:
    name: str
    role: Role
    settings: Settings
    delivery: DeliveryRules
    also_worker: bool = False
    ssh_address: str = ""
    founds: bool = False
    # For a cluster that it founds, by another tool's variables.
    networks: Mapping[str, str] = field(default_factory=dict)
    play_variables: frozenset[str] = frozenset()  # the settings that a play, a role or -e gives it
    named_by_distribution: bool = False  # which takes no name from us, so the Node's is known only once it has started

    @property
    def claimed_role(self) -> str:
        """An unfinished join can only be finished as what it began as."""
        return "founder" if self.founds else self.role.value

    @property
    def id(self) -> str:
        return host_id(self.name)

    @property
    def is_control_plane(self) -> bool:
        return self.role is Role.CONTROL_PLANE

    @property
    def token_ttl(self) -> int:
        return self.delivery.token_ttl(self.settings)
