"""What a delivery supplies to the planner."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

from ...module_utils.errors import Problem
from ..inputs.variables import Settings
from ..model import Cluster, Host, Payload
from ..model.host import DeliveryRules
from .script import Join

DEFAULT_USER_DATA_TTL = 7200


def refused(settings: Settings, names: Iterable[str], cause: str, fix: str) -> list[Problem]:
    return [Problem(cause, fix, f"kubejoin_{name}") for name in names if getattr(settings, name)]


class Delivery(DeliveryRules, ABC):
    name: str
    file_names: tuple[str, ...] = ()  # all that it may write for a host

    @abstractmethod
    def refusals(self, settings: Settings) -> list[Problem]:
        """The settings that this delivery cannot carry."""

    @abstractmethod
    def obstacles(self, host: Host, cluster: Cluster, is_tracked: bool) -> list[Problem]:
        """Why it cannot take this host into this cluster."""

    @abstractmethod
    def pack(self, join: Join) -> Payload: ...


class FirstBoot(Delivery, ABC):
    """What cloud-init and Ignition have in common: the machine does not exist yet, and its user-data is no secret."""

    reaches_host = False
    # Control planes that boot together get in each other's way, and nobody is watching.
    join_attempts = 5

    def token_ttl(self, settings: Settings) -> int:
        return settings.user_data_ttl or DEFAULT_USER_DATA_TTL

    def is_awaited(self, settings: Settings) -> bool:
        return settings.wait_for_first_boot

    def may_hold_lasting_secrets(self, settings: Settings) -> bool:
        return settings.embed_lasting_secrets

    def default_name_source(self, host: Host) -> str:
        if "cloud-provider" in host.settings.kubelet_args or host.settings.pool:
            return "metadata"
        return "inventory" if host.name else "hostname"

    def obstacles(self, host: Host, cluster: Cluster, is_tracked: bool) -> list[Problem]:
        settings, problems = host.settings, []
        if "/" in host.name or host.name.startswith(".") or len(host.name.encode(errors="replace")) > 255:
            problems.append(Problem("this inventory name cannot be the name of a folder", "rename the host"))
        if settings.airgap_dir:
            fix = "serve the files, or put them in the image, and set kubejoin_mirror to their URL"
            problems.append(Problem("cannot be sent to a machine that does not exist yet", fix, "kubejoin_airgap_dir"))
        if settings.wait_for_first_boot and is_tracked and not (cluster.live or cluster.founder):
            cause = "a declared cluster cannot be asked who has joined"
            fix = "remove it, or reach the cluster over SSH or with kubejoin_kubeconfig"
            problems.append(Problem(cause, fix, "kubejoin_wait_for_first_boot"))
        return problems
