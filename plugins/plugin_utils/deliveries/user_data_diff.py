"""What `--diff` shows of a host's user-data: its files and units, decoded, with the secrets hidden."""

import base64
import difflib
import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from ...module_utils.errors import HIDDEN, JoinError, scrub
from ...module_utils.layout import HOME
from ...module_utils.protocol import Json
from ..formats.ignition import data_url
from ..inputs import compression, documents

# Of the files that only root may read, those that we write and whose secrets we can tell.
_KNOWN = re.compile(
    rf"{HOME}/(?:\w+\.sh|stage/(?:join\.sh|kubeadm-join\.yaml|config\.yaml|.*\.(?:crt|pub|asc|service)|.*/hosts\.toml|\d+-kubejoin.*|vip\.json))"
    r"|/etc/NetworkManager/system-connections/kubejoin-.*|/etc/sudoers\.d/.*"
)
_SECRET_NAME = r"(?:token|passw|secret|key|credential|authorization|datastore|psk)"
_SECRETS = [
    # A user's command, as one shell word.
    re.compile(r"""((?:eval --|kubejoin_instance_data) )((?:'[^']*'|"'"|[^\s'";])+)"""),
    re.compile(r"(://)([^/\s@]+)(?=@)"),
]
# What follows the program in a unit's command, unless it is ours.
_IN_UNITS = re.compile(rf"(?m)^( *(?:Exec\w+=\S+ (?!{HOME}/|--dont-fork|ip address)|Environment=))((?:.*\\\n)*.+)")
_SECRET_FLAG = re.compile(rf"(?i)(--[-\w]{{0,60}}{_SECRET_NAME}[-\w]{{0,60}} +)(\S+)")
_NAMED_SECRET = re.compile(rf"""(?im)([-\w]{{0,60}}{_SECRET_NAME}[-\w]{{0,60}}["']?[ \t]*[:=][ \t]*)(\S.*)""")
# Under these keys, any text is a command or may be a secret.
_SECRET_KEY = re.compile(
    rf"(?i){_SECRET_NAME}(?<!authorized_key)(?<!authorizedkey)|cmd|command|content|env|args|value|source"
)
_DIGEST = re.compile(r"\0[0-9a-f]*\0")


def between(host: str, old: Mapping[str, bytes], new: Mapping[str, bytes]) -> str:
    before, after = (dict(part for each in files.items() for part in _parts(*each)) for files in (old, new))
    lines = [
        line
        for title in {**after, **before}
        for line in difflib.unified_diff(
            before.get(title, "").splitlines(),
            after.get(title, "").splitlines(),
            f"{host}: {title}" if title in before else "(nothing)",
            f"{host}: {title}" if title in after else "(nothing)",
            lineterm="",
        )
    ]
    return scrub(_DIGEST.sub(HIDDEN, "\n".join(lines))) or f"{host}: only the encoding or the mode of its files changes"


def _hidden(secret: str | bytes) -> str:
    """A digest takes its place until the texts are compared, so that a change shows and its value does not."""
    return f"\0{hashlib.sha256(secret if isinstance(secret, bytes) else secret.encode()).hexdigest()}\0"


def _masked(text: str, is_script: bool = False) -> str:
    for pattern in _SECRETS if is_script else (*_SECRETS, _IN_UNITS, _SECRET_FLAG, _NAMED_SECRET):
        text = pattern.sub(lambda match: match[1] + _hidden(match[2]), text)
    return text


def _file(path: str, mode: int, content: bytes) -> tuple[str, str]:
    title, text = f"{path} ({mode:04o})" if mode else path, content.decode(errors="replace")
    is_shown = (mode & 0o004 or _KNOWN.fullmatch(path)) and not re.search("[\0\ufffd]|PRIVATE KEY", text)
    return title, _masked(text, path.startswith(HOME) and path.endswith(".sh")) if is_shown else _hidden(content)


def _rest(value: Any, is_secret: bool = False) -> Any:
    if isinstance(value, dict):
        return {key: _rest(each, is_secret or bool(_SECRET_KEY.search(str(key)))) for key, each in value.items()}
    if isinstance(value, list):
        return [_rest(each, is_secret) for each in value]
    return _hidden(str(value)) if is_secret and not isinstance(value, bool) else value


def _settings(config: Json) -> str:
    return _masked(documents.dump(_rest(config)).replace('"\\0', "\0").replace('\\0"', "\0"), is_script=True)


def _unpacked(content: bytes) -> bytes:
    content = base64.b64decode(content) if content.startswith(b"H4sI") else content
    return compression.gunzip(content, "") if content.startswith(b"\x1f\x8b") else content


def _parts(name: str, content: bytes) -> list[tuple[str, str]]:
    # An old file may have been edited into anything.
    with suppress(JoinError, ValueError, LookupError, TypeError, AttributeError):
        if name.endswith("user-data"):
            return [*_of_cloud_config(documents.load_one(_unpacked(content)))]
        if name.endswith(".ign"):
            return [*_of_ignition(json.loads(_unpacked(content)), "config.ign")]
        return [] if name.endswith(".iso") else [(name, _masked(content.decode()))]
    return [(name, _hidden(content))]


def _of_cloud_config(config: Json) -> Iterator[tuple[str, str]]:
    for entry in config["write_files"]:
        content, encoding = entry.pop("content", ""), str(entry.pop("encoding", ""))
        content = content if isinstance(content, bytes) else str(content).encode()
        content = base64.b64decode(content) if "64" in encoding else content
        mode = entry.pop("permissions", "644")
        title, text = _file(
            entry["path"],
            mode if isinstance(mode, int) else int(mode, 8),
            compression.gunzip(content, "") if "gz" in encoding else content,
        )
        yield f"{title}, appended" if entry.get("append") else title, text
    config["write_files"] = [entry for entry in config["write_files"] if len(entry) > 1]
    yield "user-data", _settings(config)


def _of_ignition(config: Json, name: str) -> Iterator[tuple[str, str]]:
    references = config["ignition"].get("config", {})
    for reference in (*filter(None, [references.get("replace")]), *references.get("merge", ())):
        if data_url.is_inline(reference):
            inner = json.loads(data_url.content_of(reference, ""))
            if "replace" in references:
                yield from _of_ignition(inner, name)
                return
            yield from _of_ignition(inner, f"{name}, merged")
    storage = config.get("storage", {})
    for entry in storage.get("files", ()):
        sources = [*filter(None, [entry.get("contents")]), *entry.get("append", ())]
        if all(map(data_url.is_inline, sources)):
            content = b"".join(data_url.content_of(source, "") for source in sources)
            # With no mode given, a file that is appended to keeps its own, which may be closed.
            yield _file(entry["path"], entry.pop("mode", 0o644 if "contents" in entry else 0), content)
            entry.pop("contents", None)
            entry.pop("append", None)
            entry.pop("overwrite", None)
    storage["files"] = [entry for entry in storage.get("files", ()) if len(entry) > 1]
    for unit in config.get("systemd", {}).get("units", ()):
        for each in (unit, *unit.get("dropins", ())):
            if "contents" in each:
                yield (
                    unit["name"] if each is unit else f"{unit['name']}.d/{each['name']}",
                    _masked(each.pop("contents")),
                )
    yield name, _settings(config)
