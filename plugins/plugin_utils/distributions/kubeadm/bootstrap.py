"""The files and steps of a kubeadm join."""

from __future__ import annotations

import json

from ....module_utils.calls import Json
from ....module_utils.layout import STAGE
from ... import shell
from ...inputs.network import Endpoint
from ...inputs.provisioning import File
from ...model import Bootstrap, Cluster, Credentials, Host, NodeSpec, Step
from ..artifacts import Staging
from ..blanks import Blanks
from . import certificates, checks, node_config, preparation
from .base_config import base_of
from .observed import certificates_dir, etcd_data_dir

CONFIG = f"{STAGE}/kubeadm-join.yaml"
# Control planes that boot together get in each other's way. Over SSH they take turns, and a user is watching.
_ATTEMPTS_AT_FIRST_BOOT = 5


def required_addresses(host: Host, cluster: Cluster) -> list[Endpoint]:
    own_file = "file" in base_of(host).get("discovery", {})
    server = cluster.endpoint or cluster.advertised
    return [server] if server and (host.is_control_plane or not own_file) else []


def bootstrap(spec: NodeSpec, cluster: Cluster, credentials: Credentials) -> Bootstrap:
    base, blanks = base_of(spec.host), Blanks()
    config = node_config.build(base, spec, cluster, credentials, blanks)
    staging = Staging([File(CONFIG, node_config.render(config, spec, cluster, credentials, blanks).encode(), 0o600)])
    for name, content in sorted(credentials.lasting.items()):
        staging.place(content, certificates.path_of(name, cluster), 0o600 if name.endswith(".key") else 0o644)
    discovery = node_config.discovery_path(base, cluster)
    if discovery and discovery.startswith("/"):
        kubeconfig = node_config.discovery_kubeconfig(cluster, cluster.endpoint or spec.addresses[0])
        staging.place(kubeconfig, discovery, 0o600, "kubejoin_place_if_absent")
    if spec.settings.kubeadm_patches:
        staging.commands.append(shell.call("rm", "-rf", node_config.PATCHES))
    for index, patch in enumerate(spec.settings.kubeadm_patches):
        name = f"{patch['target']}{index:03}+{patch.get('type', 'strategic')}.json"
        staging.place(json.dumps(patch["patch"]), f"{config['patches']['directory']}/{name}", 0o600)

    local = config.get("controlPlane", {}).get("localAPIEndpoint", {})
    version = checks.kubeadm_version(spec, cluster)
    steps = [
        Step("check kubeadm", shell.call("kubeadm_is", f"v{version.major}.{version.minor}")),
        Step("wait for the runtime", shell.call("kubejoin_wait", "kubeadm_runtime", *checks.runtimes(base))),
        *([Step("place files", "; ".join(staging.commands))] if staging.commands else []),
        *_running(spec, credentials),
        Step("wait for the Node", "kubejoin_wait kubeadm_registered"),
    ]
    if local:
        advertised = base.get("controlPlane", {}).get("localAPIEndpoint", {}).get("advertiseAddress", "")
        check = shell.call("kubeadm_serves", local["bindPort"], f"{certificates_dir(cluster)}/etcd", advertised)
        steps.append(Step("wait for etcd and the API server", f"kubejoin_wait {check}"))
    variables = shell.assignments(
        kubeadm_config=CONFIG,
        kubeadm_skipped=",".join(
            ["kubelet-start", *(node_config.founder_extras(spec) if spec.host.founds else config).get("skipPhases", ())]
        ),
        kubeadm_etcd_dir=etcd_data_dir(cluster),
        kubeadm_own_traces=_checks_tripped_by_own_attempt(spec.host, config, cluster),
        kubeadm_ignores_all="all" in map(str.lower, config["nodeRegistration"].get("ignorePreflightErrors", ())),
    )
    leftovers = f"kubejoin_leftovers=({shell.call(*checks.leftovers(spec.host, config))})\n"
    functions = variables + leftovers + blanks.filler(CONFIG) + shell.functions_in(__file__, "join.sh")
    if spec.host.founds and not spec.host.over_ssh:
        # Over SSH, every control plane has just said that it is empty.
        functions += shell.functions_in(__file__, "init.sh")
        others = (Endpoint(address, cluster.api_port) for address in spec.siblings)
        steps.insert(0, Step("look for the cluster", shell.call("kubeadm_found_only_once", cluster.endpoint, *others)))
    prepared = preparation.plan(spec, cluster)
    files = (*staging.files, *prepared.files)
    return Bootstrap(files, functions + prepared.functions, tuple(steps), prepared.steps, prepared.uploads)


def _running(spec: NodeSpec, credentials: Credentials) -> list[Step]:
    if not spec.host.founds:
        attempts = 1 if spec.host.over_ssh else _ATTEMPTS_AT_FIRST_BOOT
        return [Step("kubeadm join", shell.call("kubeadm_run", attempts, "join"))]
    upload = ["--upload-certs"] if credentials.certificate_key else []
    quietly = ("--skip-token-print", "--skip-certificate-key-print")
    return [
        Step("kubeadm init", shell.call("kubeadm_run", 1, "init", *quietly, *upload)),
        Step("wait for the cluster", "kubejoin_find_address"),
    ]


def _checks_tripped_by_own_attempt(host: Host, config: Json, cluster: Cluster) -> str:
    names = [f"FileAvailable-{path}" for path in checks.leftovers(host, config)]
    names += [f"Port-{port}" for port in checks.ports(host, config, cluster)]
    names += [f"DirAvailable-{etcd_data_dir(cluster)}"] if host.is_control_plane else []
    return ",".join(names).replace("/", "-")
