"""The join as one bash script, the same for every delivery."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...module_utils.layout import CLAIM, HOME, SCRIPT, STAGE
from .. import shell
from ..inputs import formats
from ..inputs.network import Endpoint
from ..inputs.provisioning import Command, File
from ..inputs.variables import Settings
from ..model import Bootstrap, Cluster, Host, NodeSpec, ScriptStep

BOOTED = "/run/kubejoin-booted"


@dataclass(frozen=True)
class Join:
    """All that a delivery carries."""

    spec: NodeSpec
    cluster: Cluster
    bootstrap: Bootstrap
    required: tuple[Endpoint, ...]


def instance_data_users(settings: Settings) -> list[str]:
    """The settings that ask for cloud-init's instance data."""
    asks = {
        "node_name": formats.uses_instance_data(settings.node_name or ""),
        "kubelet_args": any(formats.uses_instance_data(v) for values in settings.kubelet_args.values() for v in values),
        "files": any(file.instance_data for file in settings.files),
        "boot_commands": any(command.instance_data for command in settings.boot_commands),
        "pre_commands": any(command.instance_data for command in settings.pre_commands),
        "post_commands": any(command.instance_data for command in settings.post_commands),
    }
    return [f"kubejoin_{name}" for name, asked in asks.items() if asked]


def command_steps(setting: str, commands: Sequence[Command]) -> list[ScriptStep]:
    def code(command: Command) -> str:
        if command.instance_data:
            return f'{shell.call("kubejoin_instance_data", command.run)}; eval -- "$kubejoin_text"'
        return shell.call("eval", "--", command.run)

    return [ScriptStep(f"{setting}[{index}]", code(command)) for index, command in enumerate(commands)]


def write_step(index: int, file: File, command: str = "kubejoin_write") -> tuple[File, ScriptStep]:
    """One of the user's files, staged, and the step that puts it in place."""
    staged = File(f"{STAGE}/file-{index}", file.content, 0o600)
    mode = "" if file.keeps_mode else f"{file.mode:o}"
    owner = "" if file.keeps_owner else file.owner if ":" in file.owner else f"{file.owner}:root"
    return staged, ScriptStep(f"files[{index}]", shell.call(command, staged.path, file.path, mode, owner, file.append))


def _lines(steps: Sequence[ScriptStep]) -> str:
    return "".join(
        f"{shell.call('kubejoin_step', step.name)}; {step.code}\n" for step in [*steps, ScriptStep("done", ":")]
    )


def _name_code(spec: NodeSpec) -> str:
    if spec.name:
        return shell.call("kubejoin_use_name", spec.name)
    if spec.name_from in ("hostname", "distribution"):
        return 'kubejoin_use_name "$(uname -n)"'
    expression = spec.settings.node_name
    lookup = shell.call("kubejoin_instance_data", expression) if expression else "kubejoin_metadata_name"
    return f'{lookup}; kubejoin_use_name "$kubejoin_text"'


def _ip_code(spec: NodeSpec) -> str:
    settings = spec.settings
    if spec.ips:
        # A cloud's controller may know of an address that the machine does not.
        check = "" if "cloud-provider" in settings.kubelet_args else f"; {shell.call('kubejoin_have_ips', *spec.ips)}"
        return shell.call("kubejoin_use_ips", *spec.ips) + check
    late = "".join(settings.kubelet_args.get("node-ip", [])[-1:])
    if formats.uses_instance_data(late):
        return f'{shell.call("kubejoin_instance_data", late)}; kubejoin_use_ips "${{kubejoin_text%%,*}}"'
    if settings.node_interface:
        family = ["-6"] if ":" in (spec.peer or spec.addresses[0].host) else []
        lookups = [shell.call("kubejoin_ip_with", "dev", settings.node_interface, *(["to", "::/0"] if family else []))]
    else:
        lookups = [shell.call("kubejoin_ip_with", "to", cidr) for cidr in settings.node_cidr or ()]
    lookups = lookups or [shell.call("kubejoin_ip_towards", spec.peer)]
    found = "".join(f"kubejoin_ip{index}=$({lookup}); " for index, lookup in enumerate(lookups))
    return found + " ".join(["kubejoin_use_ips", *(f'"$kubejoin_ip{index}"' for index in range(len(lookups)))])


