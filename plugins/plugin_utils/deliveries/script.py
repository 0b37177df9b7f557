"""The join as one bash script, the same for every delivery."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from ...module_utils.layout import CLAIM, HOME, RUNTIME_FOLDERS, SCRIPT, STAGE
from ...module_utils.nodes import ENDED_ANNOTATION, REPORTING_LABEL
from .. import shell
from ..inputs import formats
from ..inputs.network import Endpoint
from ..inputs.provisioning import Command, File
from ..inputs.variables import Settings
from ..model import Bootstrap, Cluster, Host, NodeSpec, ScriptStep

BOOTED = "/run/kubejoin-booted"
# Each distribution has that function.
_REPORTING = ScriptStep(
    "report",
    shell.call(
        "kubejoin_wait", "kubejoin_patch_node", json.dumps({"metadata": {"annotations": {ENDED_ANNOTATION: "true"}}})
    ),
    "Tell the run that finishes this Node that every step has succeeded.",
)


@dataclass(frozen=True)
class Join:
    """All that a delivery carries."""

    spec: NodeSpec
    cluster: Cluster
    bootstrap: Bootstrap
    required: Endpoint | None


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


def command_steps(setting: str, commands: Sequence[Command], may_reboot: bool = False) -> list[ScriptStep]:
    def code(command: Command) -> str:
        unless = "kubejoin_has_rebooted || " if may_reboot else ""
        if command.instance_data:
            return f'{shell.call("kubejoin_instance_data", command.run)}; {unless}eval -- "$kubejoin_text"'
        return unless + shell.call("eval", "--", command.run)

    return [ScriptStep(f"{setting}[{index}]", code(each), "Your command.") for index, each in enumerate(commands)]


def write_step(index: int, file: File, command: str = "kubejoin_write") -> tuple[File, ScriptStep]:
    """One of the user's files, staged, and the step that puts it in place."""
    staged = File(f"{STAGE}/file-{index}", file.content, 0o600)
    mode = "" if file.keeps_mode else f"{file.mode:o}"
    owner = "" if file.keeps_owner else file.owner if ":" in file.owner else f"{file.owner}:root"
    code = shell.call(command, staged.path, file.path, mode, owner, file.append)
    return staged, ScriptStep(f"files[{index}]", code, "Put your file in place.")


def _text(title: str, steps: Sequence[ScriptStep], library: shell.Library, last_lines: str) -> bytes:
    """The steps come first, for whoever reads it."""
    lines = "".join(f"  # {step.comment}\n  {shell.call('kubejoin_step', step.name)}; {step.code}\n" for step in steps)
    body = f"kubejoin_steps() {{\n{lines}  kubejoin_step done\n}}\n"
    variables, functions = library.used_by(body + last_lines)
    return f"# {title}\n{variables}\n{body}\n{functions}{last_lines}".encode()


def _name_code(spec: NodeSpec) -> str:
    if spec.name:
        return f"export KUBEJOIN_NODE_NAME={shell.call(spec.name)}"
    if spec.name_from in ("hostname", "distribution"):
        return 'kubejoin_use_name "$(uname -n)"'
    expression = spec.settings.node_name
    lookup = shell.call("kubejoin_instance_data", expression) if expression else "kubejoin_metadata_name"
    return f'{lookup}; kubejoin_use_name "$kubejoin_text"'


def _ip_code(spec: NodeSpec) -> str:
    settings = spec.settings
    if spec.ips:
        # A cloud's controller may know of an address that the machine does not.
        checked = () if "cloud-provider" in settings.kubelet_args else spec.ips
        use = shell.call("export", f"KUBEJOIN_NODE_IP={spec.ips[0]}", f"KUBEJOIN_NODE_IPS={','.join(spec.ips)}")
        return "; ".join([use, *(shell.call("kubejoin_have_ip", ip) for ip in checked)])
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


def _mount_steps(settings: Settings, bootstrap: Bootstrap) -> list[ScriptStep]:
    mounts = {i: mount for i, mount in enumerate(settings.mounts) if mount.point and "noauto" not in mount.options}
    steps = [
        ScriptStep(f"mounts[{index}]", shell.call("mountpoint", mount.point), "Do not go on with the root disk.")
        for index, mount in mounts.items()
    ]
    # `nofail` makes a mount optional, unless the node's own state is on it.
    needed = [
        mount.point
        for mount in mounts.values()
        if "nofail" not in mount.options or any(map(mount.overlaps, bootstrap.folders))
    ]
    code = shell.call("kubejoin_require_mounts", *needed)
    if any(mount.overlaps(folder) for mount in mounts.values() for folder in RUNTIME_FOLDERS):
        # It may have started before the mount was made.
        code += "; systemctl try-restart containerd crio 2>/dev/null || :"
    comment = "At later boots, start neither the kubelet nor the runtime without these mounts."
    return steps + ([ScriptStep("require the mounts", code, comment)] if needed else [])


