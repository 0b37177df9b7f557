"""What a user adds to a node besides the join: files, commands, users, time and disks."""

import base64
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from ...module_utils.errors import refuse, within
from . import compression, documents, formats
from .readers import (
    Reader,
    anything,
    boolean,
    built,
    comma_list_of,
    integer,
    line,
    list_of,
    matching,
    one_of,
    record,
    scalar_text,
    text,
    trimmed,
)

type ReadFile = Callable[[str], bytes]

_ACCOUNT = r"[A-Za-z_][-A-Za-z0-9_.]{0,31}"
_ENDS_THE_SHELL = re.compile(r"(?:[^#'\"]*;)? *exit(?: +0)? *;?")
_PARTITION_TYPES = {
    "Linux": "83",
    "LinuxSwap": "82",
    "LinuxRAID": "fd",
    "LVM": "8e",
    "Fat32": "0c",
    "NTFS": "07",
    "LinuxExtended": "85",
}
_public_key = matching(
    r"[^\x00-\x20\x7f]+ [^\x00-\x1f\x7f]+", "the one line of a public key, not its path", secret=True, base=trimmed
)
_account = matching(_ACCOUNT, "the name of a user or group")
_word = matching(r"[!-~]+", "one word of ASCII text", base=scalar_text)


@dataclass(frozen=True)
class File:
    path: str
    content: bytes = field(repr=False)
    mode: int = 0o644
    owner: str = "root:root"
    append: bool = False
    instance_data: bool = False
    # Of a file that is there to be appended to.
    keeps_mode: bool = False
    keeps_owner: bool = False


@dataclass(frozen=True)
class Command:
    run: str
    instance_data: bool = False


@dataclass(frozen=True)
class User:
    name: str
    gecos: str | None = None
    groups: list[str] | None = None
    home_dir: str | None = None
    inactive: bool = False
    shell: str | None = None
    passwd: str | None = field(default=None, repr=False)
    primary_group: str | None = None
    lock_password: bool = True
    sudo: str | None = None
    ssh_authorized_keys: list[str] | None = None


@dataclass(frozen=True)
class Ntp:
    enabled: bool = True
    servers: list[str] | None = None


@dataclass(frozen=True)
class Partition:
    percentage: int
    partition_type: str | None = None


@dataclass(frozen=True)
class Disk:
    device: str
    table_type: str | None = None
    layout: bool | None = None
    disk_layout: list[Partition] | None = None
    overwrite: bool = False


@dataclass(frozen=True)
class Filesystem:
    device: str
    filesystem: str
    label: str | None = None
    partition: str | None = None
    overwrite: bool = False
    replace_fs: str | None = None
    extra_opts: list[str] | None = None

    def partition_device(self) -> str:
        """The device of the numbered partition, by udev's naming, or by cloud-init's for one of its aliases."""
        if not self.device.startswith("/"):
            return f"{self.device}.{self.partition}"
        joint = "-part" if self.device.startswith("/dev/disk/") else "p" if self.device[-1].isdigit() else ""
        return f"{self.device}{joint}{self.partition}"


@dataclass(frozen=True)
class Mount:
    fields: tuple[str, ...]  # in the order of fstab

    @property
    def point(self) -> str | None:
        """None for swap."""
        return self.fields[1] if self.fields[1].startswith("/") else None

    @property
    def kind(self) -> str:
        return self.fields[2] if len(self.fields) > 2 else "auto"

    @property
    def options(self) -> list[str]:
        return self.fields[3].split(",") if len(self.fields) > 3 else []

    def covers(self, path: str) -> bool:
        return bool(self.point) and f"{path}/".startswith(f"{self.point}/")

    def overlaps(self, folder: str) -> bool:
        return self.covers(folder) or f"{self.point}".startswith(f"{folder}/")


def _decoded(content: bytes, encoding: str) -> bytes:
    if "base64" in encoding:
        try:
            content = base64.b64decode(b"".join(content.split()), validate=True)
        except ValueError:
            raise refuse("not base64", "encode it, or remove `encoding`") from None
    return compression.gunzip(content, "content") if "gzip" in encoding else content


_file_fields = record(
    {
        "path": formats.absolute_path,
        "content": text,
        "src": line,
        "owner": matching(f"{_ACCOUNT}(?::{_ACCOUNT})?", "user or user:group, by name"),
        "mode": formats.file_mode,
        "encoding": one_of("base64", "gzip", "gzip+base64"),
        "append": boolean,
        "instance_data": boolean,
    },
    required=["path"],
)


def joined(earlier: File, appended: File) -> File:
    """Two entries for one path, as one."""
    file = replace(earlier, content=earlier.content + appended.content)
    file = file if appended.keeps_mode else replace(file, mode=appended.mode, keeps_mode=False)
    return file if appended.keeps_owner else replace(file, owner=appended.owner, keeps_owner=False)


