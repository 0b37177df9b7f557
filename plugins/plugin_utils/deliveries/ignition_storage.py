"""Disks, filesystems and mounts, in Ignition's terms."""

from dataclasses import replace

from ...module_utils.errors import Problem, collecting, raise_all, refuse, within
from ...module_utils.layout import HOME
from ...module_utils.protocol import Json
from ..inputs.provisioning import Disk, File, Filesystem
from ..inputs.variables import Settings
from . import systemd

_CANNOT = "Ignition cannot express it"
# So they are on Fedora CoreOS. A mount unit must name the real path, which fstab's generator finds on the machine.
_MAY_BE_LINKS = ("/mnt/", "/opt/", "/home/", "/srv/", "/root/", "/media/", "/usr/local/")


def translate(settings: Settings) -> tuple[Json, list[Json], list[File]]:
    """The `storage` lists, the mount units, and what is added to fstab."""
    problems: list[Problem] = []
    disks, filesystems, units, fstab = [], [], [], []
    for index, disk in enumerate(settings.disks):
        with collecting(problems), within(f"kubejoin_disks[{index}]"):
            disks += _disk(disk)
    for index, filesystem in enumerate(settings.filesystems):
        with collecting(problems), within(f"kubejoin_filesystems[{index}]"):
            filesystems.append(_filesystem(filesystem, {disk["device"] for disk in disks}))
    for index, mount in enumerate(settings.mounts):
        with collecting(problems), within(f"kubejoin_mounts[{index}]"):
            if f"{mount.point}/".startswith(_MAY_BE_LINKS):
                fstab.append(
                    File(
                        "/etc/fstab", systemd.fstab_line(mount).encode(), append=True, keeps_mode=True, keeps_owner=True
                    )
                )
                continue
            name, contents = systemd.mount_unit(mount)
            units.append({"name": name, "enabled": "noauto" not in mount.options, "contents": contents})
            if mount.covers(HOME):
                # Ignition must mount it too, or it would write the join underneath.
                source = mount.fields[0]
                found = [each for each in filesystems if source in (each["device"], f"LABEL={each['label']}")]
                if not found:
                    raise refuse(f"would hide {HOME}", "declare its filesystem in kubejoin_filesystems")
                found[0]["path"] = mount.point
    raise_all(problems)
    return {"disks": disks, "filesystems": filesystems}, units, fstab


def _check_device(device: str) -> None:
    if not device.startswith("/"):
        raise refuse(f"only cloud-init knows {device}", "write the device's full path", "device")


def _disk(disk: Disk) -> list[Json]:
    _check_device(disk.device)
    if disk.table_type == "mbr":
        raise refuse("Ignition writes no MBR", "write gpt", "table_type")
    if disk.disk_layout:
        raise refuse("Ignition takes no percentages", "give sizes in kubejoin_ignition_config", "disk_layout")
    return [{"device": disk.device, "wipeTable": disk.overwrite, "partitions": [{"number": 1}]}] if disk.layout else []


def _filesystem(filesystem: Filesystem, partitioned: set[str]) -> Json:
    _check_device(filesystem.device)
    if filesystem.replace_fs:
        raise refuse(_CANNOT, "use overwrite", "replace_fs")
    if filesystem.partition is None and filesystem.device in partitioned:
        filesystem = replace(filesystem, partition="1")
    if filesystem.partition in ("auto", "any"):
        raise refuse("Ignition does not search for a partition", "write its number, or none", "partition")
    return {
        "device": filesystem.partition_device() if (filesystem.partition or "").isdigit() else filesystem.device,
        "format": filesystem.filesystem,
        "label": filesystem.label,
        "wipeFilesystem": filesystem.overwrite,
        "options": filesystem.extra_opts,
    }
