"""Why a node cannot join a kubeadm cluster, and what the user should know if it can."""

from urllib.parse import urlsplit

from ....module_utils.errors import Problem, collecting
from ....module_utils.protocol import HostFacts
from ...inputs.formats import Version
from ...model import Cluster, NodeSpec
from ..kubelet import base_setting, skew
from . import checks, join_configuration, needs, preparation, releases, shared_settings
from .base_config import base_of
from .init_configuration import CLUSTER, INIT
from .observed import against_token_discovery, certificates_dir, etcd_data_dir, external_etcd

_KUBELET_MINORS_BEHIND = 3
# Ours, and waived as those of kubeadm are.
_ENDPOINT_CHECK = "ControlPlaneEndpoint"
# What kubeadm demands of a control plane.
_LEAST_CPUS, _LEAST_MEMORY = 2, 1700


def problems(spec: NodeSpec, cluster: Cluster) -> list[Problem]:
    settings, facts = spec.settings, spec.facts
    found = [] if settings.prepare else _skew(spec, cluster.version, checks.kubeadm_version(spec, cluster))
    found += _too_new_or_old(spec, cluster) + shared_settings.problems(spec, cluster)
    pins = base_of(spec.host).get("discovery", {}).get("bootstrapToken", {}).get("caCertHashes")
    if pins and not cluster.authority.same_as(pins):
        cause = f"caCertHashes does not pin this cluster's CA, {cluster.authority}"
        found.append(Problem(cause, "remove it, or point the run at the cluster it is for", base_setting(settings)))
    if spec.host.is_control_plane:
        found += _as_control_plane(spec, cluster)
    if spec.host.founds:
        found += _of_a_new_endpoint(spec, cluster)
    if settings.registries and facts and facts["runtimes"] and "containerd" not in str(facts["runtimes"]):
        fix = "configure this host's runtime with kubejoin_files"
        found.append(Problem("is for containerd, and this host has another runtime", fix, "kubejoin_registries"))
    if settings.prepare:
        with collecting(found):
            preparation.plan(spec, cluster)
    if facts:
        # The user's own commands may fix any of these, and kubeadm looks again after them.
        lacking = [] if settings.pre_commands else [lack for lack in needs.lacks(spec, cluster, facts) if lack.blocks]
        found += [
            Problem(lack.seen, lack.remedy + (", or set kubejoin_prepare" if lack.preparable else ""))
            for lack in lacking
            if not (settings.prepare and lack.preparable)
        ]
        found += _in_the_way(spec, cluster, facts)
    return found


def notes(spec: NodeSpec, cluster: Cluster) -> list[str]:
    found, facts = [], spec.facts
    if (why := against_token_discovery(cluster)) and not spec.host.founds:
        found.append(f"{why}, so it joins by file discovery, through the endpoint")
    found += _kubelet_settings_not_read(spec, cluster)
    if facts is None:
        lacking = _missing_files(spec, cluster, ()) if spec.host.is_control_plane else []
        return found + [f"its image must have {path}, which the API server reads" for path in lacking]
    for lack in needs.lacks(spec, cluster, facts):
        if spec.settings.prepare and lack.preparable:
            found.append(f"prepare: {lack.remedy}")
        elif lack.noted and not lack.blocks:
            found.append(f"{lack.seen}: {lack.remedy}")
    if facts["folders"].get(etcd_data_dir(cluster)) == ["lost+found"]:
        found.append(f"{etcd_data_dir(cluster)} holds lost+found, which kubeadm is told to ignore")
    return found


def _kubelet_settings_not_read(spec: NodeSpec, cluster: Cluster) -> list[str]:
    """The documents that have founded the cluster may stay in the inventory, and are no news."""
    kinds = join_configuration.by_kind(spec.settings.base_documents or [])
    own, shared = kinds.get("KubeletConfiguration", {}), cluster.details.get("kubelet", {})
    differing = [key for key, value in own.items() if key not in ("apiVersion", "kind") and shared.get(key) != value]
    if not differing or spec.settings.create or kinds.keys() & {INIT, CLUSTER}:
        return []
    return [f"kubeadm join does not read KubeletConfiguration ({', '.join(differing)}); use kubejoin_kubeadm_patches"]


def _of_a_new_endpoint(spec: NodeSpec, cluster: Cluster) -> list[Problem]:
    """kubeadm would find out only after it has started the control plane."""
    settings, base, endpoint = spec.settings, base_of(spec.host), cluster.address
    port, setting = checks.bind_port(base, cluster), "kubejoin_endpoint"
    reach = next(iter(spec.facts["reach"]), None) if spec.facts else None
    other_port = Problem(
        f"has the port {endpoint.port}, but the API server will listen on {port}", f"write {port}", setting
    )
    if cluster.vip:
        return [other_port] * (endpoint.port != port)
    if reach is None or checks.is_waived(_ENDPOINT_CHECK, base):
        return []
    if reach["fault"] in ("ca", "name"):
        return [Problem(f"another server, with a certificate of its own, answers at {endpoint}", "correct it", setting)]
    if settings.has_own_setup or any(file.path.startswith(("/etc/hosts", checks.MANIFESTS)) for file in settings.files):
        return []
    if reach["fault"] == "dns":
        return [Problem(f"{endpoint.host} does not resolve on this host", "add it to DNS or to /etc/hosts", setting)]
    if reach["fault"] == "refused" and reach["is_own"]:
        return [other_port] * (endpoint.port != port)
    fix = (
        "correct the port, or start the load balancer. If it refuses only while it has no server, list "
        f"{_ENDPOINT_CHECK} in nodeRegistration.ignorePreflightErrors"
    )
    return [Problem(f"{endpoint} refuses connections", fix, setting)] * (reach["fault"] == "refused")


