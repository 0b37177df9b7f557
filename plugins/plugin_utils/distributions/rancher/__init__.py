"""RKE2 and k3s: one implementation, and a table of their differences."""

from ....module_utils.errors import Problem
from ....module_utils.member_protocol import ExpectedFiles
from ....module_utils.nodes import ETCD_LABEL
from ....module_utils.protocol import ApiAccess, Layout, Observation, Taint, Wipe
from ...inputs import documents, formats
from ...model import Bootstrap, Cluster, Credentials, Host, NodeSpec
from .. import expected_files
from ..base import Distribution
from ..parts import HostsPart, ManagedEtcd
from . import base_config, bootstrap, checks, observed, wiping
from .flavours import Flavour
from .founding import RancherFounding
from .sharing import RancherCredentials


class _Hosts(HostsPart):
    def __init__(self, flavour: Flavour) -> None:
        self._flavour = flavour
        self.access = ApiAccess(
            kubeconfig=flavour.kubeconfig, decrypted="", kubectl=list(map(list, flavour.kubectl)), etcd=None
        )
        self.traces = checks.traces(flavour.data_dir)

    def layout(self, host: Host, cluster: Cluster) -> Layout:
        return checks.layout(self._flavour, host)

    def wipe(self, host: Host, cluster: Cluster, is_control_plane: bool) -> Wipe:
        return wiping.wipe(self._flavour, host)

    def expected_files(self, host: Host) -> list[ExpectedFiles]:
        registries, base = host.settings.registries, base_config.base_of(self._flavour, host)[0]
        path = base.get("private-registry", f"{self._flavour.config_dir}/registries.yaml")
        own = [expected_files.one("registries", path, documents.dump(registries).encode())] if registries else []
        return own + expected_files.of_user(host.settings)

    def certificates(self, host: Host) -> dict[str, str]:
        return checks.certificates(base_config.data_dir_of(self._flavour, host))

    def fence_script(self, host: Host) -> str:
        return wiping.fence_script(self._flavour, host)


class Rancher(Distribution):
    observed_paths = (observed.ROOT_CA,)
    upgraded_by = "Rancher's system-upgrade-controller, or the distribution's own installer"

    def __init__(self, flavour: Flavour) -> None:
        self._flavour = flavour
        self.name = flavour.name
        self.join_port = flavour.supervisor_port
        self.hosts = _Hosts(flavour)
        self.credentials = RancherCredentials(flavour)
        self.founding = RancherFounding(flavour)
        prefix = f"etcd.{flavour.name}.cattle.io"
        managed = ManagedEtcd(ETCD_LABEL, checks.ETCD_DATA, f"{prefix}/remove", f"{prefix}/removed-node-name")
        self.etcd = lambda cluster: managed

    def cluster(self, observation: Observation) -> Cluster | None:
        return observed.cluster(self._flavour, observation)

    def read_settings(self, host: Host) -> tuple[Host, list[str]]:
        return base_config.read_settings(self._flavour, host)

    def problems(self, spec: NodeSpec, cluster: Cluster) -> list[Problem]:
        return checks.problems(self._flavour, spec, cluster)

    def bootstrap(self, spec: NodeSpec, cluster: Cluster, credentials: Credentials) -> Bootstrap:
        return bootstrap.bootstrap(self._flavour, spec, cluster, credentials)

    def base_taints(self, host: Host) -> list[Taint]:
        written = base_config.base_of(self._flavour, host)[0].get("node-taint", ())
        return [formats.taint(text, "node-taint") for text in written]

    def notes(self, spec: NodeSpec, cluster: Cluster) -> list[str]:
        installs = spec.settings.prepare and spec.facts and not checks.has_exact_version(self._flavour, spec, cluster)
        return [f"prepare: install {self.name} {cluster.version}"] if installs else []
