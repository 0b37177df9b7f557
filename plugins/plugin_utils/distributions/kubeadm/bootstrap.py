"""The files and steps of a kubeadm join."""

from dataclasses import replace

from ....module_utils.layout import KUBELET_ROOT, RUNTIME_FOLDERS, STAGE
from ....module_utils.protocol import Json
from ... import shell
from ...inputs.network import Endpoint
from ...inputs.provisioning import File
from ...model import Bootstrap, Cluster, Credentials, Host, NodeSpec, ScriptStep
from .. import artifacts, manifests, vip
from ..artifacts import Staging
from ..blanks import Blanks
from . import (
    certificates,
    checks,
    flex_volumes,
    founding,
    node_config,
    preparation,
    registries,
    releases,
    shared_settings,
)
from .base_config import base_of
from .observed import certificates_dir, etcd_data_dir

CONFIG = f"{STAGE}/kubeadm-join.yaml"


def required_address(host: Host, cluster: Cluster) -> Endpoint | None:
    own_file = "file" in base_of(host).get("discovery", {})
    server = cluster.endpoint or cluster.advertised
    return server if host.is_control_plane or not own_file else None


def _staged(config: Json, spec: NodeSpec, cluster: Cluster, credentials: Credentials, blanks: Blanks) -> Staging:
    staging = Staging([File(CONFIG, node_config.render(config, spec, cluster, credentials, blanks).encode(), 0o600)])
    for name, content in sorted(credentials.lasting.items()):
        staging.place(content, certificates.path_of(name, cluster), 0o600 if name.endswith(".key") else 0o644)
    discovery = node_config.discovery_path(base_of(spec.host), cluster)
    if discovery and discovery.startswith("/"):
        # A file at the user's own path outlasts the join, so it gets no token.
        is_ours = discovery == node_config.DISCOVERY_FILE
        server = cluster.endpoint or (is_ours and cluster.advertised) or spec.addresses[0]
        kubeconfig = node_config.discovery_kubeconfig(cluster, server, credentials.token if is_ours else "")
        staging.place(kubeconfig, discovery, 0o600, "kubejoin_place_if_absent")
    # An earlier attempt's patches must not come back at an upgrade.
    if spec.settings.kubeadm_patches or (spec.facts and spec.facts["leftovers"]):
        staging.commands.append(shell.call("rm", "-rf", node_config.PATCHES))
    for name, text in node_config.patch_files(spec.settings).items():
        staging.place(text, f"{config['patches']['directory']}/{name}", 0o600)
    if _marks_its_node(spec):
        staging.files.append(artifacts.authorization(f"Bearer {credentials.token}"))
    return staging


def _marks_its_node(spec: NodeSpec) -> bool:
    """Any number of machines can boot from one user-data, and a name that it fixes is for only one of them."""
    return bool(spec.name) and not (spec.host.delivery.reaches_host or spec.host.founds)


def bootstrap(spec: NodeSpec, cluster: Cluster, credentials: Credentials) -> Bootstrap:
    base, blanks = base_of(spec.host), Blanks()
    config = node_config.build(base, spec, cluster, credentials, blanks)
    staging, prepared = _staged(config, spec, cluster, credentials, blanks), preparation.plan(spec, cluster)
    floating = vip.part(spec, cluster, checks.bind_port(base, cluster), checks.KUBELET_PAIR)
    applying = manifests.part(spec, cluster, ["kubectl", "--kubeconfig", checks.ADMIN_KUBECONFIG])
    pulling = registries.part(spec.settings) if spec.settings.registries else Bootstrap()
    placing = ScriptStep("place files", artifacts.lines(staging.commands), "Put kubeadm's other files in place.")
    library = _library(spec, config, cluster) | blanks.filler(CONFIG) | prepared.library
    return Bootstrap(
        files=(*staging.files, *prepared.files, *floating.files, *applying.files, *pulling.files),
        library=library | floating.library | applying.library | pulling.library,
        steps=(
            *_checking(spec, cluster),
            *floating.preparation,
            *applying.preparation,
            *pulling.steps,
            *[placing] * bool(staging.commands),
            # kubeadm founds a cluster through its endpoint.
            *(floating.steps if spec.host.founds else ()),
            *_running(spec, cluster, credentials),
            *_verifying(spec, config, cluster),
            *(applying.steps if spec.host.founds else floating.steps),
        ),
        preparation=prepared.steps,
        uploads=prepared.uploads,
        leftovers=tuple(checks.leftovers(spec.host, config)),
        keys=tuple(certificates.path_of(name, cluster) for name in credentials.lasting if name.endswith(".key")),
        services=("kubelet", "containerd", "crio"),
        folders=(KUBELET_ROOT, *RUNTIME_FOLDERS, "/etc/kubernetes", _etcd_dir(spec.host, cluster)),
    )


