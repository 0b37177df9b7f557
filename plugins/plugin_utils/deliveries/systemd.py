"""The units that a delivery writes. A unit file is readable by all, so none holds a secret."""

import re
from collections.abc import Sequence

from ...module_utils.errors import refuse
from ...module_utils.layout import BOOT_SCRIPT, BOOT_UNIT, SCRIPT
from ..inputs.provisioning import Mount

JOIN_UNIT = "kubejoin.service"
_RUNTIMES = "containerd.service crio.service"
_BY_TAG = {"LABEL": "by-label", "UUID": "by-uuid", "PARTLABEL": "by-partlabel", "PARTUUID": "by-partuuid"}
_WITHOUT_A_DEVICE = ("tmpfs", "bpf", "hugetlbfs", "virtiofs", "9p", "overlay")
_OVER_THE_NETWORK = ("nfs", "nfs4", "cifs", "ceph", "glusterfs")


def _hex_escaped(text: str, unsafe: bytes) -> str:
    return re.sub(unsafe, lambda match: b"\\x%02x" % match[0][0], text.encode()).decode()


def escape_path(path: str) -> str:
    """As `systemd-escape --path` does."""
    return _hex_escaped(path.strip("/"), rb"^\.|[^A-Za-z0-9:_./]").replace("/", "-") or "-"


def _oneshot(description: str, script: str, unit: Sequence[str], service: Sequence[str] = ()) -> str:
    # Through bash, since SELinux may forbid systemd to execute a file in /var/lib.
    run = ["Type=oneshot", "RemainAfterExit=yes", f"ExecStart=/bin/bash {script}", *service]
    lines = ["[Unit]", f"Description={description}", *unit, "", "[Service]", *run, "", "[Install]"]
    return "\n".join([*lines, "WantedBy=multi-user.target\n"])


def boot_unit() -> str:
    return _oneshot("Boot commands of kubejoin.nodes", BOOT_SCRIPT, [f"Before={_RUNTIMES} kubelet.service"])


def join_unit() -> str:
    """The script removes itself when it succeeds, so the unit runs again after a failure and never after success."""
    unit = [
        f"ConditionPathExists={SCRIPT}",
        "Wants=network-online.target",
        f"After=network-online.target remote-fs.target cloud-config.service {_RUNTIMES} {BOOT_UNIT}",
        "StartLimitIntervalSec=0",
    ]
    return _oneshot(
        "Join the Kubernetes cluster", SCRIPT, unit, ["Restart=on-failure", "RestartSec=15", "KillMode=process"]
    )


def groups_unit(script: str) -> str:
    unit = [f"ConditionPathExists={script}", f"Before=systemd-user-sessions.service {BOOT_UNIT} {JOIN_UNIT}"]
    return _oneshot("Add users to the image's groups", script, unit)


def device_of(mount: Mount) -> str:
    source, kind = mount.fields[0], mount.kind
    tag, equals, value = source.partition("=")
    if equals and tag in _BY_TAG:
        return f"/dev/disk/{_BY_TAG[tag]}/{_hex_escaped(value, rb'[^-A-Za-z0-9#+.:=@_]')}"
    if not source.startswith("/") and kind not in (*_WITHOUT_A_DEVICE, *_OVER_THE_NETWORK):
        raise refuse(f"only cloud-init knows the device {source}", "write its full path, or LABEL=")
    return source


def _target_of(mount: Mount) -> str:
    return "remote-fs" if mount.kind in _OVER_THE_NETWORK or "_netdev" in mount.options else "local-fs"


def mount_unit(mount: Mount) -> tuple[str, str]:
    """The unit's name and text."""
    device = device_of(mount)
    values = {
        "What": device,
        "Where": mount.point,
        "Type": mount.point and mount.kind,
        "Options": ",".join(mount.options),
    }
    lines = [f"{key}={value.replace('%', '%%')}" for key, value in values.items() if value and value != "auto"]
    if mount.point:
        name, section, target = f"{escape_path(mount.point)}.mount", "Mount", _target_of(mount)
    else:
        name, section, target = f"{escape_path(device)}.swap", "Swap", "swap"
    return name, "\n".join(
        ["[Unit]", f"Before={JOIN_UNIT}", "", f"[{section}]", *lines, "", "[Install]", f"WantedBy={target}.target\n"]
    )


def fstab_line(mount: Mount) -> str:
    """To the same effect as its unit: a failure stops the join, not the boot."""
    # nofail alone would let the kubelet start before the mount.
    order = (f"x-systemd.before={unit}" for unit in (f"{_target_of(mount)}.target", JOIN_UNIT))
    options = ",".join([*mount.options, "nofail", *order])
    return f"\n{device_of(mount)} {mount.point} {mount.kind} {options} 0 0\n"
