"""Joining at first boot, through Ignition: Fedora CoreOS and Flatcar."""

from __future__ import annotations

import json

from ...module_utils.errors import Problem, collecting, raise_all, within
from ...module_utils.layout import BOOT_SCRIPT, BOOT_UNIT, HOME
from ...module_utils.protocol import Json
from .. import shell
from ..formats.ignition import config, data_url, merge, schema
from ..inputs import provisioning
from ..inputs.provisioning import File, User
from ..inputs.variables import Settings
from ..model import Payload, ScriptStep
from . import ignition_storage, platforms, script, systemd
from .base import FirstBoot, refused
from .script import Join

_FILE_NAME = "config.ign"
_SETTING = "kubejoin_ignition_config"
# Ignition writes before these are mounted, and the file would never be seen.
_MOUNTED_LATER = ("/run/", "/var/run/", "/tmp/", "/dev/", "/proc/", "/sys/")
_STOCK_GROUPS = {
    *("root", "wheel", "sudo", "adm", "users", "core", "docker", "systemd-journal", "nobody", "daemon", "bin", "sys"),
    *("disk", "kvm", "tty", "dialout", "input", "audio", "video", "render", "cdrom", "tape", "lp", "kmem", "utmp"),
}


class Ignition(FirstBoot):
    name = "ignition"
    file_names = (_FILE_NAME,)

    def refusals(self, settings: Settings) -> list[Problem]:
        problems = refused(settings, ["cloud_config"], "is for cloud-init", "use kubejoin_ignition_config")
        fix = "use `kubejoin_node_name_from: metadata`, or a command that asks the platform"
        problems += [
            Problem("Ignition has no instance data", fix, name) for name in script.instance_data_users(settings)
        ]
        if settings.platform == "nocloud":
            problems.append(Problem("Ignition reads no NoCloud disk", "remove it", "kubejoin_platform"))
        for index, file in enumerate(settings.files):
            if file.path.startswith(("/usr/", "/boot/")) and not file.path.startswith("/usr/local/"):
                problems.append(
                    Problem("is read-only on these systems", "use /etc or /opt", f"kubejoin_files[{index}].path")
                )
        for index, user in enumerate(settings.users):
            if user.inactive:
                problems.append(Problem("Ignition cannot express it", "remove it", f"kubejoin_users[{index}].inactive"))
        with collecting(problems):
            ignition_storage.translate(settings)
        return problems

    def pack(self, join: Join) -> Payload:
        settings = join.spec.settings
        direct, staged, placing = user_files(settings)
        if join.bootstrap.pointer:
            cause, fix = "would be hidden by a later mount, or lose a bit of its mode", "use a MachineConfig"
            raise_all(Problem(cause, fix, f"kubejoin_{step.name}") for step in placing)
            own = with_native(machine_config(settings, join.spec.name, direct, []), settings)
            return payload(_referring_last(join.bootstrap.pointer, own), settings)
        functions = shell.functions_in(__file__, "afterburn.sh") if join.spec.name_from == "metadata" else ""
        files = [*script.staged_files(join, functions, placing), *staged, *direct]
        units = [enabled_unit(systemd.JOIN_UNIT, systemd.join_unit())]
        own = machine_config(settings, join.spec.name, files, units)
        return payload(with_native(own, settings), settings)


def enabled_unit(name: str, contents: str) -> Json:
    return {"name": name, "enabled": True, "contents": contents}


def user_files(settings: Settings) -> tuple[list[File], list[File], list[ScriptStep]]:
    """Those that Ignition writes in place, those that it leaves for the script, and the steps that place them."""
    hidden = (*_MOUNTED_LATER, *(f"{mount.point}/" for mount in settings.mounts if mount.point))
    direct, staged, steps = [], [], []
    for index, file in enumerate(settings.files):
        # Before spec 3.6, which few images read, Ignition drops the setuid, setgid and sticky bits.
        if file.path.startswith(hidden) or file.mode > 0o777:
            waiting, step = script.write_step(index, file)
            staged.append(waiting)
            steps.append(step)
        else:
            direct.append(file)
    return direct, staged, steps