def _checking(spec: NodeSpec, cluster: Cluster) -> list[ScriptStep]:
    version, sockets = checks.kubeadm_version(spec, cluster), checks.runtimes(base_of(spec.host))
    others = (Endpoint(address, cluster.api_port) for address in spec.siblings)
    once = ScriptStep(
        "look for the cluster",
        shell.call("kubeadm_found_only_once", cluster.endpoint, *others),
        "Stop for good if the cluster exists already.",
    )
    release = ScriptStep(
        "check kubeadm",
        shell.call("kubeadm_is", f"v{version.major}.{version.minor}"),
        "Check that kubeadm is of the release for which its configuration is written.",
    )
    return [
        # Where the run reaches them, every control plane has just said that it is empty.
        *([once] if spec.host.founds and not cluster.live else []),
        *([] if spec.settings.prepare else [release]),
        *flex_volumes.check(spec, cluster),
        *shared_settings.check_steps(spec, cluster),
        ScriptStep(
            "wait for the runtime",
            f"{shell.call('kubejoin_wait', 'kubeadm_runtime', *sockets)}; kubeadm_start_at_boot",
            "Wait for the runtime, and make it and the kubelet start at every boot.",
        ),
    ]


def _verifying(spec: NodeSpec, config: Json, cluster: Cluster) -> list[ScriptStep]:
    if _marks_its_node(spec):
        code, comment = (
            "kubeadm_mark_node; kubeadm_check_mark",
            "Wait for the Node and mark it. Stop if another machine was first.",
        )
    else:
        code, comment = "kubeadm_registered", "Wait until the kubelet has registered the Node."
    steps = [ScriptStep("wait for the Node", f"kubejoin_wait {code}", comment)]
    if checks.kubeadm_version(spec, cluster) < releases.ANNOTATES_IN_A_PHASE_OF_ITS_OWN:
        steps.append(
            ScriptStep("annotate the Node", "kubejoin_wait kubeadm_annotate", "A retry skips this in kubeadm.")
        )
    if spec.host.is_control_plane:
        serves = f"kubejoin_wait kubeadm_serves {config['controlPlane']['localAPIEndpoint']['bindPort']}"
        steps.append(
            ScriptStep("wait for etcd and the API server", serves, "Its member must vote, and its API be ready.")
        )
    return steps


def _library(spec: NodeSpec, config: Json, cluster: Cluster) -> shell.Library:
    host, version = spec.host, checks.kubeadm_version(spec, cluster)
    skipped = (node_config.founder_extras(spec) if host.founds else config).get("skipPhases", ())
    variables = shell.variables(
        kubeadm_config=CONFIG,
        kubeadm_skipped=",".join(skipped),
        kubeadm_own_traces=_checks_tripped_by_own_attempt(host, config, cluster),
        kubeadm_taken=f"another machine is the Node {spec.name} already: boot each from user-data of its own",
        kubeadm_advertised=base_of(host)
        .get("controlPlane", {})
        .get("localAPIEndpoint", {})
        .get("advertiseAddress", ""),
        kubeadm_port=checks.bind_port(config, cluster),
        kubeadm_etcd_dir=_etcd_dir(host, cluster),
        kubeadm_etcd_pki=f"{certificates_dir(cluster)}/etcd",
        kubeadm_etcd_phases=",".join(releases.etcd_phases(version)),
    )
    traits = shell.traits(
        # At first boot nobody waits for the cause, and the next run finds it.
        watched=host.delivery.reaches_host,
        control_plane=host.is_control_plane,
        joining_etcd=host.is_control_plane and not host.founds,
        founder=host.founds,
        skipping=skipped,
        ignoring_all=checks.is_waived("all", config),
    )
    files = ("init.sh", "join.sh", "watch.sh", "annotate.sh", "control_plane.sh")
    return variables | traits | shell.functions(__file__, *files)


def _etcd_dir(host: Host, cluster: Cluster) -> str:
    """Of a declared cluster, only the user's own documents can tell."""
    if host.is_control_plane and not (cluster.live or cluster.founder):
        return etcd_data_dir(replace(cluster, details=founding.stated_configuration(host.settings)))
    return etcd_data_dir(cluster)


def _running(spec: NodeSpec, cluster: Cluster, credentials: Credentials) -> list[ScriptStep]:
    if not spec.host.founds:
        check = "kubeadm_check_name; " if _marks_its_node(spec) else ""
        code = check + shell.call("kubeadm_run", spec.host.delivery.join_attempts, "join")
        return [ScriptStep("kubeadm join", code, "Join. A second attempt goes on from where the first has stopped.")]
    upload = ["--upload-certs"] if credentials.certificate_key else []
    quietly = ("--skip-token-print", "--skip-certificate-key-print")
    moving = [shell.call("kubeadm_forget_old_endpoint", certificates_dir(cluster))] * spec.host.delivery.reaches_host
    return [
        ScriptStep(
            "kubeadm init",
            "; ".join([*moving, shell.call("kubeadm_run", 1, "init", *quietly, *upload)]),
            "Found the cluster.",
        ),
        ScriptStep("wait for the cluster", "kubejoin_find_address", "Its endpoint must lead here."),
    ]


def _checks_tripped_by_own_attempt(host: Host, config: Json, cluster: Cluster) -> str:
    names = [f"FileAvailable-{path}" for path in checks.leftovers(host, config)]
    names += [f"Port-{port}" for port in checks.ports(host, config, cluster)]
    names += [f"DirAvailable-{_etcd_dir(host, cluster)}"] if host.is_control_plane else []
    return ",".join(names).replace("/", "-")
