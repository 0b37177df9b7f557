"""What a host is to become, and what it takes to make it so."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ...module_utils.protocol import HostFacts, JoinJob, Json, ScriptJob
from ..inputs.network import Endpoint
from ..inputs.provisioning import File
from ..inputs.variables import Settings
from ..shell import Library
from .host import Host


@dataclass(frozen=True, kw_only=True)
class NodeSpec:
    """The node that a host is to become. What is empty here is found out on the machine, as it boots."""

    host: Host
    name: str
    name_from: str
    addresses: tuple[Endpoint, ...]  # to try in this order
    ips: tuple[str, ...]
    peer: str  # an address in the cluster; the route to it gives the node's own
    labels: Mapping[str, str]  # those that the kubelet sets
    facts: HostFacts | None = None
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
class ScriptStep:
    """One named part of the script that runs on the node."""

    name: str
    code: str
    comment: str  # one line, for whoever reads the script


@dataclass(frozen=True)
class Bootstrap:
    """A distribution's part of a join, for a delivery to carry along with the user's own files and commands."""

    files: tuple[File, ...] = ()
    library: Library = field(default_factory=Library)  # for the steps to call
    steps: tuple[ScriptStep, ...] = ()  # after the user's pre_commands, once the node has its name and address
    preparation: tuple[ScriptStep, ...] = ()  # before the node first reaches for the cluster
    uploads: tuple[str, ...] = ()  # large files on the controller, for the steps to install
    leftovers: tuple[str, ...] = ()  # any of these shows that a join has begun
    keys: tuple[str, ...] = ()  # where the steps put secrets that never expire
    services: tuple[str, ...] = ()  # the units that must not start without the node's disks
    folders: tuple[str, ...] = ()  # where they keep the node's state
    # In place of all that: an Ignition config that fetches the join from the cluster.
    pointer: Json | None = None


@dataclass(frozen=True)
class Payload:
    """A join, ready to deliver: a job for the host, or files for the output folder."""

    job: JoinJob | None = field(default=None, repr=False)
    script: ScriptJob | None = field(default=None, repr=False)  # in place of a job, for a member
    uploads: tuple[str, ...] = ()
    files: Mapping[str, bytes] = field(default_factory=dict, repr=False)  # the user-data comes first
    note: str = ""
