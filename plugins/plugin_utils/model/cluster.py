"""The cluster, as it has been read or declared."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils.nodes import CONTROL_PLANE_LABEL, ETCD_LABEL, HOST_LABEL
from ...module_utils.protocol import ApiAccess, NodeAddress
from ..addresses import Machine, first_internal_ip
from ..inputs.formats import Version
from ..inputs.network import API_PORT, Endpoint
from ..pki import Authority
from .tokens import IssuedToken

# In place of a host's name, where the cluster is reached with a kubeconfig.
CONTROLLER = "(controller)"


@dataclass(frozen=True)
class Node:
    name: str
    labels: Mapping[str, str]
    taints: list[dict[str, str]]
    addresses: list[NodeAddress]
    ready: bool
    not_ready_because: str
    finished: bool
    uid: str = ""
    version: str = ""
    system_uuid: str = ""
    machine_id: str = ""
    has_steps_left: bool = False
    leaving: bool = False  # its removal has begun
    has_left_etcd: bool = False
    flags: dict[str, list[str]] = field(default_factory=dict)  # what its distribution was started with, if it says
    runtime: str = ""
    boot_id: str = ""
    is_cordoned: bool = False
    cordoned_for: str = ""
    record: str = ""
    labels_at_start: list[str] = field(default_factory=list)
    manager: str = ""

    @property
    def joined_as(self) -> str | None:
        return self.labels.get(HOST_LABEL)

    @property
    def is_control_plane(self) -> bool:
        return CONTROL_PLANE_LABEL in self.labels

    @property
    def serves_cluster(self) -> bool:
        """An RKE2 or k3s server may run etcd alone."""
        return self.is_control_plane or ETCD_LABEL in self.labels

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
    vip: str = ""  # the endpoint's address, where it floats among the control planes
    founder: str = ""  # the host that is to found it; empty once it exists
    mixed_versions: tuple[str, ...] = ()  # of its control planes, in the middle of an upgrade
    details: Mapping[str, Any] = field(default_factory=dict)  # for its distribution alone

    @property
    def address(self) -> Endpoint:
        """Its stable address if it has one, else a control plane's."""
        return (
            self.endpoint or self.advertised or Endpoint(first_internal_ip(self.machines) or "localhost", self.api_port)
        )


@dataclass
class ClusterState:
    """What has been read of the cluster so far."""

    cluster: Cluster
    source: str = ""  # the host that answers for it; empty for a declared cluster
    access: ApiAccess | None = None
    standbys: list[str] = field(default_factory=list)  # the hosts that can answer while that one is stopped
    nodes: dict[str, Node] = field(default_factory=dict)
    looked_for: set[str] = field(default_factory=set)  # the names of the Nodes that were asked for
    tokens: list[IssuedToken] = field(default_factory=list)
    etcd_names: list[str] | None = None  # the names and addresses of its members, where they could be read
