"""Joining at first boot, through Ignition: Fedora CoreOS and Flatcar."""

import json

from ...module_utils.errors import Problem, collecting, raise_all, within
from ...module_utils.layout import BOOT_SCRIPT, BOOT_UNIT, HOME
from ...module_utils.protocol import Json
from .. import shell
from ..formats.ignition import config, data_url, merge, schema
from ..inputs import provisioning
from ..inputs.provisioning import File
from ..inputs.variables import Settings
from ..model import Host, Payload, ScriptStep
from . import ignition_storage, ignition_users, network_files, platforms, script, systemd
from .base import FirstBoot, refused
from .script import Join

_FILE_NAME = "config.ign"
_SETTING = "kubejoin_ignition_config"
_WORTH_ITS_OWN_GZIP = 8192
# Ignition writes before these are mounted, and the file would never be seen.
_MOUNTED_LATER = ("/run/", "/var/run/", "/tmp/", "/dev/", "/proc/", "/sys/")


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
        if settings.platform == "vsphere" and settings.node_name_from == "metadata" and not settings.node_name:
            cause = "on vSphere, Afterburn has no host name"
            problems.append(Problem(cause, "use inventory or hostname", "kubejoin_node_name_from"))
        if settings.network and _fetches(settings.ignition_config):
            cause = f"would come too late for what {_SETTING} fetches"
            problems.append(Problem(cause, "put that inline, or use `ip=` kernel arguments", "kubejoin_network"))
        with collecting(problems):
            ignition_storage.translate(settings)
        with collecting(problems):
            network_files.for_ignition(settings.network or [], settings.os_family)
        return problems

    def default_name_source(self, host: Host) -> str:
        source = super().default_name_source(host)
        if source == "metadata" and host.settings.platform == "vsphere":
            return "inventory" if host.name and not host.settings.pool else "hostname"
        return source

    def pack(self, join: Join) -> Payload:
        settings = join.spec.settings
        direct, staged, placing = user_files(settings)
        if join.bootstrap.pointer:
            cause, fix = "would be hidden by a later mount, or lose a bit of its mode", "use a MachineConfig"
            raise_all(Problem(cause, fix, f"kubejoin_{step.name}") for step in placing)
            own = with_native(machine_config(settings, join.spec.name, direct, []), settings)
            return payload(_referring_last(join.bootstrap.pointer, own), join.spec.host)
        files = [*script.staged_files(join, shell.functions(__file__, "afterburn.sh"), placing), *staged, *direct]
        units = [enabled_unit(systemd.JOIN_UNIT, systemd.join_unit())]
        own = machine_config(settings, join.spec.name, files, units)
        return payload(with_native(own, settings), join.spec.host)


def _fetches(value: object) -> bool:
    """Whether any resource of a config is not inline."""
    if isinstance(value, dict) and isinstance(value.get("source"), str) and not data_url.is_inline(value):
        return True
    return isinstance(value, dict | list) and any(map(_fetches, value.values() if isinstance(value, dict) else value))


def enabled_unit(name: str, contents: str) -> Json:
    return {"name": name, "enabled": True, "contents": contents}


def user_files(settings: Settings) -> tuple[list[File], list[File], list[ScriptStep]]:
    """Those that Ignition writes in place, those that it leaves for the script, and the steps that place them."""
    hidden = (*_MOUNTED_LATER, *(f"{mount.point}/" for mount in settings.mounts if mount.point))
    direct, staged, steps = [], [], []
    for index, file in enumerate(settings.files):
        # Before spec 3.6, which few images read, Ignition drops the setuid, setgid and sticky bits.
        if file.path.startswith(hidden) or file.mode > 0o777 or ignition_users.is_late(file.owner.partition(":")[2]):
            waiting, step = script.write_step(index, file)
            staged.append(waiting)
            steps.append(step)
        else:
            direct.append(file)
    return direct, staged, steps


def machine_config(settings: Settings, hostname: str, files: list[File], units: list[Json]) -> Json:
    """The given files and units, with what the first-boot settings ask for."""
    implied = [File("/etc/hostname", f"{hostname}\n".encode())] if hostname else []
    passwd, of_users, joining_groups = ignition_users.translate(settings.users)
    implied += [*of_users, *network_files.for_ignition(settings.network or [], settings.os_family)]
    if joining_groups:
        implied.append(joining_groups)
        units = [*units, enabled_unit("kubejoin-groups.service", systemd.groups_unit(joining_groups.path))]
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
        implied.append(File(BOOT_SCRIPT, script.boot_script(settings.boot_commands, shell.Library()).encode(), 0o600))
        units = [*units, enabled_unit(BOOT_UNIT, systemd.boot_unit())]
    storage, mount_units, fstab = ignition_storage.translate(settings)
    entries = _file_entries([*implied, *files, *fstab])
    ours = [{"path": HOME, "mode": 0o700}] if any(entry["path"].startswith(f"{HOME}/") for entry in entries) else []
    return config.read(
        {
            "ignition": {"version": f"3.{schema.NEWEST}.0"},
            "passwd": passwd,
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


def _easy_to_compress(found: Json) -> Json:
    """gzip finds little to save in base64, and less than it could between percent signs."""

    def recoded(entry: Json) -> Json:
        contents = entry.get("contents", {})
        if contents.keys() != {"source"} or not data_url.is_inline(contents):
            return entry
        content = data_url.content_of(contents, "")
        is_short_text = content.isascii() and len(content) < _WORTH_ITS_OWN_GZIP
        resource = (
            {"source": data_url.lightly_encoded(content)} if is_short_text else data_url.compressed_resource(content)
        )
        return {**entry, "contents": resource}

    storage = found.get("storage", {})
    return (
        {**found, "storage": {**storage, "files": [*map(recoded, storage["files"])]}} if "files" in storage else found
    )


def payload(found: Json, host: Host) -> Payload:
    def wrapped() -> bytes:
        references = {"replace": data_url.compressed_resource(_text(_easy_to_compress(found)))}
        return _text(config.at_minor({"ignition": {"config": references}}, config.BASELINE))

    settings = host.settings
    parts = {file["path"]: len(json.dumps(file)) for file in found.get("storage", {}).get("files", ())}
    content, note = platforms.fit(settings.platform, _text(found), wrapped, parts, "ignition.config.data")
    files = {_FILE_NAME: content}
    if settings.platform == "proxmox":
        # Fedora CoreOS takes its host name and keys from the user-data that Proxmox makes itself.
        files, note = platforms.snippets(
            host, files, {_FILE_NAME: "user" if settings.os_family == "flatcar" else "vendor"}
        )
    return Payload(files=files, note=note)