def staged_files(join: Join, functions: str = "", checks: Sequence[ScriptStep] = ()) -> list[File]:
    """The script and what it reads. A delivery may add its own `functions`, and `checks` of its own work."""
    spec, settings, bootstrap = join.spec, join.spec.settings, join.bootstrap
    mounts = {i: m.point for i, m in enumerate(settings.mounts) if m.point and "noauto" not in m.options}
    steps = [
        ScriptStep("check the host", "kubejoin_check_host"),
        *([ScriptStep("boot_commands", f"cat {BOOTED}; grep -qx done {BOOTED}")] if settings.boot_commands else []),
        # Otherwise the join would go on, on the root disk.
        *(ScriptStep(f"mounts[{index}]", shell.call("mountpoint", point)) for index, point in mounts.items()),
        *checks,
        *command_steps("pre_commands", settings.pre_commands),
        ScriptStep("find the name", _name_code(spec)),
        ScriptStep("start the clock", f"kubejoin_deadline=$((SECONDS + {settings.join_timeout}))"),
        *bootstrap.preparation,
        *([] if spec.host.founds else [ScriptStep("wait for the cluster", "kubejoin_find_address")]),
        ScriptStep("find the address", _ip_code(spec)),
        *bootstrap.steps,
        *command_steps("post_commands", settings.post_commands),
    ]
    text = "".join(
        [
            shell.assignments(
                kubejoin_home=HOME,
                kubejoin_stage=STAGE,
                kubejoin_claim=CLAIM,
                kubejoin_cluster=join.cluster.authority.pins[0],
                kubejoin_role=spec.host.claimed_role,
            ),
            f"kubejoin_addresses=({shell.call(*spec.addresses)})\n",
            f"kubejoin_required=({shell.call(*(a for a in join.required if (a,) != spec.addresses))})\n",
            shell.functions_in(__file__, "runner.sh"),
            "" if spec.ips else shell.functions_in(__file__, "find_ip.sh"),
            shell.functions_in(__file__, "write_file.sh") if any(s.name.startswith("files[") for s in checks) else "",
            functions,
            bootstrap.functions,
            f"kubejoin_begin\n(\n{_lines(steps)}) 9>&- </dev/null\nkubejoin_end\n",
        ]
    )
    ca_cert = File(f"{STAGE}/ca.crt", join.cluster.authority.pem.encode(), 0o600)
    return [File(SCRIPT, text.encode(), 0o600), ca_cert, *bootstrap.files]


def member_files(host: Host, name: str, cluster: Cluster, work: Bootstrap, address: Endpoint) -> list[File]:
    """A script for a node that has joined. It leaves the record of that join alone."""
    variables = shell.assignments(
        kubejoin_stage=STAGE,
        kubejoin_claim=CLAIM,
        kubejoin_role=host.claimed_role,
        kubejoin_deadline=host.settings.join_timeout,
        KUBEJOIN_NODE_NAME=name,
        KUBEJOIN_ADDRESS=address,
    )
    runner = f"{shell.functions_in(__file__, 'runner.sh')}kubejoin_record() {{ :; }}\n"
    text = f"{variables}{runner}{work.functions}{_lines(work.steps)}"
    return [
        File(SCRIPT, text.encode(), 0o600),
        File(f"{STAGE}/ca.crt", cluster.authority.pem.encode(), 0o600),
        *work.files,
    ]


def boot_script(commands: Sequence[Command], functions: str = "") -> str:
    """Runs boot_commands in one shell, and leaves the step that it reached for the join to see."""
    step = f'kubejoin_step() {{ local status=$?; [ $status = 0 ] || exit $status; set -e; echo "$1" >{BOOTED}; }}\n'
    return (
        f"{step}{functions}(\n{_lines(command_steps('boot_commands', commands))}) </dev/null\ngrep -qx done {BOOTED}\n"
    )
