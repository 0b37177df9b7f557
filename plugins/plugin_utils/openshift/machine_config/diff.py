"""A rendered config as a person reads it, for --diff: files and units decoded, secrets hidden."""

import re
from collections.abc import Iterable

from ....module_utils.errors import HIDDEN, scrub
from ....module_utils.protocol import Json
from ...formats.ignition import config, data_url

_ASSIGNED_SECRET = re.compile(r"(?i)((?:password|passwd|secret|token|auth|key-data)[\w\"']{0,20}[ \t]*[=:])[^\n]+")
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/@\s]+@")


def _hidden(text: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, HIDDEN)
    return _URL_CREDENTIALS.sub(f"{HIDDEN}@", _ASSIGNED_SECRET.sub(rf"\1 {HIDDEN}", scrub(text)))


def _parts(spec: Json) -> dict[str, tuple[str, bool]]:
    """Each part's text, and whether it may be shown."""
    parts = {f"spec.{key}": (f"{value}\n", True) for key, value in spec.items() if key != "config"}
    ignition = config.read(spec["config"]) if spec else {}
    for file in ignition.get("storage", {}).get("files", ()):
        mode, sources = file.get("mode", 0o644), [file.get("contents", {}), *file.get("append", ())]
        pieces = [
            data_url.content_of(each, "") if data_url.is_inline(each) else each["source"].encode() for each in sources
        ]
        # What others on the node may not read is not for a log either.
        parts[f"{file['path']} ({mode:04o})"] = (b"".join(pieces).decode(errors="replace"), bool(mode & 0o004))
    for unit in ignition.get("systemd", {}).get("units", ()):
        flags = "".join(f"# {key}: {unit[key]}\n" for key in ("enabled", "mask") if key in unit)
        parts[unit["name"]] = (flags + unit.get("contents", ""), True)
        parts |= {
            f"{unit['name']}.d/{each['name']}": (each.get("contents", ""), True) for each in unit.get("dropins", ())
        }
    for user in ignition.get("passwd", {}).get("users", ()):
        parts[f"user {user['name']}"] = ("".join(f"{key}: {value}\n" for key, value in user.items()), True)
    return parts


def between(pool: str, before: Json, after: Json, secrets: list[str]) -> list[Json]:
    """Two specs, either of which may be empty, as Ansible's list of diffs."""
    sides = {"before": _parts(before), "after": _parts(after)}
    diffs = []
    for name in sorted(sides["before"].keys() | sides["after"].keys()):
        if sides["before"].get(name) != sides["after"].get(name):
            diff = {}
            for side, parts in sides.items():
                text, may_show = parts.get(name, ("", True))
                diff[side] = _hidden(text, secrets) if may_show else f"{HIDDEN} ({side})\n"
                diff[f"{side}_header"] = f"{pool}: {name}"
            diffs.append(diff)
    return diffs
