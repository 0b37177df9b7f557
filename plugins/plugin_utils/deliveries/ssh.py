"""Joining a running host now."""

from __future__ import annotations

import base64

from ...module_utils.calls import Json
from ...module_utils.errors import Problem
from ...module_utils.layout import BOOT_SCRIPT, BOOT_UNIT
from ..inputs.provisioning import File
from ..inputs.variables import Settings
from . import script, systemd
from .base import Delivery, Parcel, refused
from .script import Join

_FIRST_BOOT_ONLY = (
    "users",
    "ntp",
    "disks",
    "filesystems",
    "mounts",
    "cloud_config",
    "ignition_config",
    "platform",
    "pool",
)
# For the user's own commands, which kubejoin_join_timeout does not bound.
_COMMAND_ALLOWANCE = 3600


class Ssh(Delivery):
    name = "ssh"

    def refusals(self, settings: Settings) -> list[Problem]:
        fix = "set it only for hosts that join at first boot"
        problems = refused(settings, _FIRST_BOOT_ONLY, "applies at first boot, and this host joins over SSH", fix)
        needs_data = script.instance_data_users(settings)
        needs_data += ["kubejoin_node_name_from"] if settings.node_name_from == "metadata" else []
        return problems + [Problem("uses instance data, which SSH does not have", fix, name) for name in needs_data]

    def pack(self, join: Join) -> Parcel:
        settings = join.spec.settings
        boot_files = [
            File(BOOT_SCRIPT, script.boot_script(settings.boot_commands).encode(), 0o600),
            File(f"/etc/systemd/system/{BOOT_UNIT}", systemd.boot_unit().encode()),
        ]
        has_commands = settings.prepare or settings.boot_commands or settings.pre_commands or settings.post_commands
        request = {
            "boot_files": [_encoded(file) for file in boot_files if settings.boot_commands],
            "files": [_encoded(file) for file in (*script.staged_files(join), *settings.files)],
            "keys": join.bootstrap.keys,
            "uploads": join.bootstrap.uploads,
            "seconds": settings.join_timeout + (_COMMAND_ALLOWANCE if has_commands else 60),
        }
        return Parcel(request)


def _encoded(file: File) -> Json:
    content = base64.b64encode(file.content).decode()
    mode, owner = None if file.keeps_mode else file.mode, "" if file.keeps_owner else file.owner
    return {"path": file.path, "content": content, "mode": mode, "owner": owner, "append": file.append}
