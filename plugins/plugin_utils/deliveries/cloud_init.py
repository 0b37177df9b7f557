"""Joining at first boot, through cloud-init."""

import base64
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ...module_utils.errors import JoinError, Problem
from ...module_utils.layout import HOME, SCRIPT, STAGE
from ...module_utils.protocol import Json
from .. import shell
from ..inputs import cloud_config, compression, documents, formats
from ..inputs.provisioning import Disk, File, Filesystem, User
from ..inputs.variables import Settings
from ..model import NodeSpec, Payload, ScriptStep
from . import native_cloud_config, network_files, nocloud, platforms, script, systemd
from .base import FirstBoot, refused
from .script import Join

_USER_DATA, _META_DATA, _NETWORK, _SEED_DISK = "user-data", "meta-data", "network-config", "cidata.iso"
_WRITTEN = f"{STAGE}/files-written"
_PLAIN_TEXT = re.compile(rb"[\t\n\x20-\x7e]*")
_LONG_AGO = "1970-01-02"


class CloudInit(FirstBoot):
    name = "cloud-init"
    file_names = (_USER_DATA, _META_DATA, _NETWORK, _SEED_DISK)

    def refusals(self, settings: Settings) -> list[Problem]:
        problems = refused(settings, ["ignition_config"], "is for Ignition", "use kubejoin_cloud_config")
        if settings.platform not in (None, "nocloud", "proxmox", "vsphere"):
            cause = f"on {settings.platform}, cloud-init takes the network from the platform"
            problems += refused(settings, ["network"], cause, "set the address there")
        if settings.os_family not in (None, "debian"):
            cause, fix = f"needs netplan, which {settings.os_family} lacks", "remove it"
            problems += [Problem(cause, fix, each) for each in network_files.needing_netplan(settings.network or [])]
        # cloud-init writes its files before it mounts anything.
        hiding = (mount.point for mount in settings.mounts if mount.covers(HOME))
        return problems + [
            Problem(f"{point} would hide {HOME}", "mount below it", "kubejoin_mounts") for point in hiding
        ]

    def pack(self, join: Join) -> Payload:
        settings = join.spec.settings
        config = native_cloud_config.merged(_cloud_config(join), settings.cloud_config or {})

        def smaller() -> bytes:
            return _text({**config, "write_files": list(map(_compressed, config["write_files"]))})

        parts = {str(entry.get("path")): len(str(entry.get("content"))) for entry in config["write_files"]}
        parts |= {key: len(str(value)) for key, value in config.items() if key != "write_files"}
        user_data, note = platforms.fit(settings.platform, _text(config), smaller, parts, "userdata")
        files = {_USER_DATA: user_data, **_beside_the_user_data(join.spec)}
        if settings.platform == "nocloud":
            files[_SEED_DISK] = nocloud.iso(files)
        if settings.platform == "proxmox":
            kinds = {_USER_DATA: "user", _META_DATA: "meta", _NETWORK: "network"}
            files, note = platforms.snippets(join.spec.host, files, kinds)
        return Payload(files=files, note="; ".join(filter(None, (note, *_doubts(settings)))))


def _doubts(settings: Settings) -> list[str]:
    """What only some images will understand."""
    unknown = ", ".join(cloud_config.unknown_keys(settings.cloud_config or {}))
    needing = ", ".join(network_files.needing_netplan(settings.network or []))
    return [
        unknown and f"kubejoin_cloud_config: {unknown}: not known to us, and passed on as written",
        needing and f"{needing}: the image must have netplan",
    ]


def _beside_the_user_data(spec: NodeSpec) -> dict[str, bytes]:
    found, devices = {_META_DATA: _meta_data(spec)}, spec.settings.network
    if devices and spec.settings.platform == "vsphere":
        found[_META_DATA]["network"] = network_files.for_cloud_init(devices)
    elif devices:
        found[_NETWORK] = network_files.for_cloud_init(devices)
    return {name: documents.dump(content).encode() for name, content in found.items()}


def _text(config: Json) -> bytes:
    return f"#cloud-config\n{documents.dump(config)}".encode()


def _compressed(entry: Json) -> Json:
    if not isinstance(entry.get("content"), str) or entry.get("encoding") not in (None, "b64"):
        return entry
    try:
        content = base64.b64decode(entry["content"]) if "encoding" in entry else entry["content"].encode()
    except ValueError:
        return entry
    packed = base64.b64encode(compression.gzip(content)).decode()
    return {**entry, "encoding": "gz+b64", "content": packed} if len(packed) < len(entry["content"]) else entry


def _without_empty(values: Json) -> Json:
    # cloud-init's schema allows neither null nor an empty list.
    return {key: value for key, value in values.items() if value not in (None, [], {})}


def _meta_data(spec: NodeSpec) -> Json:
    # A new instance-id would make cloud-init join again, so it follows from the host alone.
    meta_data = {"instance-id": f"kubejoin-{spec.host.id}"}
    with suppress(JoinError):
        meta_data["local-hostname"] = formats.node_name(spec.name or ("" if spec.settings.pool else spec.host.name), "")
    return meta_data


