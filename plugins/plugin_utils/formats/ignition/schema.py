"""The fields of Ignition specs 3.0 to 3.6, and how their lists merge."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

NEWEST = 6


@dataclass(frozen=True)
class Object:
    name: str
    fields: Mapping[str, Field]


@dataclass(frozen=True)
class ListOf:
    item: type | Object
    key: Callable[[Any], Hashable] | None  # None where repeats are allowed, and merging concatenates
    space: str = ""  # sibling lists of one space share their keys


@dataclass(frozen=True)
class Field:
    kind: type | Object | ListOf
    since: int = 0  # the minor version of spec 3 that brought it
    required: bool = False


def _object(title: str, /, **fields: Field | type | Object | ListOf) -> Object:
    return Object(title, {key: kind if isinstance(kind, Field) else Field(kind) for key, kind in fields.items()})


def _keyed(item: Object, key: str, space: str = "") -> ListOf:
    return ListOf(item, lambda entry: entry.get(key), space)


_KEY = Field(str, required=True)
_SET = ListOf(str, lambda entry: entry)
_SEQUENCE = ListOf(str, None)
_ARGUMENTS = ListOf(str, lambda entry: entry, "arguments")
HEADER = _object("header", name=_KEY, value=str)


def _resource(name: str, compression_since: int) -> Object:
    return _object(
        name,
        source=str,
        compression=Field(str, compression_since),
        httpHeaders=Field(_keyed(HEADER, "name"), 1),
        verification=_object("verification", hash=str),
    )


_CONTENTS, _REFERENCE = _resource("resource", 0), _resource("reference", 1)
_OWNER = _object("owner", id=int, name=str)
_NODE: dict[str, Any] = {"path": _KEY, "overwrite": bool, "user": _OWNER, "group": _OWNER}
_PARTITION = _object(
    "partition",
    label=str,
    number=int,
    sizeMiB=int,
    startMiB=int,
    typeGuid=str,
    guid=str,
    wipePartitionEntry=bool,
    shouldExist=bool,
    resize=Field(bool, 2),
)
_FILESYSTEM = _object(
    "filesystem",
    device=_KEY,
    format=str,
    path=str,
    wipeFilesystem=bool,
    label=str,
    uuid=str,
    options=_SEQUENCE,
    mountOptions=Field(_SEQUENCE, 1),
)
_CLEVIS = _object(
    "clevis",
    tang=_keyed(_object("tang", url=_KEY, thumbprint=_KEY, advertisement=Field(str, 4)), "url"),
    tpm2=bool,
    threshold=int,
    custom=_object("custom", pin=str, config=str, needsNetwork=bool),
)
_LUKS = _object(
    "luks",
    name=_KEY,
    device=_KEY,
    keyFile=_CONTENTS,
    label=str,
    uuid=str,
    options=_SEQUENCE,
    openOptions=Field(_SET, 4),
    discard=Field(bool, 4),
    wipeVolume=bool,
    cex=Field(_object("cex", enabled=bool), 5),
    clevis=_CLEVIS,
)
_RAID = _object("raid", name=_KEY, level=_KEY, devices=Field(_SET, required=True), spares=int, options=_SEQUENCE)
_PARTITIONS = ListOf(_PARTITION, lambda entry: entry.get("number") or entry.get("label"))
_STORAGE = _object(
    "storage",
    directories=_keyed(_object("directory", **_NODE, mode=int), "path", "nodes"),
    disks=_keyed(_object("disk", device=_KEY, wipeTable=bool, partitions=_PARTITIONS), "device"),
    files=_keyed(
        _object("file", **_NODE, mode=int, contents=_CONTENTS, append=ListOf(_CONTENTS, None)), "path", "nodes"
    ),
    filesystems=_keyed(_FILESYSTEM, "device"),
    links=_keyed(_object("link", **_NODE, target=_KEY, hard=bool), "path", "nodes"),
    luks=Field(_keyed(_LUKS, "name"), 2),
    raid=_keyed(_RAID, "name"),
)
_DROPINS = _keyed(_object("dropin", name=_KEY, contents=str), "name")
_UNIT = _object("unit", name=_KEY, enabled=bool, mask=bool, contents=str, dropins=_DROPINS)
_USER = _object(
    "user",
    name=_KEY,
    passwordHash=str,
    sshAuthorizedKeys=_SET,
    uid=int,
    gecos=str,
    homeDir=str,
    noCreateHome=bool,
    primaryGroup=str,
    groups=_SET,
    noUserGroup=bool,
    noLogInit=bool,
    shell=str,
    shouldExist=Field(bool, 2),
    system=bool,
)
_GROUP = _object("group", name=_KEY, gid=int, passwordHash=str, shouldExist=Field(bool, 2), system=bool)
_IGNITION = _object(
    "ignition",
    version=_KEY,
    config=_object("references", merge=_keyed(_REFERENCE, "source"), replace=_REFERENCE),
    timeouts=_object("timeouts", httpResponseHeaders=int, httpTotal=int),
    security=_object("security", tls=_object("tls", certificateAuthorities=_keyed(_REFERENCE, "source"))),
    proxy=Field(_object("proxy", httpProxy=str, httpsProxy=str, noProxy=_SET), 1),
)
CONFIG = _object(
    "config",
    ignition=Field(_IGNITION, required=True),
    kernelArguments=Field(_object("arguments", shouldExist=_ARGUMENTS, shouldNotExist=_ARGUMENTS), 3),
    passwd=_object("passwd", users=_keyed(_USER, "name"), groups=_keyed(_GROUP, "name")),
    storage=_STORAGE,
    systemd=_object("systemd", units=_keyed(_UNIT, "name")),
)
