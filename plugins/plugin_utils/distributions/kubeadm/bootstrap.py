"""The files and steps of a kubeadm join."""

from __future__ import annotations

import json
from dataclasses import replace

from ....module_utils.layout import STAGE
from ....module_utils.protocol import Json
from ... import shell
from ...inputs.network import Endpoint
from ...inputs.provisioning import File
from ...model import Bootstrap, Cluster, Credentials, Host, NodeSpec, ScriptStep
from ..artifacts import Staging
from ..blanks import Blanks
from . import certificates, checks, flex_volumes, founding, node_config, preparation, releases, shared_settings
from .base_config import base_of
from .observed import certificates_dir, etcd_data_dir

CONFIG = f"{STAGE}/kubeadm-join.yaml"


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
        # A file at the user's own path outlasts the join, so it gets no token.
        is_ours = discovery == node_config.DISCOVERY_FILE
        server = cluster.endpoint or (is_ours and cluster.advertised) or spec.addresses[0]
        kubeconfig = node_config.discovery_kubeconfig(cluster, server, credentials.token if is_ours else "")
        staging.place(kubeconfig, discovery, 0o600, "kubejoin_place_if_absent")
    # An earlier attempt's patches must not come back at an upgrade.
    if spec.settings.kubeadm_patches or (spec.facts and spec.facts["leftovers"]):
        staging.commands.append(shell.call("rm", "-rf", node_config.PATCHES))
    for index, patch in enumerate(spec.settings.kubeadm_patches):
        name = f"{patch['target']}{index:03}+{patch.get('type', 'strategic')}.json"
        staging.place(json.dumps(patch["patch"]), f"{config['patches']['directory']}/{name}", 0o600)

    version = checks.kubeadm_version(spec, cluster)
    steps = [
        ScriptStep("check kubeadm", shell.call("kubeadm_is", f"v{version.major}.{version.minor}")),
        *flex_volumes.check(spec, cluster),
        *shared_settings.check_steps(spec, cluster),
        ScriptStep("wait for the runtime", shell.call("kubejoin_wait", "kubeadm_runtime", *checks.runtimes(base))),
        ScriptStep("enable the services", "kubeadm_start_at_boot"),
        *([ScriptStep("place files", "; ".join(staging.commands))] if staging.commands else []),
        *_running(spec, credentials),
        ScriptStep("wait for the Node", "kubejoin_wait kubeadm_registered"),
    ]
    functions = _variables(spec, config, cluster) + blanks.filler(CONFIG) + shell.functions_in(__file__, "join.sh")
    functions += shell.functions_in(__file__, "watch.sh")
    if version < releases.ANNOTATES_IN_A_PHASE_OF_ITS_OWN:
        functions += shell.functions_in(__file__, "annotate.sh")
        steps.append(ScriptStep("annotate the Node", "kubejoin_wait kubeadm_annotate"))
    if spec.host.is_control_plane:
        functions += shell.assignments(
            kubeadm_advertised=base.get("controlPlane", {}).get("localAPIEndpoint", {}).get("advertiseAddress", ""),
            kubeadm_etcd_pki=f"{certificates_dir(cluster)}/etcd",
            kubeadm_etcd_phases="" if spec.host.founds else ",".join(releases.etcd_phases(version)),
        ) + shell.functions_in(__file__, "control_plane.sh")
        port = config["controlPlane"]["localAPIEndpoint"]["bindPort"]
        steps.append(ScriptStep("wait for etcd and the API server", f"kubejoin_wait kubeadm_serves {port}"))
    if spec.host.founds and not cluster.live:
        # Where the run reaches them, every control plane has just said that it is empty.
        functions += shell.functions_in(__file__, "init.sh")
        others = (Endpoint(address, cluster.api_port) for address in spec.siblings)
        steps.insert(
            0, ScriptStep("look for the cluster", shell.call("kubeadm_found_only_once", cluster.endpoint, *others))
        )
    prepared = preparation.plan(spec, cluster)
    files = (*staging.files, *prepared.files)
    keys = tuple(certificates.path_of(name, cluster) for name in credentials.lasting if name.endswith(".key"))
    return Bootstrap(
        files=files,
        functions=functions + prepared.functions,
        steps=tuple(steps),
        preparation=prepared.steps,
        uploads=prepared.uploads,
        keys=keys,
    )


def _variables(spec: NodeSpec, config: Json, cluster: Cluster) -> str:
    skipped = (node_config.founder_extras(spec) if spec.host.founds else config).get("skipPhases", ())
    variables = shell.assignments(
        kubeadm_config=CONFIG,
        kubeadm_skipped=",".join(skipped),
        kubeadm_etcd_dir=_etcd_dir(spec.host, cluster),
        kubeadm_own_traces=_checks_tripped_by_own_attempt(spec.host, config, cluster),
        kubeadm_ignores_all=checks.is_waived("all", config),
    )
    return f"{variables}kubejoin_leftovers=({shell.call(*checks.leftovers(spec.host, config))})\n"


def _etcd_dir(host: Host, cluster: Cluster) -> str:
    """Of a declared cluster, only the user's own documents can tell."""
    if host.is_control_plane and not (cluster.live or cluster.founder):
        return etcd_data_dir(replace(cluster, details=founding.stated_configuration(host.settings)))
    return etcd_data_dir(cluster)


def _running(spec: NodeSpec, credentials: Credentials) -> list[ScriptStep]:
    if not spec.host.founds:
        return [ScriptStep("kubeadm join", shell.call("kubeadm_run", spec.host.delivery.join_attempts, "join"))]
    upload = ["--upload-certs"] if credentials.certificate_key else []
    quietly = ("--skip-token-print", "--skip-certificate-key-print")
    return [
        ScriptStep("kubeadm init", shell.call("kubeadm_run", 1, "init", *quietly, *upload)),
        ScriptStep("wait for the cluster", "kubejoin_find_address"),
    ]


def _checks_tripped_by_own_attempt(host: Host, config: Json, cluster: Cluster) -> str:
    names = [f"FileAvailable-{path}" for path in checks.leftovers(host, config)]
    names += [f"Port-{port}" for port in checks.ports(host, config, cluster)]
    names += [f"DirAvailable-{_etcd_dir(host, cluster)}"] if host.is_control_plane else []
    return ",".join(names).replace("/", "-")
