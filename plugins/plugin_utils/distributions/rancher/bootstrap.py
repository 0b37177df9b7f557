"""The files and steps of an RKE2 or k3s join."""

import base64
from urllib.parse import quote

from ....module_utils.layout import KUBELET_ROOT, STAGE
from ... import shell
from ...inputs import documents
from ...inputs.provisioning import File
from ...model import Bootstrap, Cluster, Credentials, Host, NodeSpec, ScriptStep
from .. import artifacts, manifests, vip
from ..blanks import Blanks
from . import checks, join_tokens, node_config
from .base_config import data_dir_of
from .flavours import Flavour

CONFIG = f"{STAGE}/config.yaml"
_HEADER = "# Written by kubejoin.nodes.\n"
_K3S_UNIT = """[Unit]
Description=k3s {role}
Wants=network-online.target
After=network-online.target

[Service]
Type=notify
EnvironmentFile=-/etc/default/%N
EnvironmentFile=-/etc/sysconfig/%N
ExecStartPre=-/usr/bin/env modprobe -a br_netfilter overlay
ExecStart=/usr/bin/env k3s {role}
Environment=PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/bin
KillMode=process
Delegate=yes
LimitNOFILE=1048576
TasksMax=infinity
TimeoutStartSec=0
Restart=always
RestartSec=5

[Install]
WantedBy=multi-user.target
"""


def bootstrap(flavour: Flavour, spec: NodeSpec, cluster: Cluster, credentials: Credentials) -> Bootstrap:
    host, blanks = spec.host, Blanks()
    config = node_config.build(flavour, spec, cluster, credentials, blanks)
    data_dir = data_dir_of(flavour, host)
    unit = flavour.unit(host.is_control_plane)
    staging = artifacts.Staging([File(CONFIG, (_HEADER + blanks.mark(documents.dump(config))).encode(), 0o600)])
    if spec.settings.registries:
        registries = documents.dump(spec.settings.registries)
        staging.place(registries, config.get("private-registry", f"{flavour.config_dir}/registries.yaml"), 0o600)
    if host.founds:
        for name in sorted(name for name in credentials.lasting if name.endswith((".crt", ".key"))):
            staging.place(credentials.lasting[name], f"{data_dir}/server/tls/{name}", 0o600)
    elif host.is_control_plane:
        # A server that starts with neither founds a cluster of its own.
        guard = f"test -d {data_dir}/{checks.ETCD_DATA} || grep -q ^server: {flavour.config_dir}/config.yaml"
        staging.place(
            f'[Service]\nExecStartPre=/bin/sh -c "{guard}"\n',
            f"/etc/systemd/system/{unit}.service.d/kubejoin.conf",
            0o644,
        )
    if flavour.name == "k3s":
        # Its release has no unit.
        text = _K3S_UNIT.format(role="server" if host.is_control_plane else "agent")
        staging.place(text, f"/etc/systemd/system/{unit}.service", 0o644, "rancher_place_unit")
    checking = [] if host.founds else _server_checks(config["token"], cluster, staging)
    uploads, installing = _installing(flavour, spec, cluster)
    selinux = ScriptStep("check SELinux", shell.call("rancher_use_selinux", CONFIG), "If it is enforcing, use it.")
    configuring = ["kubejoin_claim", shell.call("rancher_configure", CONFIG, _HEADER.strip()), *staging.commands]
    floating = vip.part(
        spec, cluster, config.get("https-listen-port", cluster.api_port), checks.layout(flavour, host)["kubelet_pair"]
    )
    kubectl = [word.format(rke2_data=data_dir) for word in flavour.kubectl[0]]
    applying = manifests.part(spec, cluster, [*kubectl, "--kubeconfig", flavour.kubeconfig])
    steps = [
        *checking,
        *floating.preparation,
        *applying.preparation,
        *([selinux] if flavour.name == "rke2" and "selinux" not in config else []),
        ScriptStep(
            "configure",
            artifacts.lines(configuring),
            "Before the program is there: started without its config, a server would found a cluster.",
        ),
        *installing,
    ]
    if config.get("profile"):
        profile = shell.call("rancher_profile", config["profile"])
        steps.append(ScriptStep("meet the profile", profile, "Its kernel settings, and a server's etcd user."))
    steps.append(_start(flavour, host))
    if host.is_control_plane:
        serves = f"kubejoin_wait rancher_serves {cluster.api_port}"
        steps.append(ScriptStep("wait for the API server", serves, "This server's own must be ready."))
    return Bootstrap(
        files=(*staging.files, *floating.files, *applying.files),
        library=_library(flavour, host) | blanks.filler(CONFIG) | floating.library | applying.library,
        steps=(*steps, *floating.steps, *applying.steps),
        uploads=uploads,
        leftovers=checks.traces(data_dir),
        services=(unit,),
        folders=(KUBELET_ROOT, data_dir, "/etc/rancher"),
    )