def _too_new_or_old(spec: NodeSpec, cluster: Cluster) -> list[Problem]:
    """The settings that this release of kubeadm or the kubelet does not know."""
    settings, kubeadm = spec.settings, checks.kubeadm_version(spec, cluster)
    kubelet = (not settings.prepare and checks.installed(spec, "kubelet")) or kubeadm
    gone = [flag for flag, since in releases.WITHOUT_KUBELET_FLAG.items() if kubelet >= since]
    found = [
        Problem(f"the kubelet {kubelet} does not start with it", "remove it", f"kubejoin_kubelet_args.{flag}")
        for flag in gone
        if flag in settings.kubelet_args
    ]
    return found + [
        Problem(f"kubeadm {kubeadm} would ignore a patch of {target}", "remove it", "kubejoin_kubeadm_patches")
        for target, since in releases.WITH_PATCH_TARGET.items()
        if kubeadm < since and any(patch["target"] == target for patch in settings.kubeadm_patches)
    ]


def _skew(spec: NodeSpec, cluster: Version, kubeadm: Version) -> list[Problem]:
    found, kubelet = [], checks.installed(spec, "kubelet")
    # A newer kubeadm would write its own release's flags into the manifests of older programs.
    may_lead = (0,) if spec.host.is_control_plane else (0, 1)
    if kubeadm.major != cluster.major or kubeadm.minor - cluster.minor not in may_lead:
        found.append(
            Problem(
                f"kubeadm {kubeadm} cannot join a cluster of {cluster}", f"install {cluster}, or set kubejoin_prepare"
            )
        )
    # kubeadm, where it is a release ahead of the cluster, takes a kubelet that lags one less.
    may_lag = _KUBELET_MINORS_BEHIND - (kubeadm > cluster)
    return found + (skew("the kubelet", kubelet, cluster, may_lag) if kubelet else [])


def _missing_files(spec: NodeSpec, cluster: Cluster, present: tuple[str, ...]) -> list[str]:
    # A reset empties the certificates folder.
    kept = [path for path in present if not (spec.is_wiped_first and path.startswith(f"{certificates_dir(cluster)}/"))]
    supplied = {*kept, *(file.path for file in spec.settings.files)}
    return [path for path in checks.files_of_the_api_server(cluster) if path not in supplied]


def _as_control_plane(spec: NodeSpec, cluster: Cluster) -> list[Problem]:
    found = []
    if cluster.endpoint is None:
        found.append(
            Problem(
                "the cluster has no controlPlaneEndpoint, so it cannot take a second control plane",
                "put a load balancer or a DNS name before the API server, add it to the server's certificate, "
                "and set it in the ConfigMaps kubeadm-config and cluster-info",
            )
        )
    on_hosts = {
        "localhost",
        "127.0.0.1",
        *(address for machine in cluster.machines for _, address in machine.addresses),
    }
    if not cluster.founder and any(
        urlsplit(str(url)).hostname in on_hosts for url in (external_etcd(cluster) or {}).get("endpoints") or ()
    ):
        cause = "etcd runs on the control planes outside kubeadm, which would give this one no member or certificate"
        found.append(Problem(cause, "add it with the tool that installed etcd, such as Kubespray's cluster.yml"))
    if spec.facts and not spec.settings.pre_commands:
        lacking = _missing_files(spec, cluster, tuple(spec.facts["paths"]))
        found += [Problem(f"lacks {path}, which the API server reads", "add it to kubejoin_files") for path in lacking]
    return found


def _in_the_way(spec: NodeSpec, cluster: Cluster, facts: HostFacts) -> list[Problem]:
    found, base = [], base_of(spec.host)
    if len(facts["runtimes"]) > 1:
        fix = "stop all but one, or choose with nodeRegistration.criSocket in kubejoin_distribution_config"
        found.append(Problem(f"several container runtimes answer: {', '.join(facts['runtimes'])}", fix))
    # Where it has no unit, the kubelet is not installed, or `prepare` brings one.
    unit, is_installed = facts["kubelet_unit"], "kubelet" not in facts["missing_programs"]
    if unit == "masked" and not spec.settings.pre_commands:
        found.append(Problem("the kubelet's unit is masked, so it cannot start", "run `systemctl unmask kubelet`"))
    elif (
        unit == "not-found"
        and is_installed
        and not (spec.settings.prepare or spec.settings.has_own_setup or spec.settings.files)
    ):
        found.append(Problem("the kubelet has no systemd unit", "install it from a package, or set kubejoin_prepare"))
    sizes = (("NumCPU", facts["cpus"], _LEAST_CPUS, "CPUs"), ("Mem", facts["memory"], _LEAST_MEMORY, "MB of memory"))
    found += [
        Problem(
            f"a control plane needs {least} {unit_name}, and this host has {has}",
            f"give it more, or list {check} in nodeRegistration.ignorePreflightErrors",
        )
        for check, has, least, unit_name in sizes
        if spec.host.is_control_plane and has < least and not checks.is_waived(check, base)
    ]
    # What an earlier attempt has left is either ours to go on with, or is reset first.
    if facts["leftovers"]:
        return found
    taken = [
        port
        for port in checks.ports(spec.host, base, cluster)
        if port in facts["ports"] and not checks.is_waived(f"Port-{port}", base)
    ]
    found += [Problem(f"port {port} is in use", "stop what listens there; `ss -tlnp` shows it") for port in taken]
    if set(facts["folders"].get(etcd_data_dir(cluster), ())) - {"lost+found"}:
        found.append(
            Problem(
                f"{etcd_data_dir(cluster)} is not empty", "move what is there away: it may be a cluster's only copy"
            )
        )
    return found
