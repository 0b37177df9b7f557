"""The files and steps of an RKE2 or k3s join."""

from __future__ import annotations

import base64
from urllib.parse import quote

from ....module_utils.layout import STAGE
from ... import shell
from ...inputs import documents
from ...inputs.provisioning import File
from ...model import Bootstrap, Cluster, Credentials, Host, NodeSpec, ScriptStep
from .. import artifacts
from ..blanks import Blanks
from . import checks, join_tokens, keys, node_config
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
        registries = documents.dump(keys.read_registries(spec.settings.registries, ""))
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
    may_need_selinux = flavour.name == "rke2" and "selinux" not in config
    steps = [
        *checking,
        *([ScriptStep("check SELinux", shell.call("rancher_use_selinux", CONFIG))] if may_need_selinux else []),
        # Before the program is there: started without it, a server would found a cluster.
        ScriptStep(
            "configure",
            "; ".join(["kubejoin_claim", shell.call("rancher_configure", CONFIG, _HEADER.strip()), *staging.commands]),
        ),
        *installing,
        *(
            [ScriptStep("meet the profile", shell.call("rancher_profile", config["profile"]))]
            if config.get("profile")
            else []
        ),
        _start(flavour, host),
        *(
            [ScriptStep("wait for the API server", f"kubejoin_wait rancher_serves {cluster.api_port}")]
            if host.is_control_plane
            else []
        ),
    ]
    variables = _variables(flavour, host)
    variables += f"kubejoin_leftovers=({shell.call(*checks.traces(data_dir))})\n"
    libraries = [shell.functions_in(__file__, "join.sh")]
    libraries += [artifacts.functions(), shell.functions_in(__file__, "install.sh")] if installing else []
    return Bootstrap(
        tuple(staging.files), "".join([variables, blanks.filler(CONFIG), *libraries]), tuple(steps), uploads=uploads
    )


def new_token(flavour: Flavour, host: Host, cluster: Cluster, given: str) -> Bootstrap:
    """For an agent that the servers refuse. The rest of its config stays as it is."""
    token = join_tokens.pinned(given, node_config.ca_hash(cluster), "node")
    staging = artifacts.Staging([File(f"{STAGE}/token.yaml", documents.dump({"token": token}).encode(), 0o600)])
    steps = (
        *_server_checks(token, cluster, staging),
        ScriptStep("replace the token", shell.call("rancher_set_token", staging.files[0].path)),
        _start(flavour, host),
    )
    return Bootstrap(tuple(staging.files), _variables(flavour, host) + shell.functions_in(__file__, "join.sh"), steps)


def _variables(flavour: Flavour, host: Host) -> str:
    return shell.assignments(
        rancher=flavour.name,
        rancher_unit=flavour.unit(host.is_control_plane),
        rancher_data=data_dir_of(flavour, host),
        rancher_names_the_node=host.named_by_distribution,
    )


def _start(flavour: Flavour, host: Host) -> ScriptStep:
    other = flavour.unit(not host.is_control_plane)
    return ScriptStep(f"start {flavour.unit(host.is_control_plane)}", shell.call("rancher_start", other))


def _server_checks(token: str, cluster: Cluster, staging: artifacts.Staging) -> list[ScriptStep]:
    """A node with a wrong pin or token would not fail, but retry for ever."""
    bearer, credential = join_tokens.bootstrap_token_in(token), token.partition("::")[2]
    header = f"Bearer {bearer}" if bearer else f"Basic {base64.b64encode(credential.encode()).decode()}"
    staging.files.append(File(f"{STAGE}/authorization", f"Authorization: {header}\n".encode(), 0o600))
    # The hash of a chain is not of its text. There, TLS against the same CA has to do.
    expected = node_config.ca_hash(cluster) if len(cluster.authority.pins) == 1 else ""
    trust = [ScriptStep("check what the system trusts", "rancher_check_trust")] if bearer else []
    return [ScriptStep("check the pin and the token", shell.call("rancher_check_server", expected)), *trust]


def _installing(flavour: Flavour, spec: NodeSpec, cluster: Cluster) -> tuple[tuple[str, ...], list[ScriptStep]]:
    if not spec.settings.prepare or checks.has_exact_version(flavour, spec, cluster):
        return (), []
    location = f"{spec.settings.mirror or flavour.releases}/{quote(str(cluster.version), safe='')}"
    step = ScriptStep(
        f"install {flavour.name}", shell.call("rancher_install", cluster.version, location, *flavour.programs.values())
    )
    return checks.airgap_files(flavour, spec), [step]