def machine_config(settings: Settings, hostname: str, files: list[File], units: list[Json]) -> Json:
    """The given files and units, with what the first-boot settings ask for."""
    implied = [File("/etc/hostname", f"{hostname}\n".encode())] if hostname else []
    for user in settings.users:
        if user.sudo:
            # sudo skips a file whose name has a dot.
            path = f"/etc/sudoers.d/kubejoin-{user.name.replace('.', '%')}"
            implied.append(File(path, f"{user.name} {user.sudo}\n".encode(), 0o440))
    if settings.ntp and settings.ntp.enabled and settings.ntp.servers:
        # Fedora CoreOS runs chrony, and Flatcar timesyncd.
        servers = settings.ntp.servers
        chrony = [
            *(f"server {name} iburst" for name in servers),
            "driftfile /var/lib/chrony/drift",
            "makestep 1.0 3",
            "rtcsync\n",
        ]
        implied.append(File("/etc/chrony.conf", "\n".join(chrony).encode()))
        implied.append(
            File("/etc/systemd/timesyncd.conf.d/kubejoin.conf", f"[Time]\nNTP={' '.join(servers)}\n".encode())
        )
    if settings.boot_commands:
        implied.append(File(BOOT_SCRIPT, script.boot_script(settings.boot_commands).encode(), 0o600))
        units = [*units, enabled_unit(BOOT_UNIT, systemd.boot_unit())]
    storage, mount_units, fstab = ignition_storage.translate(settings)
    entries = _file_entries([*implied, *files, *fstab])
    ours = [{"path": HOME, "mode": 0o700}] if any(entry["path"].startswith(f"{HOME}/") for entry in entries) else []
    # useradd makes the group of a user's own name, and fails on any other that is missing. Ignition, until 2.26,
    # fails on one that is there.
    groups = {name for user in settings.users for name in (*(user.groups or ()), user.primary_group) if name}
    groups -= {user.name for user in settings.users if not user.primary_group} | _STOCK_GROUPS
    return config.read(
        {
            "ignition": {"version": f"3.{schema.NEWEST}.0"},
            "passwd": {
                "users": list(map(_user, settings.users)),
                "groups": [{"name": name} for name in sorted(groups)],
            },
            "storage": {"directories": ours, "files": entries, **storage},
            "systemd": {"units": [*units, *mount_units]},
        }
    )


def _file_entries(files: list[File]) -> list[Json]:
    """One entry a path, as Ignition demands."""
    merged: dict[str, File] = {}
    for file in files:
        earlier = merged.get(file.path)
        merged[file.path] = provisioning.joined(earlier, file) if earlier and file.append else file
    entries = []
    for file in merged.values():
        source = data_url.resource(file.content)
        entry = {"append": [source]} if file.append else {"contents": source, "overwrite": True}
        owners = {
            key: {"name": name}
            for key, name in zip(("user", "group"), file.owner.split(":"), strict=False)
            if name != "root" or (file.append and not file.keeps_owner)
        }
        entries.append({"path": file.path, "mode": None if file.keeps_mode else file.mode, **entry, **owners})
    return entries


def _user(user: User) -> Json:
    return {
        "name": user.name,
        "gecos": user.gecos,
        "groups": list(dict.fromkeys(name for name in user.groups or () if name != user.name)),
        "homeDir": user.home_dir,
        "shell": user.shell,
        "passwordHash": user.passwd and (f"!{user.passwd}" if user.lock_password else user.passwd),
        "primaryGroup": user.primary_group,
        "sshAuthorizedKeys": list(dict.fromkeys(user.ssh_authorized_keys or ())),
    }


def _claims(found: Json) -> set[str]:
    nodes = (node for kind in ("files", "directories", "links") for node in found.get("storage", {}).get(kind, ()))
    units = (unit for unit in found.get("systemd", {}).get("units", ()) if unit.keys() - {"name", "dropins"})
    return {node["path"] for node in nodes} | {unit["name"] for unit in units}


def with_native(own: Json, settings: Settings) -> Json:
    """Ours merged with the user's own config, which may add to it but take the place of nothing."""
    own = config.at_minor(own, config.lowest_minor(own))
    if not settings.ignition_config:
        return own
    with within(_SETTING):
        native = config.read(settings.ignition_config)
        references = native["ignition"].get("config", {})
        # Their own host name may stand: the Node's name is set apart from it.
        if "/etc/hostname" in _claims(native):
            own["storage"]["files"] = [file for file in own["storage"]["files"] if file["path"] != "/etc/hostname"]
        taken = _claims(own)
        clashes = sorted(name for name in _claims(native) if name in taken or name.startswith(f"{HOME}/"))
        problems = [Problem(f"{name} is also written by the join or its variables", "keep one") for name in clashes]
        if "replace" in references:
            problems.append(Problem("would discard the join", "use ignition.config.merge", "ignition.config.replace"))
        raise_all(problems)
        merged = merge.merge(native, own)
        config.validate(merged)
    return (
        _referring_last(native, own) if "merge" in references else config.at_minor(merged, config.lowest_minor(merged))
    )


def _text(found: Json) -> bytes:
    return json.dumps(found, separators=(",", ":")).encode() + b"\n"


def _referring_last(outer: Json, own: Json) -> Json:
    """At boot a referenced config beats the one that refers to it, so only the last reference is sure to win."""
    reference = config.at_minor({"ignition": {"config": {"merge": [data_url.resource(_text(own))]}}}, config.BASELINE)
    merged = merge.merge(outer, reference)
    return config.at_minor(merged, config.lowest_minor(merged))


def payload(found: Json, settings: Settings) -> Payload:
    def wrapped() -> bytes:
        references = {"replace": data_url.compressed_resource(_text(found))}
        return _text(config.at_minor({"ignition": {"config": references}}, config.BASELINE))

    parts = {file["path"]: len(json.dumps(file)) for file in found.get("storage", {}).get("files", ())}
    content, note = platforms.fit(settings.platform, _text(found), wrapped, parts, "ignition.config.data")
    return Payload(files={_FILE_NAME: content}, note=note)
