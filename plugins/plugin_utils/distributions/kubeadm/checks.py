"""What the probe looks for on a kubeadm host."""

from contextlib import suppress

from ....module_utils.errors import JoinError
from ....module_utils.layout import COMPONENTS, KUBEADM_FLAGS
from ....module_utils.protocol import EtcdFiles, Json, Layout
from ...inputs import formats
from ...inputs.formats import Version
from ...model import Cluster, Host, NodeSpec
from . import certificates, registries, releases, shared_settings
from .base_config import base_of
from .observed import certificates_dir, etcd_data_dir, external_etcd, extra_args

RUNTIMES = ("/var/run/containerd/containerd.sock", "/var/run/crio/crio.sock", "/var/run/cri-dockerd.sock")
MANIFESTS = "/etc/kubernetes/manifests"
KUBELET_KUBECONFIG = "/etc/kubernetes/kubelet.conf"
BOOTSTRAP_KUBECONFIG = "/etc/kubernetes/bootstrap-kubelet.conf"
KUBELET_PAIR = ("/var/lib/kubelet/pki/kubelet-client-current.pem",) * 2
ADMIN_KUBECONFIG = "/etc/kubernetes/admin.conf"
TRACES = (KUBELET_KUBECONFIG, BOOTSTRAP_KUBECONFIG, *(f"{MANIFESTS}/{name}.yaml" for name in COMPONENTS))
_KUBELET_SETTINGS = (
    KUBEADM_FLAGS,
    "/etc/default/kubelet",
    "/etc/sysconfig/kubelet",
    "/etc/kubernetes/kubelet.env",  # Kubespray's
    "/etc/systemd/system/kubelet.service",
    "/etc/systemd/system/kubelet.service.d/*.conf",
)
_ALWAYS = ("kubeadm", "kubelet", "kubectl", "bash", "curl", "mount")


def programs_for(kubeadm: Version) -> list[str]:
    return [*_ALWAYS, *(name for name, until in releases.WITHOUT_PROGRAM.items() if kubeadm < until)]


def runtimes(base: Json) -> list[str]:
    chosen = base.get("nodeRegistration", {}).get("criSocket")
    return [chosen.removeprefix("unix://")] if chosen else list(RUNTIMES)


def is_waived(check: str, base: Json) -> bool:
    """Whether the user has told kubeadm to ignore this preflight check."""
    ignored = base.get("nodeRegistration", {}).get("ignorePreflightErrors", ())
    return any(name.lower() in ("all", check.lower()) for name in ignored)


def leftovers(host: Host, base: Json) -> list[str]:
    """Files that only an earlier join can have left. A control plane may be given its CA beforehand."""
    return [*TRACES] if host.is_control_plane else [*TRACES, base["caCertPath"]]


def bind_port(base: Json, cluster: Cluster) -> int:
    return int(base.get("controlPlane", {}).get("localAPIEndpoint", {}).get("bindPort") or cluster.api_port)


def ports(host: Host, base: Json, cluster: Cluster) -> list[int]:
    stacked = [] if external_etcd(cluster) else [2379, 2380]
    return [10250, *([bind_port(base, cluster), 10257, 10259, *stacked] if host.is_control_plane else [])]


def files_of_the_api_server(cluster: Cluster) -> list[str]:
    """The host's files that its configuration names, and that kubeadm neither makes nor copies."""
    volumes = (cluster.details.get("apiServer") or {}).get("extraVolumes") or []
    paths = [volume["hostPath"] for volume in volumes if volume.get("pathType") == "File"]
    for name, value in extra_args(cluster, "apiServer"):
        if name.endswith(("-file", "-config")) and value.startswith("/"):
            volume = next(
                (each for each in volumes if f"{value}/".startswith(f"{each['mountPath'].rstrip('/')}/")), None
            )
            paths.append(
                volume["hostPath"].rstrip("/") + value.removeprefix(volume["mountPath"].rstrip("/"))
                if volume
                else value
            )
    generated = (f"{certificates_dir(cluster)}/apiserver", f"{certificates_dir(cluster)}/front-proxy-client")
    return sorted(
        path for path in set(paths) - set(certificates.paths(cluster).values()) if not path.startswith(generated)
    )


def image_listing(cluster: Cluster) -> list[str]:
    """The command that names the images, the sandbox's among them. With a version given, it needs no network."""
    repository = cluster.details.get("imageRepository") or "registry.k8s.io"
    return [
        "kubeadm",
        "config",
        "images",
        "list",
        f"--kubernetes-version={cluster.version}",
        f"--image-repository={repository}",
    ]


def layout(host: Host, cluster: Cluster) -> Layout:
    base = {"caCertPath": f"{certificates_dir(cluster)}/ca.crt", **base_of(host)}
    versions = {"kubeadm": ["kubeadm", "version", "-o", "short"], "kubelet": ["kubelet", "--version"]}
    return {
        "service": "kubelet",
        "kubelet_kubeconfig": KUBELET_KUBECONFIG,
        "kubelet_pair": list(KUBELET_PAIR),
        "kubelet_settings": list(_KUBELET_SETTINGS),
        "ca_cert": base["caCertPath"],
        "versions": versions | ({"images": image_listing(cluster)} if host.settings.prepare else {}),
        "programs": [*_ALWAYS, *releases.WITHOUT_PROGRAM],
        "runtimes": runtimes(base),
        "leftovers": leftovers(host, base),
        "paths": [
            *registries.tls_files(host.settings),
            *shared_settings.kubelet_files(host, cluster).values(),
            *(files_of_the_api_server(cluster) if host.is_control_plane else ()),
        ],
        "folders": [MANIFESTS, *[etcd_data_dir(cluster)] * (not external_etcd(cluster))] * host.is_control_plane,
    }


def installed(spec: NodeSpec, program: str) -> Version | None:
    with suppress(JoinError):
        return formats.printed_version(spec.facts["versions"].get(program) if spec.facts else None)
    return None


def kubeadm_version(spec: NodeSpec, cluster: Cluster) -> Version:
    if spec.settings.prepare:
        return cluster.version
    return installed(spec, "kubeadm") or spec.settings.kubeadm_version or cluster.version


def etcd_files(folder: str) -> EtcdFiles:
    client = f"{folder}/etcd/healthcheck-client"
    return EtcdFiles(ca=f"{folder}/etcd/ca.crt", pair=[f"{client}.crt", f"{client}.key"])
