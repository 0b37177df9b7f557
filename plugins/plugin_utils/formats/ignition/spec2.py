"""Specs 2.0 to 2.2, raised to spec 3 as OpenShift's machine-config-operator does it."""

import posixpath
from typing import Any

from ....module_utils.errors import refuse
from ....module_utils.protocol import Json
from ...inputs import readers

VERSIONS = ("2.0.0", "2.1.0", "2.2.0")
_FIX = "write the config in spec 3"


def _section(parent: Json, key: str) -> Json:
    return readers.mapping(parent.get(key) or {}, key)


def _entries(parent: Json, key: str, path: str) -> list[Json]:
    return readers.list_of(readers.mapping)(parent.get(key) or [], f"{path}.{key}")


def _set_values(entry: Json) -> Json:
    """Spec 2 cannot tell false and empty text from absent."""
    return {key: value for key, value in entry.items() if value is not False and value not in ("", None)}


def _latest_first(entries: list[Json], key: str, path: str) -> list[list[Json]]:
    """The entries grouped by key. The operator removes repeats walking backwards, and so reverses the order."""
    groups: dict[str, list[Json]] = {}
    for entry in reversed(entries):
        groups.setdefault(readers.text(entry.get(key), f"{path}.{key}"), []).append(entry)
    return list(groups.values())


def translate(config: Json) -> Json:
    ignition, storage, passwd = (_section(config, key) for key in ("ignition", "storage", "passwd"))
    if _section(config, "networkd").get("units"):
        raise refuse("spec 3 has no networkd units", "write them as files", "networkd.units")
    for key in ("disks", "raid", "filesystems"):
        if storage.get(key):
            raise refuse("the machine-config-operator applies none", _FIX, f"storage.{key}")
    references, bare_owners = _section(ignition, "config"), ignition["version"] == "2.0.0"
    files = _latest_first(_entries(storage, "files", "storage"), "path", "storage.files")
    units = _latest_first(_entries(_section(config, "systemd"), "units", "systemd"), "name", "systemd.units")
    users = _latest_first(_entries(passwd, "users", "passwd"), "name", "passwd.users")
    return {
        **{key: value for key, value in config.items() if key != "networkd"},
        "ignition": {**ignition, "config": {"merge": references.get("append"), "replace": references.get("replace")}},
        "storage": {
            "files": [_file(_node(group[0], bare_owners)) for group in files],
            **{
                key: [_node(e, bare_owners) for e in _entries(storage, key, "storage")]
                for key in ("directories", "links")
            },
        },
        "systemd": {"units": [_unit(group) for group in units]},
        "passwd": {"users": [_user(group) for group in users], "groups": passwd.get("groups")},
    }


def _node(entry: Json, bare_owners: bool) -> Json:
    path = readers.text(entry.get("path"), "storage: path")
    if entry.get("filesystem") != "root":
        raise refuse(f"{path} is not on the filesystem root", "add `filesystem: root`", "storage")
    node = {key: value for key, value in entry.items() if key != "filesystem" and (key, value) != ("hard", False)}
    # In 2.0 an absent owner is id 0.
    owners = {key: ({"id": 0} if bare_owners else {}) | _set_values(_section(entry, key)) for key in ("user", "group")}
    return {**node, **owners, "path": posixpath.normpath(path)}


def _file(node: Json) -> Json:
    contents = {"source": "", **_set_values(_section(node, "contents"))}
    if node.pop("append", False):
        return {**node, "contents": None, "append": [contents], "overwrite": False}
    return {**node, "contents": contents, "overwrite": node.get("overwrite") is not False}


def _unit(group: list[Json]) -> Json:
    latest = group[0]
    dropins: dict[str, Json] = {}
    for dropin in (each for unit in group for each in _entries(unit, "dropins", "systemd.units")):
        dropins.setdefault(str(dropin.get("name")), _set_values(dropin))
    enabled = latest["enabled"] if latest.get("enabled") is not None else latest.get("enable") or None
    return {**_set_values(latest), "enable": None, "enabled": enabled, "dropins": list(dropins.values())}


def _user(group: list[Json]) -> Json:
    if group[0]["name"] != "core":
        raise refuse("the machine-config-operator takes no user but core", _FIX, "passwd.users")
    read: readers.Reader[list[Any]] = readers.list_of(readers.text)
    keys = [
        key for user in group for key in read(user.get("sshAuthorizedKeys") or [], "passwd.users.sshAuthorizedKeys")
    ]
    return {**_set_values(group[0]), "sshAuthorizedKeys": list(dict.fromkeys(keys))}
