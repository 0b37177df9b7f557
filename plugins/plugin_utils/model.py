"""What a plan is made from: hosts, the cluster, and what is known about each."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from ..module_utils.calls import Json
from ..module_utils.nodes import CONTROL_PLANE_LABEL, HOST_LABEL
from .addresses import Machine
from .inputs.formats import Version
from .inputs.network import API_PORT, Endpoint
from .inputs.provisioning import File
from .inputs.variables import Settings
from .pki import Authority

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


@dataclass(frozen=True)
class Host:
    """An entry of the inventory."""

    name: str
    role: Role
    settings: Settings
    also_worker: bool = False
    ssh_address: str = ""
    founds: bool = False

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
    def over_ssh(self) -> bool:
        return self.settings.via == "ssh"


@dataclass(frozen=True)
class Node:
    name: str
    labels: Mapping[str, str]
    taints: list[Json]
    addresses: list[Json]
    ready: bool
    not_ready_because: str
    finished: bool
    uid: str = ""
    version: str = ""
    system_uuid: str = ""
    machine_id: str = ""
    leaving: bool = False  # its removal has begun
    has_left_etcd: bool = False
    flags: dict[str, list[str]] = field(default_factory=dict)  # what its distribution was started with, if it says

    @property
    def joined_as(self) -> str | None:
        return self.labels.get(HOST_LABEL)

    @property
    def is_control_plane(self) -> bool:
        return CONTROL_PLANE_LABEL in self.labels

    @property
    def ips(self) -> list[str]:
        return self.machine.of_type("InternalIP")

    @property
    def machine(self) -> Machine:
        return Machine(self.name, tuple((entry["type"], entry["address"]) for entry in self.addresses), self.ready)


@dataclass(frozen=True)
class Cluster:
    distribution: str
    version: Version
    authority: Authority
    endpoint: Endpoint | None  # the stable address; None where the cluster has only its one control plane's
    advertised: Endpoint | None = None  # where discovery sends a node
    api_port: int = API_PORT  # on the control planes themselves
    machines: tuple[Machine, ...] = ()
    certified_names: frozenset[str] | None = None  # what the API servers' certificates name; None if unknown
    families: tuple[int, ...] = ()  # of its service addresses, the first one first; empty if unknown
    has_ready_node: bool = True
    live: bool = False  # whether this run reaches its API
    founder: str = ""  # the host that is to found it; empty once it exists
    details: Mapping[str, Any] = field(default_factory=dict)  # for its distribution alone

    @property
    def address(self) -> Endpoint:
        """Its stable address if it has one, else a control plane's."""
        machines = sorted(self.machines, key=lambda machine: (machine.ready is False, machine.name))
        first = next((ip for machine in machines for ip in machine.of_type("InternalIP")), "localhost")
        return self.endpoint or self.advertised or Endpoint(first, self.api_port)


@dataclass(frozen=True)
class NodeSpec:
    """The node that a host is to become. What is empty here is found out on the machine, as it boots."""

    host: Host
    name: str
    name_from: str
    addresses: tuple[Endpoint, ...]  # to try in this order
    ips: tuple[str, ...]
    peer: str  # an address in the cluster; the route to it gives the node's own
    labels: Mapping[str, str]  # those that the kubelet sets
    facts: Json | None = None
    is_wiped_first: bool = False
    airgap: tuple[str, ...] = ()  # the names of the files in its air-gap folder
    siblings: tuple[str, ...] = ()  # for a founder: where the other control planes will be

    @property
    def settings(self) -> Settings:
        return self.host.settings


@dataclass(frozen=True)
class Credentials:
    token: str = field(repr=False)
    certificate_key: str | None = field(default=None, repr=False)
    ttl: int = 0  # for a founder, which makes the token itself
    lasting: Mapping[str, str] = field(default_factory=dict, repr=False)  # secrets that never expire, by name


@dataclass(frozen=True)
class Step:
    name: str
    code: str


@dataclass(frozen=True)
class Bootstrap:
    """A distribution's part of a join, for a delivery to carry along with the user's own files and commands."""

    files: tuple[File, ...] = ()
    functions: str = ""  # shell, for the steps to call
    steps: tuple[Step, ...] = ()  # after the user's pre_commands, once the node has its name and address
    preparation: tuple[Step, ...] = ()  # before the node first reaches for the cluster
    uploads: tuple[str, ...] = ()  # large files on the controller, for the steps to install
    keys: tuple[str, ...] = ()  # where the steps put secrets that never expire
    # In place of all that: an Ignition config that fetches the join from the cluster.
    pointer: Json | None = None


@dataclass(frozen=True)
class Write:
    """An object to create or update in the cluster."""

    collection: str
    body: Json = field(repr=False)
    owner: str = ""