def new_token(flavour: Flavour, host: Host, cluster: Cluster, given: str) -> Bootstrap:
    """For an agent that the servers refuse. The rest of its config stays as it is."""
    token = join_tokens.pinned(given, node_config.ca_hash(cluster), "node")
    staging = artifacts.Staging([File(f"{STAGE}/token.yaml", documents.dump({"token": token}).encode(), 0o600)])
    steps = (
        *_server_checks(token, cluster, staging),
        ScriptStep("replace the token", shell.call("rancher_set_token", staging.files[0].path), "And stop the agent."),
        _start(flavour, host),
    )
    return Bootstrap(tuple(staging.files), _library(flavour, host), steps)


def _library(flavour: Flavour, host: Host) -> shell.Library:
    variables = shell.variables(
        rancher=flavour.name,
        rancher_unit=flavour.unit(host.is_control_plane),
        rancher_data=data_dir_of(flavour, host),
    )
    traits = shell.traits(**{flavour.name: True}, renamed=host.named_by_distribution, server=host.is_control_plane)
    return variables | traits | artifacts.library() | shell.functions(__file__, "join.sh", "install.sh")


def _start(flavour: Flavour, host: Host) -> ScriptStep:
    unit, other = (flavour.unit(is_server) for is_server in (host.is_control_plane, not host.is_control_plane))
    comment = "Wait for its Node, and stop at an error in its journal that cannot pass."
    return ScriptStep(f"start {unit}", shell.call("rancher_start", other), comment)


def _server_checks(token: str, cluster: Cluster, staging: artifacts.Staging) -> list[ScriptStep]:
    """A node with a wrong pin or token would not fail, but retry for ever."""
    bearer, credential = join_tokens.bootstrap_token_in(token), token.partition("::")[2]
    header = f"Bearer {bearer}" if bearer else f"Basic {base64.b64encode(credential.encode()).decode()}"
    staging.files.append(artifacts.authorization(header))
    # The hash of a chain is not of its text. There, TLS against the same CA has to do.
    expected = node_config.ca_hash(cluster) if len(cluster.authority.pins) == 1 else ""
    check = shell.call("rancher_check_server", expected)
    trust = ScriptStep("check what the system trusts", "rancher_check_trust", "The token must be needed only once.")
    return [ScriptStep("check the pin and the token", check, "Ask the server about both."), *[trust] * bool(bearer)]


def _installing(flavour: Flavour, spec: NodeSpec, cluster: Cluster) -> tuple[tuple[str, ...], list[ScriptStep]]:
    if not spec.settings.prepare or checks.has_exact_version(flavour, spec, cluster):
        return (), []
    location = f"{spec.settings.mirror or flavour.releases}/{quote(str(cluster.version), safe='')}"
    code = shell.call("rancher_install", cluster.version, location, *flavour.programs.values())
    step = ScriptStep(f"install {flavour.name}", code, "Fetch this release, check its checksums, and install it.")
    return checks.airgap_files(flavour, spec), [step]
