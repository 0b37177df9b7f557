"""Ignition's rules beyond types. Each takes one object and gives its faults as (field, cause)."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import PurePosixPath

from ....module_utils.protocol import Json

type Faults = Iterator[tuple[str, str]]

SCHEMES_SINCE = {"http": 0, "https": 0, "tftp": 0, "s3": 0, "data": 0, "gs": 2, "arn": 4}
_CLEAN_PATH = re.compile(r"/|(?:/(?!\.\.?(?:/|$))[^/]+)+", re.DOTALL)
# As far as Go's parser is strict: in the host, and about escapes before the query.
_URL = re.compile(r"\w+:(?://[^/?#\x00-\x20]*(?![^/?#]))?(?!//)(?:[^%?\x00-\x1f]|%[0-9a-fA-F]{2})*(?:\?[^\x00-\x1f]*)?")
_HASH = re.compile(r"sha512-[0-9a-fA-F]{128}|sha256-[0-9a-fA-F]{64}")
_GUID = re.compile(r"(?:[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){4}[0-9A-Fa-f]{8})?")
_UNIT_KINDS = [
    "service",
    "socket",
    "device",
    "mount",
    "automount",
    "swap",
    "target",
    "path",
    "timer",
    "snapshot",
    "slice",
    "scope",
]
_LABEL_LENGTHS = {"ext4": 16, "btrfs": 256, "xfs": 12, "vfat": 11, "swap": 15, "none": 256}
_RAID_WITHOUT_SPARES = ("linear", "raid0", "0", "stripe")
_RAID_LEVELS = (*_RAID_WITHOUT_SPARES, "mirror", *(f"{name}{n}" for name in ("", "raid") for n in (1, 4, 5, 6, 10)))
_LONGEST_UNIT_LINE = 2047


def scheme_of(resource: Json) -> str:
    return str(resource.get("source", "")[:16].partition(":")[0].lower())


def _paths(entry: Json, *keys: str) -> Faults:
    for key in keys:
        if entry.get(key) and not _CLEAN_PATH.fullmatch(entry[key]):
            yield key, "not an absolute path in its simplest form"


def _resource(entry: Json) -> Faults:
    scheme, digest = scheme_of(entry), entry.get("verification", {}).get("hash")
    if entry.get("source") and scheme not in SCHEMES_SINCE:
        yield "source", f"its scheme is none of {', '.join(SCHEMES_SINCE)}"
    elif entry.get("source") and scheme not in ("data", "arn") and not _URL.fullmatch(entry["source"]):
        yield "source", "not a URL"
    if entry.get("compression", "") not in ("", "gzip") or (entry.get("compression") and scheme == "s3"):
        yield "compression", "only gzip is known, and not with s3"
    if digest is not None and not (_HASH.fullmatch(digest) and "source" in entry):
        yield "verification.hash", "needs a source, and the form sha512-<hex> or sha256-<hex>"
    if "httpHeaders" in entry and scheme not in ("http", "https"):
        yield "httpHeaders", "only an http or https source has headers"


def _reference(entry: Json) -> Faults:
    yield from _resource(entry)
    if not entry.get("source"):
        yield "source", "missing"


def _header(entry: Json) -> Faults:
    if entry.get("value") == "":
        yield "value", "empty"


def _owner(entry: Json) -> Faults:
    if "id" in entry and entry.get("name"):
        yield "name", "set together with id"


def _node(entry: Json) -> Faults:
    yield from _paths(entry, "path")
    if not 0 <= entry.get("mode", 0) <= 0o7777:
        yield "mode", "not from 0 to 4095"


def _file(entry: Json) -> Faults:
    yield from _node(entry)
    if entry.get("overwrite") and "source" not in entry.get("contents", {}):
        yield "overwrite", "true, but there is no contents.source"


def _unit_text(entry: Json) -> Faults:
    in_section = continued = False
    for number, raw in enumerate(entry.get("contents", "").split("\n"), 1):
        line = raw.strip()
        if len(raw.encode()) > _LONGEST_UNIT_LINE:
            yield "contents", f"line {number} is too long for systemd"
        elif continued or not line or line[0] in "#;":
            pass
        elif line[0] == "[":
            in_section = True
            if not re.fullmatch(r"\[[^\]]*\]", line):
                yield "contents", f"line {number} is not a whole section header"
        elif in_section and "=" not in line:
            yield "contents", f"line {number} is neither an option nor a comment"
        continued = line.endswith("\\")


def _unit(entry: Json) -> Faults:
    yield from _unit_text(entry)
    if "." not in entry["name"] or entry["name"].rpartition(".")[2] not in _UNIT_KINDS or "/" in entry["name"]:
        yield "name", "not the name of a systemd unit"


def _dropin(entry: Json) -> Faults:
    yield from _unit_text(entry)
    if not entry["name"].endswith(".conf") or "/" in entry["name"]:
        yield "name", "not a file name that ends in .conf"


def _proxy(entry: Json) -> Faults:
    for key in ("httpProxy", "httpsProxy"):
        if entry.get(key) and not entry[key].startswith(("http://", "https://")):
            yield key, "not an http or https URL"


def _filesystem(entry: Json) -> Faults:
    yield from _paths(entry, "device", "path")
    kind = entry.get("format")
    if not kind and any(value for key, value in entry.items() if key != "device"):
        yield "format", "missing, though other settings need it"
    elif kind and kind not in _LABEL_LENGTHS:
        yield "format", f"none of {', '.join(_LABEL_LENGTHS)}"
    elif kind and len(entry.get("label", "").encode()) > _LABEL_LENGTHS[kind]:
        yield "label", f"longer than the {_LABEL_LENGTHS[kind]} bytes that {kind} allows"


def _partition(entry: Json) -> Faults:
    if not entry.get("number") and "label" not in entry:
        yield "number", "missing, and so is the label"
    if len(entry.get("label", "")) > 36 or ":" in entry.get("label", ""):
        yield "label", "longer than 36 characters, or holds a colon"
    yield from ((key, "not a GUID") for key in ("guid", "typeGuid") if not _GUID.fullmatch(entry.get(key, "")))
    if entry.get("shouldExist") is False and entry.keys() & {"label", "sizeMiB", "startMiB", "typeGuid", "guid"}:
        yield "shouldExist", "false, but the partition has other settings"


def _disk(entry: Json) -> Faults:
    yield from _paths(entry, "device")
    partitions = entry.get("partitions", [])
    labels = [partition["label"] for partition in partitions if "label" in partition]
    if len(set(labels)) != len(labels):
        yield "partitions", "two have the same label"
    if any(p.get("shouldExist") is False for p in partitions) and not all(p.get("number") for p in partitions):
        yield "partitions", "where one should not exist, each needs a number"
    placed = sorted((p["startMiB"], p.get("sizeMiB") or 1) for p in partitions if p.get("startMiB"))
    if any(start + size > following for (start, size), (following, _) in pairwise(placed)):
        yield "partitions", "two overlap"


def _raid(entry: Json) -> Faults:
    if entry["level"] not in _RAID_LEVELS:
        yield "level", "not a RAID level"
    if entry["level"] in _RAID_WITHOUT_SPARES and entry.get("spares"):
        yield "spares", "this level has none"
    if not all(map(_CLEAN_PATH.fullmatch, entry["devices"])):
        yield "devices", "not all are absolute paths in their simplest form"


def _luks(entry: Json) -> Faults:
    yield from _paths(entry, "device")
    clevis = entry.get("clevis", {})
    if "/" in entry["name"]:
        yield "name", "holds a slash"
    if len(entry.get("label", "")) > 47:
        yield "label", "longer than 47 characters"
    if clevis.get("custom", {}).get("pin") and any(clevis.get(key) for key in ("tang", "tpm2", "threshold")):
        yield "clevis.custom", "mixed with tang, tpm2 or threshold"
    if entry.get("cex", {}).get("enabled") and (any(clevis.values()) or entry.get("keyFile")):
        yield "cex", "mixed with clevis or a key file"


def _custom_pin(entry: Json) -> Faults:
    if any(entry.values()):
        if entry.get("pin") not in ("tpm2", "tang", "sss"):
            yield "pin", "none of tpm2, tang, sss"
        if not entry.get("config"):
            yield "config", "missing"


def _tang(entry: Json) -> Faults:
    if not (entry["url"].startswith(("http://", "https://")) and _URL.fullmatch(entry["url"])):
        yield "url", "not an http or https URL"
    try:
        json.loads(entry.get("advertisement") or "{}")
    except ValueError, RecursionError:
        yield "advertisement", "not JSON"


def _config(entry: Json) -> Faults:
    storage = entry.get("storage", {})
    links = {link["path"] for link in storage.get("links", ())}
    folders = {folder["path"] for folder in storage.get("directories", ())}
    unit_files = set()
    for unit in entry.get("systemd", {}).get("units", ()):
        base = f"/etc/systemd/system/{unit['name']}"
        unit_files |= {base} if unit.get("contents") else set()
        unit_files |= {f"{base}.d/{dropin['name']}" for dropin in unit.get("dropins", ()) if dropin.get("contents")}
    for kind in ("files", "directories", "links"):
        for index, node in enumerate(storage.get(kind, ())):
            if links and not links.isdisjoint(map(str, PurePosixPath(node["path"][:4096]).parents)):
                yield f"storage.{kind}[{index}].path", "lies below a link of the same config"
            if node["path"] in unit_files:
                yield f"storage.{kind}[{index}].path", "is also written as a unit or drop-in"
            if node.get("hard") and node["target"] in folders:
                yield f"storage.{kind}[{index}].target", "a hard link cannot point to a directory"


RULES: dict[str, Callable[[Json], Faults]] = {
    "config": _config,
    "custom": _custom_pin,
    "directory": _node,
    "disk": _disk,
    "dropin": _dropin,
    "file": _file,
    "filesystem": _filesystem,
    "header": _header,
    "link": _node,
    "luks": _luks,
    "owner": _owner,
    "partition": _partition,
    "proxy": _proxy,
    "raid": _raid,
    "reference": _reference,
    "resource": _resource,
    "tang": _tang,
    "unit": _unit,
}


def minor_for_values(kind: str, entry: Json) -> int:
    """The spec that an object's values need, beyond what its fields do."""
    if kind in ("resource", "reference"):
        short_hash = entry.get("verification", {}).get("hash", "").startswith("sha256")
        return max(SCHEMES_SINCE.get(scheme_of(entry), 0), int(short_hash))
    return 3 if kind == "filesystem" and entry.get("format") == "none" else 0
