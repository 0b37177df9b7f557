"""What RKE2 and k3s need of a host and a cluster."""

from contextlib import suppress

from ....module_utils.errors import JoinError, Problem, collecting
from ....module_utils.protocol import Layout
from ...inputs import formats
from ...inputs.formats import Version
from ...model import Cluster, Host, NodeSpec
from .. import artifacts, kubelet
from . import join_tokens, node_config
from .base_config import base_of, data_dir_of
from .flavours import Flavour

NODE_PASSWORD = "/etc/rancher/node/password"
ETCD_DATA = "server/db/etcd/member"


def traces(data_dir: str) -> tuple[str, ...]:
    # Not server/db itself, where an empty disk may be mounted.
    below = ("agent/kubelet.kubeconfig", "agent/client-kubelet.crt", ETCD_DATA, "server/db/state.db")
    return tuple(f"{data_dir}/{path}" for path in below)


def certificates(data_dir: str) -> dict[str, str]:
    of_server = ["serving-kube-apiserver", "client-admin", "client-controller", "client-scheduler"]
    of_server += ["client-kube-apiserver", "client-auth-proxy", "etcd/server-client", "etcd/peer-server-client"]
    return {
        f"{data_dir}/agent/serving-kubelet.crt": "",
        **{f"{data_dir}/server/tls/{name}.crt": "" for name in of_server},
        **{f"{data_dir}/server/tls/{name}-ca.crt": "authority" for name in ("server", "client", "etcd/server")},
    }


def layout(flavour: Flavour, host: Host) -> Layout:
    data_dir = data_dir_of(flavour, host)
    return {
        "service": flavour.unit(host.is_control_plane),
        "kubelet_kubeconfig": f"{data_dir}/agent/kubelet.kubeconfig",
        "kubelet_pair": [f"{data_dir}/agent/client-kubelet.{ending}" for ending in ("crt", "key")],
        "kubelet_settings": [f"{flavour.config_dir}/config.yaml", f"{flavour.config_dir}/config.yaml.d/*"],
        "ca_cert": f"{data_dir}/agent/server-ca.crt",
        "versions": {flavour.name: [flavour.name, "--version"]},
        "programs": [flavour.name, "bash", "curl", "systemctl"],
        "runtimes": [],
        "leftovers": list(traces(data_dir)),
        "paths": [NODE_PASSWORD],
        "folders": [],
    }


def _installed(flavour: Flavour, spec: NodeSpec) -> Version | None:
    with suppress(JoinError):
        return formats.printed_version(spec.facts["versions"].get(flavour.name) if spec.facts else None)
    return None


def has_exact_version(flavour: Flavour, spec: NodeSpec, cluster: Cluster) -> bool:
    return str(_installed(flavour, spec)) == str(cluster.version)


def airgap_files(flavour: Flavour, spec: NodeSpec) -> tuple[str, ...]:
    if not (spec.settings.airgap_dir and spec.facts):
        return ()
    machine = artifacts.architecture(spec.facts)
    images = [name for name in spec.airgap if name.startswith(flavour.images) and f"-{machine}.tar" in name]
    return artifacts.from_airgap(spec, [f"sha256sum-{machine}.txt", flavour.programs[machine], *images])


def problems(flavour: Flavour, spec: NodeSpec, cluster: Cluster) -> list[Problem]:
    settings, found = spec.settings, node_config.mismatches(flavour, spec, cluster)
    if settings.prepare and not has_exact_version(flavour, spec, cluster):
        if f"+{flavour.name}" not in str(cluster.version):
            fix = f"write the whole release, such as v1.34.3+{flavour.name}{'r1' if flavour.supervisor_port else '1'}"
            found.append(Problem(f"{cluster.version} names no release to install", fix, "kubejoin_kubernetes_version"))
        with collecting(found):
            airgap_files(flavour, spec)
    elif installed := _installed(flavour, spec):
        found += kubelet.skew(flavour.name, installed, cluster.version, 0 if spec.host.is_control_plane else 3)
    missing = set(spec.facts["missing_programs"] if spec.facts else ()) - (
        {flavour.name} if settings.prepare else set()
    )
    if missing and not settings.pre_commands:
        fix = "install it" + (", or set kubejoin_prepare" if flavour.name in missing else "")
        found.append(Problem(f"not installed: {', '.join(sorted(missing))}", fix))
    if spec.host.is_control_plane:
        found += _as_server(flavour, spec, cluster)
    return found


def _as_server(flavour: Flavour, spec: NodeSpec, cluster: Cluster) -> list[Problem]:
    found, details = [], cluster.details
    port = base_of(flavour, spec.host)[0].get("https-listen-port", cluster.api_port)
    if cluster.vip and spec.host.founds and cluster.address.port != port:
        cause = f"has the port {cluster.address.port}, but the API server will listen on {port}"
        found.append(Problem(cause, f"write {port}", "kubejoin_endpoint"))
    if spec.settings.token and join_tokens.bootstrap_token_in(spec.settings.token):
        found.append(
            Problem(
                "a bootstrap token joins only agents",
                "give the server token, which a run over SSH finds by itself",
                "kubejoin_token",
            )
        )
    if details.get("has_datastore") and "datastore-endpoint" not in base_of(flavour, spec.host)[0]:
        found.append(
            Problem("the servers use an external datastore", "set datastore-endpoint", "kubejoin_distribution_config")
        )
    if details.get("has_etcd") is False and not details["has_datastore"]:
        how = "with `cluster-init: true`, which moves it to etcd" if flavour.name == "k3s" else "on etcd"
        fix = f"restart the first server {how}"
        found.append(Problem("the cluster runs on SQLite, which no other server can join", fix))
    return found