def _runner(host: Host, cluster: Cluster) -> shell.Library:
    return shell.functions(__file__, "runner.sh", "write_file.sh", "reboots.sh") | shell.variables(
        kubejoin_home=HOME,
        kubejoin_stage=STAGE,
        kubejoin_claim=CLAIM,
        kubejoin_cluster=cluster.authority.pins[0],
        kubejoin_role=host.claimed_role,
    )


def _files(script: bytes, cluster: Cluster, work: Bootstrap) -> list[File]:
    return [File(SCRIPT, script, 0o600), File(f"{STAGE}/ca.crt", cluster.authority.pem.encode(), 0o600), *work.files]


def staged_files(join: Join, own: shell.Library, checks: Sequence[ScriptStep] = ()) -> list[File]:
    """The script and what it reads. A delivery may add its `own` functions, and `checks` of its own work."""
    spec, settings, bootstrap = join.spec, join.spec.settings, join.bootstrap
    over_ssh, booted = spec.host.delivery.reaches_host, f"cat {BOOTED}; grep -qx done {BOOTED}"
    has_commands = settings.pre_commands or settings.post_commands or (settings.cloud_config or {}).get("runcmd")
    may_reboot = bool(has_commands) and not over_ssh
    naming = f"{_name_code(spec)}; kubejoin_deadline=$((SECONDS + {settings.join_timeout}))"
    waiting = ScriptStep("wait for the cluster", "kubejoin_find_address", "Wait for a server with the cluster's CA.")
    steps = [
        ScriptStep("check the host", "kubejoin_check_host", "Stop if this machine has been a node before."),
        *[ScriptStep("count the boots", "kubejoin_count_boot", "Stop if it keeps rebooting.")] * may_reboot,
        *[ScriptStep("boot_commands", booted, "Stop if one of them has failed.")] * bool(settings.boot_commands),
        *_mount_steps(settings, bootstrap),
        *checks,
        *command_steps("pre_commands", settings.pre_commands, may_reboot),
        ScriptStep("find the name", naming, "Name the Node, and start the clock for all the waits."),
        *bootstrap.preparation,
        *([] if spec.host.founds else [waiting]),
        ScriptStep("find the address", _ip_code(spec), "Settle the node's own address."),
        *bootstrap.steps,
        *command_steps("post_commands", settings.post_commands, may_reboot),
        *([_REPORTING] if REPORTING_LABEL in spec.labels else []),
    ]
    is_choice = len(spec.addresses) > 1
    library = (
        _runner(spec.host, join.cluster)
        | shell.variables(
            kubejoin_addresses=[*spec.addresses],
            kubejoin_required=join.required,
            kubejoin_leftovers=[*bootstrap.leftovers],
            kubejoin_services=[*bootstrap.services],
            **({} if is_choice else {"KUBEJOIN_ADDRESS": spec.addresses[0]}),
        )
        | shell.traits(
            ssh=over_ssh,
            commands=has_commands,
            rebooting=may_reboot,
            prepare=settings.prepare,
            several_addresses=is_choice,
            required=join.required and (join.required,) != spec.addresses,
        )
        | own
        | bootstrap.library
    )
    title = "Joins this machine to the cluster. It can be run again after a failure, and deletes itself after success."
    return _files(_text(title, steps, library, "kubejoin_run\n"), join.cluster, bootstrap)


def member_files(host: Host, name: str, cluster: Cluster, work: Bootstrap, address: Endpoint) -> list[File]:
    """A script for a node that has joined. It leaves the record of that join alone."""
    known = shell.variables(
        kubejoin_deadline=host.settings.join_timeout, KUBEJOIN_NODE_NAME=name, KUBEJOIN_ADDRESS=address
    )
    library = _runner(host, cluster) | known | shell.traits(ssh=True, member=True) | work.library
    last_lines = "kubejoin_keep_lock\n(kubejoin_steps) 9>&-\n"
    return _files(_text("Changes a node of the cluster.", work.steps, library, last_lines), cluster, work)


def boot_script(commands: Sequence[Command], own: shell.Library) -> str:
    """Runs boot_commands in one shell, and leaves the step that it reached for the join to see."""
    step = f'kubejoin_step() {{ local status=$?; [ $status = 0 ] || exit $status; set -e; echo "$1" >{BOOTED}; }}\n'
    steps, last_lines = (
        command_steps("boot_commands", commands),
        f"(kubejoin_steps) </dev/null\ngrep -qx done {BOOTED}\n",
    )
    return _text("Runs at every boot.", steps, shell.Library((step,)) | own, last_lines).decode()
