"""A host of the inventory, with what it is in the cluster."""

from dataclasses import dataclass, field

from ...module_utils.errors import Problem
from ...module_utils.member_protocol import MemberFacts
from ...module_utils.protocol import EtcdMember
from .cluster import Node
from .host import Host


@dataclass
class Member:
    host: Host
    nodes: list[Node] = field(default_factory=list)  # several only for a pool
    facts: MemberFacts | None = None  # only of a machine that is proved to be its Node
    problems: list[Problem] = field(default_factory=list)  # why nothing may be done to it
    is_in_doubt: bool = False  # about who it is

    @property
    def node(self) -> Node | None:
        return self.nodes[0] if self.nodes and not self.host.settings.pool else None

    @property
    def is_control_plane(self) -> bool:
        """By its Node, whatever group the inventory has it in."""
        return bool(self.node and self.node.serves_cluster)

    def among(self, etcd: list[EtcdMember]) -> EtcdMember | None:
        node = self.node
        by_address = (each for each in etcd if node and not set(node.ips).isdisjoint(each["addresses"]))
        return next(by_address, None) or next((each for each in etcd if node and each["name"] == node.name), None)
