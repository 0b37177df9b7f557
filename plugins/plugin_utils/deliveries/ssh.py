"""Joining a running host now."""

import base64
from dataclasses import replace
from functools import lru_cache

from ...module_utils.errors import Problem
from ...module_utils.layout import BOOT_SCRIPT, BOOT_UNIT
from ...module_utils.protocol import JoinJob, ScriptJob, StagedFile
from .. import shell
from ..inputs.network import Endpoint
from ..inputs.provisioning import File
from ..inputs.variables import Settings
from ..model import Bootstrap, Cluster, Host, Payload, ScriptStep
from . import script, systemd
from .base import Delivery, refused
from .script import Join

_FIRST_BOOT_ONLY = (
    "users",
    "ntp",
    "disks",
    "filesystems",
    "mounts",
    "cloud_config",
    "ignition_config",
    "network",
    "os_family",
    "platform",
    "pool",
)
# For the user's own commands, which kubejoin_join_timeout does not bound.
_COMMAND_ALLOWANCE = 3600


class Ssh(Delivery):
    name = "ssh"
    reaches_host = True
    join_attempts = 1

    def token_ttl(self, settings: Settings) -> int:
        return settings.token_ttl

    def is_awaited(self, settings: Settings) -> bool:
        return True

    def may_hold_lasting_secrets(self, settings: Settings) -> bool:
        return True

    def default_name_source(self, host: Host) -> str:
        return "hostname"

    def obstacles(self, host: Host, cluster: Cluster, is_tracked: bool) -> list[Problem]:
        if cluster.founder and not cluster.live:
            return [Problem("the cluster exists only once its founder has booted", "join this host in a later run")]
        return []

    def refusals(self, settings: Settings) -> list[Problem]:
        fix = "set it only for hosts that join at first boot"
        problems = refused(settings, _FIRST_BOOT_ONLY, "applies at first boot, and this host joins over SSH", fix)
        needs_data = script.instance_data_users(settings)
        needs_data += ["kubejoin_node_name_from"] if settings.node_name_from == "metadata" else []
        return problems + [Problem("uses instance data, which SSH does not have", fix, name) for name in needs_data]

    def pack(self, join: Join) -> Payload:
        settings = join.spec.settings
        boot_files = [
            File(BOOT_SCRIPT, script.boot_script(settings.boot_commands, shell.Library()).encode(), 0o600),
            File(f"/etc/systemd/system/{BOOT_UNIT}", systemd.boot_unit().encode()),
        ]
        written = [script.write_step(index, file) for index, file in enumerate(settings.files)]
        # The staged copies get their owners first, so that a wrong one changes nothing.
        steps = [
            ScriptStep(step.name, shell.call("chown", file.owner, staged.path), "Check that its owner exists.")
            for file, (staged, step) in zip(settings.files, written, strict=True)
            if file.owner != "root:root"
        ]
        steps += [step for _, step in written]
        files = [*script.staged_files(join, shell.Library(), steps), *(staged for staged, _ in written)]
        has_commands = settings.prepare or settings.boot_commands or settings.pre_commands or settings.post_commands
        job = JoinJob(
            files=[_encoded(file) for file in (*files, *(boot_files if settings.boot_commands else ()))],
            cluster=join.cluster.authority.pins[0],
            leftovers=list(join.bootstrap.leftovers),
            has_boot_commands=bool(settings.boot_commands),
            keys=list(join.bootstrap.keys),
            seconds=settings.join_timeout + (_COMMAND_ALLOWANCE if has_commands else 60),
            ready_check=None,
        )
        return Payload(job=job, uploads=join.bootstrap.uploads)


def member_job(
    host: Host, name: str, cluster: Cluster, work: Bootstrap, address: Endpoint | None = None, boot_id: str = ""
) -> ScriptJob:
    """With a `boot_id`, it is work on that very machine, which a deadline had better not cut short."""
    check = ScriptStep("check the machine", shell.call("kubejoin_require_boot", boot_id), "It is the plan's.")
    work = replace(work, steps=(*[check] * bool(boot_id), *work.steps))
    files = script.member_files(host, name, cluster, work, address or cluster.address)
    seconds = host.settings.join_timeout + (_COMMAND_ALLOWANCE if boot_id else 60)
    return ScriptJob(files=list(map(_encoded, files)), seconds=seconds)


# Hosts that share a large file then share its text too.
@lru_cache(64)
def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _encoded(file: File) -> StagedFile:
    return StagedFile(path=file.path, content=_base64(file.content), mode=file.mode)
