"""What a distribution supplies to the planner."""

from __future__ import annotations

import random
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ...module_utils.calls import Json
from ...module_utils.errors import Problem
from ..inputs.network import Endpoint
from ..inputs.provisioning import ReadFile
from ..inputs.variables import Settings
from ..model import Bootstrap, Cluster, Credentials, Host, NodeSpec, Write
from ..tokens import Grant


@dataclass(frozen=True)
class SharingNeeds:
    """What must be read from the cluster, and from a control plane's disk, before control planes can join."""

    paths: tuple[str, ...] = ()
    files: tuple[str, ...] = ()


@dataclass(frozen=True)
class SharingInputs:
    cluster: Cluster
    common: Settings
    hosts: Sequence[Host]  # the control planes that are joining
    objects: Mapping[str, Json | None]
    files: Mapping[str, str]
    read_file: ReadFile
    grants: Sequence[Grant]
    remembered_nonce: str
    ttl: int
    now: int
    chance: random.Random


@dataclass(frozen=True)
class Sharing:
    """How each joining control plane gets what all control planes share."""

    credentials: Mapping[str, Credentials] = field(default_factory=dict)  # by host, without the token
    writes: tuple[Write, ...] = ()
    grant: Grant | None = None


class Distribution(ABC):
    name: str
    # Where a control plane keeps its admin kubeconfig, and the commands that may be its kubectl.
    kubeconfig: str
    kubectl: tuple[tuple[str, ...], ...]
    observed_paths: tuple[str, ...]
    token_group: str
    # A pod that is Ready once a control plane serves, with {name} for its Node.
    healthy_pod: str = ""

    @abstractmethod
    def cluster(self, observation: Json) -> Cluster | None:
        """The cluster, if the observation is of one of this distribution."""

    @abstractmethod
    def absorb(self, host: Host) -> tuple[Host, list[str]]:
        """Check the host's settings, and fill the common ones from the distribution's own file. Also gives notes."""

    @abstractmethod
    def layout(self, host: Host, cluster: Cluster) -> Json:
        """What the probe is to look for."""

    @abstractmethod
    def required_addresses(self, host: Host, cluster: Cluster) -> list[Endpoint]:
        """What the node must reach, whichever address it registers through."""

    @abstractmethod
    def problems(self, spec: NodeSpec, cluster: Cluster) -> list[Problem]:
        """Why this node cannot join this cluster."""

    @abstractmethod
    def sharing_needs(self, cluster: Cluster, common: Settings, hosts: Sequence[Host]) -> SharingNeeds: ...

    @abstractmethod
    def share(self, inputs: SharingInputs) -> Sharing: ...

    @abstractmethod
    def bootstrap(self, spec: NodeSpec, cluster: Cluster, credentials: Credentials) -> Bootstrap: ...