def files(read_file: ReadFile) -> Reader[list[File]]:
    def file(value: Any, path: str) -> File:
        fields = _file_fields(value, path)
        if ("content" in fields) == ("src" in fields):
            raise refuse("needs exactly one of content and src", 'give one; an empty file has content: ""', path)
        with within(path):
            content = read_file(fields.pop("src")) if "src" in fields else fields.pop("content").encode()
            content = _decoded(content, fields.pop("encoding", ""))
            if fields.get("instance_data"):
                formats.template(_shell_text(documents.decode(content), "content"), "content")
        fields |= {f"keeps_{name}": name not in fields for name in ("mode", "owner") if fields.get("append")}
        return File(content=content, **fields)

    def read(value: Any, path: str) -> list[File]:
        found: list[File] = []
        places: dict[str, int] = {}
        for entry in list_of(file)(value, path):
            earlier = found[places[entry.path]] if entry.path in places else None
            if earlier and not entry.append:
                raise refuse(f"{entry.path} is written twice", "keep one, or set append on the later one", path)
            if earlier and not (earlier.instance_data or entry.instance_data):
                found[places[entry.path]] = joined(earlier, entry)
            else:
                places[entry.path] = len(found)
                found.append(entry)
        return found

    return read


def _shell_text(value: Any, path: str) -> str:
    if "\0" in text(value, path):
        raise refuse("holds a NUL character, which no shell can carry", "remove it", path)
    return str(value)


def command(value: Any, path: str) -> Command:
    found = _command(value, path)
    if _ENDS_THE_SHELL.fullmatch(found.run.rstrip().rpartition("\n")[2]):
        raise refuse("ends in `exit`, which would end the whole script there", "remove that line", path)
    return found


def _command(value: Any, path: str) -> Command:
    if isinstance(value, dict) and "run" in value:
        found = Command(**record({"run": _shell_text, "instance_data": boolean}, required=["run"])(value, path))
        if found.instance_data:
            formats.template(found.run, path)
        return found
    if isinstance(value, dict):
        raise refuse("YAML read this line as a mapping, since it holds ': '", "quote the whole line", path)
    return Command(_shell_text(value, path))


def _sudo_rule(value: Any, path: str) -> str:
    if not (isinstance(value, str) and "=" in value):
        raise refuse("is not a sudoers rule", "write one, such as 'ALL=(ALL) NOPASSWD: ALL', or leave it out", path)
    return line(value, path)


user = built(
    User,
    record(
        {
            "name": _account,
            "gecos": matching(r"[^:\x00-\x1f]*", "one line with no colon"),
            "groups": comma_list_of(_account),
            "home_dir": formats.absolute_path,
            "inactive": boolean,
            "shell": formats.absolute_path,
            "passwd": matching(r"[$!*][!-9;-~]*", "a hash, as `mkpasswd` gives it, not the password", secret=True),
            "primary_group": _account,
            "lock_password": boolean,
            "sudo": _sudo_rule,
            "ssh_authorized_keys": list_of(_public_key),
        },
        required=["name"],
    ),
)
ntp = built(
    Ntp, record({"enabled": boolean, "servers": list_of(matching(r"[-A-Za-z0-9.:_]+", "a host name or address"))})
)


def _partition_type(value: Any, path: str) -> str:
    names = "|".join(_PARTITION_TYPES)
    found = matching(rf"{names}|[0-9A-Fa-f]{{8}}(?:-[0-9A-Fa-f]{{4}}){{4}}[0-9A-Fa-f]{{8}}", f"{names} or a GUID")(
        value, path
    )
    return _PARTITION_TYPES.get(found, found)


_partition = record({"percentage": integer(1, 100), "partition_type": _partition_type}, required=["percentage"])
_disk_fields = record(
    {
        "device": _word,
        "table_type": one_of("mbr", "gpt"),
        "layout": boolean,
        "disk_layout": list_of(built(Partition, _partition)),
        "overwrite": boolean,
    },
    required=["device"],
)


def disk(value: Any, path: str) -> Disk:
    found = Disk(**_disk_fields(value, path))
    if (found.layout is None) == (not found.disk_layout):
        raise refuse("needs exactly one of layout and disk_layout", "write `layout: true` for one partition", path)
    if sum(partition.percentage for partition in found.disk_layout or ()) > 100:
        raise refuse("the partitions take more than 100%", "lower their percentages", f"{path}.disk_layout")
    return found


filesystem = built(
    Filesystem,
    record(
        {
            "device": _word,
            "filesystem": _word,
            "label": _word,
            "partition": matching("auto|any|none|[1-9][0-9]{0,2}", "auto, any, none or a number", base=scalar_text),
            "overwrite": boolean,
            "replace_fs": _word,
            "extra_opts": list_of(lambda value, path: line(scalar_text(value, path), path)),
        },
        required=["device", "filesystem"],
    ),
)


def mount(value: Any, path: str) -> Mount:
    fields = list_of(_word)(value, path)
    if not 2 <= len(fields) <= 6:
        raise refuse(f"has {len(fields)} fields", "give 2 to 6, in the order of fstab: [LABEL=data, /data]", path)
    if fields[1] not in ("none", "swap"):
        fields[1] = formats.absolute_path(fields[1].removesuffix("/"), f"{path}[1]")
    return Mount(tuple(fields))


patch = record(
    {
        "target": one_of(
            "etcd",
            "kube-apiserver",
            "kube-controller-manager",
            "kube-scheduler",
            "kubeletconfiguration",
            "corednsdeployment",
            "kubeproxydaemonset",
        ),
        "type": one_of("strategic", "merge", "json"),
        "patch": anything,
    },
    required=["target", "patch"],
)
