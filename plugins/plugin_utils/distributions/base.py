"""What every distribution supplies to the planner. What only some have is in `parts.py`."""

from abc import ABC, abstractmethod

from ...module_utils.errors import Problem, refuse
from ...module_utils.protocol import Observation, Taint
from ..inputs.network import Endpoint
from ..model import Bootstrap, Cluster, Credentials, Host, NodeSpec
from .parts import ApprovalPart, CredentialsPart, EtcdPart, FoundingPart, HostsPart, UpgradePart, UpkeepPart


class Distribution(ABC):
    name: str
    observed_paths: tuple[str, ...]  # the API objects that `cluster` reads
    # A pod that is Ready once a control plane serves, with {name} for its Node.
    healthy_pod: str = ""
    # The port that nodes join through, where it is not the API's.
    join_port = 0
    # Whether `prepare` keeps the cluster's traffic away from a proxy.
    fixes_proxy = False
    kubelet_takes_labels = True
    # Whether a machine cannot even register until a run approves it.
    registers_by_approval = False

    hosts: HostsPart | None = None
    credentials: CredentialsPart | None = None
    etcd: EtcdPart | None = None
    founding: FoundingPart | None = None
    upkeep: UpkeepPart | None = None
    upgrade: UpgradePart | None = None
    upgraded_by = ""  # where it has no such part

    @abstractmethod
    def cluster(self, observation: Observation) -> Cluster | None:
        """The cluster, if the observation is of one of this distribution."""

    @abstractmethod
    def read_settings(self, host: Host) -> tuple[Host, list[str]]:
        """Check the host's settings, and fill the common ones from the distribution's own file. Also gives notes."""

    @abstractmethod
    def problems(self, spec: NodeSpec, cluster: Cluster) -> list[Problem]:
        """Why this node cannot join this cluster."""

    @abstractmethod
    def bootstrap(self, spec: NodeSpec, cluster: Cluster, credentials: Credentials) -> Bootstrap: ...

    def notes(self, spec: NodeSpec, cluster: Cluster) -> list[str]:
        """What the plan should say about this node's join."""
        return []

    def base_taints(self, host: Host) -> list[Taint]:
        """Those in the distribution's own file."""
        return []

    def approval(self, host: Host, cluster: Cluster) -> ApprovalPart | None:
        """For a host whose certificate requests nobody else approves."""
        return None

    def required_address(self, host: Host, cluster: Cluster) -> Endpoint | None:
        """What the node must reach, whichever address it registers through."""
        return None

    def require[Part](self, part: Part | None, what: str) -> Part:
        if part is None:
            raise refuse(f"{self.name} has no {what} here", "use the distribution's own installer")
        return part