def _cloud_config(join: Join) -> Json:
    settings = join.spec.settings
    functions = shell.functions(__file__, "instance_data.sh")
    early, late, checks = _user_files(settings)
    checks += native_cloud_config.command_steps(settings.cloud_config or {})
    resuming = File(f"/etc/systemd/system/{systemd.JOIN_UNIT}", systemd.join_unit().encode())
    # Ours come first: cloud-init gives up on the rest of the list at the first file that it cannot write.
    entries = [_file(file) for file in (*script.staged_files(join, functions, checks), resuming, *early)]
    entries += [{**_file(file), "defer": True} for file in late]
    # A new file is readable until its mode is set, so the folder is closed beforehand.
    boot: list[Any] = [["install", "-d", "-m", "0700", HOME]]
    if settings.boot_commands:
        # Through a builtin and a pipe, so that the commands appear in no process list.
        boot.append(f"{shell.call('printf', '%s', script.boot_script(settings.boot_commands, functions))} | bash")
    ntp = settings.ntp
    return _without_empty(
        {
            "bootcmd": boot,
            "disk_setup": {disk.device: _disk(disk) for disk in settings.disks},
            "fs_setup": [_filesystem(filesystem) for filesystem in settings.filesystems],
            "mounts": [list(mount.fields) for mount in settings.mounts],
            # Without "default", the image's own login would not be made.
            "users": settings.users and ["default", *map(_user, settings.users)],
            "ntp": ntp and _without_empty({"enabled": ntp.enabled, "servers": ntp.servers}),
            "write_files": entries,
            # cloud-init runs it only once, so the unit takes over after a reboot.
            "runcmd": [["systemctl", "--quiet", "--no-reload", "enable", systemd.JOIN_UNIT], ["bash", SCRIPT]],
        }
    )


def _user_files(settings: Settings) -> tuple[list[File], list[File], list[ScriptStep]]:
    """The files to write early, those that must wait for their owner or their disk, and the steps that check both."""
    points = tuple(f"{mount.point}/" for mount in settings.mounts if mount.point)
    must_wait = {f.path for f in settings.files if set(f.owner.split(":")) != {"root"} or f.path.startswith(points)}
    early: list[File] = []
    late: list[File] = []
    templates: list[ScriptStep] = []
    for index, file in enumerate(settings.files):
        # cloud-init's own append would reset the mode and the owner of the file that is there.
        if file.instance_data or file.append:
            staged, step = script.write_step(
                index, file, "kubejoin_template" if file.instance_data else "kubejoin_write"
            )
            early.append(staged)
            templates.append(step)
        else:
            (late if file.path in must_wait else early).append(file)
    checks = []
    for group, name in ((early, "early"), (late, "late")):
        if group:
            group.append(File(f"{_WRITTEN}-{name}", b"", 0o600))
            failure = shell.call("kubejoin_fail", "cloud-init could not write one of kubejoin_files: see its log")
            checks.append(ScriptStep("files", f"[ -e {group[-1].path} ] || {failure}", "Stop unless all were written."))
    return early, late, checks + templates


def _file(file: File) -> Json:
    entry: Json = {"path": file.path, "permissions": f"{file.mode:04o}"}
    if file.owner != "root:root":
        entry["owner"] = file.owner if ":" in file.owner else f"{file.owner}:root"
    # cloud-init takes any user-data that mentions this header near its start for a MIME message.
    if _PLAIN_TEXT.fullmatch(file.content) and b"mime-version:" not in file.content.lower():
        return {**entry, "content": file.content.decode()}
    return {**entry, "encoding": "b64", "content": base64.b64encode(file.content).decode()}


def _user(user: User) -> Json:
    return _without_empty(
        {
            "name": user.name,
            "gecos": user.gecos,
            "groups": user.groups,
            "homedir": user.home_dir,
            # cloud-init's own `inactive` is a number of days, and disables nothing.
            "expiredate": _LONG_AGO if user.inactive else None,
            "shell": user.shell,
            "hashed_passwd": user.passwd,
            "primary_group": user.primary_group,
            "lock_passwd": user.lock_password,
            "sudo": user.sudo,
            "ssh_authorized_keys": user.ssh_authorized_keys,
        }
    )


def _disk(disk: Disk) -> Json:
    parts = [[p.percentage, p.partition_type] if p.partition_type else p.percentage for p in disk.disk_layout or ()]
    return _without_empty({"table_type": disk.table_type, "layout": parts or disk.layout, "overwrite": disk.overwrite})


def _filesystem(filesystem: Filesystem) -> Json:
    if (filesystem.partition or "").isdigit():
        # The schema takes no partition number. "auto" on the partition's own device spares a filesystem that is there.
        partition = ("none" if filesystem.overwrite else "auto") if filesystem.device.startswith("/") else None
        filesystem = replace(filesystem, device=filesystem.partition_device(), partition=partition)
    return _without_empty(
        {
            "device": filesystem.device,
            "filesystem": filesystem.filesystem,
            "label": filesystem.label,
            "partition": filesystem.partition,
            "overwrite": filesystem.overwrite,
            "replace_fs": filesystem.replace_fs,
            "extra_opts": filesystem.extra_opts,
        }
    )
