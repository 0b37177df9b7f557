"""What a planner is given."""

import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ...module_utils.errors import JoinError, Problem
from ...module_utils.member_protocol import MemberFacts, Survey, UpgradeFacts
from ...module_utils.protocol import HostFacts, Inspection
from ..distributions import DISTRIBUTIONS
from ..distributions.base import Distribution
from ..inputs.network import Endpoint
from ..inputs.provisioning import ReadFile
from ..model import Cluster, ClusterState, Host
from ..model.ledger import Ledger
from .selection import Selection


def _nothing_inspected() -> Inspection:
    return Inspection(
        etcd=None,
        resolved={},
        nodes=[],
        objects={},
        files={},
        tokens={},
        drain_costs={},
        local_volumes=[],
        api_servers={},
        static_pods={},
        kubeconfig="",
    )


@dataclass(frozen=True)
class Outside:
    """All that a planner takes from the world while it works, so that it is a pure function of its arguments."""

    read_file: ReadFile
    has_files: Callable[[str, Mapping[str, bytes]], bool]  # whether the output folder has just these for that host
    now: int
    rng: random.Random


@dataclass
class PlanInput:
    selection: Selection
    state: ClusterState
    notes: Mapping[str, list[str]] = field(default_factory=dict)
    facts: Mapping[str, HostFacts | JoinError] = field(default_factory=dict)
    member_facts: Mapping[str, MemberFacts | JoinError] = field(default_factory=dict)
    upgrade_facts: Mapping[str, UpgradeFacts | JoinError] = field(default_factory=dict, repr=False)
    survey: Survey = field(
        default_factory=lambda: Survey(api_servers={}, versions={}, drain_costs={}, present=[], reboots={})
    )
    inspection: Inspection = field(default_factory=_nothing_inspected, repr=False)
    ledger: Ledger = field(default_factory=Ledger)
    folders: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # the files in each air-gap folder
    problems: list[Problem] = field(default_factory=list)  # met while reading, and about no one host
    # False where no later run will look for the Node, so that nothing can be left for one.
    tracked: bool = True

    @property
    def cluster(self) -> Cluster:
        return self.state.cluster

    @property
    def distribution(self) -> Distribution:
        return DISTRIBUTIONS[self.cluster.distribution]

    @property
    def endpoint(self) -> Endpoint | None:
        return self.cluster.endpoint or self.cluster.advertised or self.selection.common.endpoint

    def facts_of(self, host: Host) -> HostFacts | None:
        """None where the host was not probed, or did not answer."""
        found = self.facts.get(host.name)
        return None if isinstance(found, JoinError) else found

    def is_replaced(self, host: Host) -> bool:
        return host.name in (self.selection.common.replace or ())

    def name_records(self, name: str) -> list[str]:
        credentials = self.distribution.credentials
        return credentials.name_records(name) if credentials and name else []
