"""The differences between RKE2 and k3s."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Flavour:
    name: str
    supervisor_port: int  # 0 where it shares the API's
    units: tuple[str, str]  # a server's and an agent's
    kubectl: tuple[tuple[str, ...], ...]
    releases: str
    programs: Mapping[str, str]  # by architecture: the release file that holds the program
    images: str  # how the names of the release's image archives begin
    founding_keys: Mapping[str, object]

    def unit(self, is_server: bool) -> str:
        return self.units[0 if is_server else 1]

    @property
    def config_dir(self) -> str:
        return f"/etc/rancher/{self.name}"

    @property
    def kubeconfig(self) -> str:
        return f"{self.config_dir}/{self.name}.yaml"

    @property
    def data_dir(self) -> str:
        return f"/var/lib/rancher/{self.name}"


RKE2 = Flavour(
    name="rke2",
    supervisor_port=9345,
    units=("rke2-server", "rke2-agent"),
    kubectl=(("{rke2_data}/bin/kubectl",), ("kubectl",)),
    releases="https://github.com/rancher/rke2/releases/download",
    programs={"amd64": "rke2.linux-amd64.tar.gz", "arm64": "rke2.linux-arm64.tar.gz"},
    images="rke2-images",
    founding_keys={},
)
K3S = Flavour(
    name="k3s",
    supervisor_port=0,
    units=("k3s", "k3s-agent"),
    kubectl=(("k3s", "kubectl"), ("kubectl",)),
    releases="https://github.com/k3s-io/k3s/releases/download",
    programs={"amd64": "k3s", "arm64": "k3s-arm64"},
    images="k3s-airgap-images",
    # Without it, k3s founds on SQLite, which no other server can join.
    founding_keys={"cluster-init": True},
)
