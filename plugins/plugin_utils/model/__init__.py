"""The plain data that the planner reads and writes. The names that nearly every module needs are gathered here."""

from .bootstrap import Bootstrap, Credentials, NodeSpec, Payload, ScriptStep
from .cluster import Cluster, ClusterState, Node
from .host import Host, Role, host_id

__all__ = [
    "Bootstrap",
    "Cluster",
    "ClusterState",
    "Credentials",
    "Host",
    "Node",
    "NodeSpec",
    "Payload",
    "Role",
    "ScriptStep",
    "host_id",
]
