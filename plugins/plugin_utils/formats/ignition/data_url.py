"""Data URLs, and the resources that hold them, as strictly as Ignition reads them."""

import base64
import hashlib
import re
import string
from urllib.parse import unquote_to_bytes

from ....module_utils.errors import refuse
from ....module_utils.protocol import Json
from ...inputs import compression

_WORD = r"[-!#$%&'*+.^_`|~0-9A-Za-z]+"
_TYPE = rf"(?:text|image|audio|video|application|message|multipart|[xX]-{_WORD})/{_WORD}"
_HEADER = re.compile(rf'data:(?:{_TYPE})?(?:;{_WORD}=(?:{_WORD}|"[^"]*"))*(;base64)?')
_SAFE = f"{string.ascii_letters}{string.digits}_.-~!*'()".encode()
_NOT_PERCENT_ENCODED = re.compile(r"[^-A-Za-z0-9_.!~*'();/?:@&=+$,%]|%(?![0-9A-Fa-f]{2})")


def decode(url: str, path: str) -> bytes:
    header, comma, payload = url.partition(",")
    match = _HEADER.fullmatch(header[:1000])
    if not match or not comma:
        raise refuse("not a valid data URL", "start it with data:, or data:;base64,", path)
    if match[1]:
        try:
            return base64.b64decode(payload, validate=True)
        except ValueError:
            raise refuse("not valid base64", "use the standard alphabet, with padding and on one line", path) from None
    if stray := _NOT_PERCENT_ENCODED.search(payload):
        raise refuse(
            f"character {stray.start() + 1} of the data must be percent-encoded", "encode it, or use base64", path
        )
    return unquote_to_bytes(payload)


def _quoted(content: bytes, safe: bytes) -> str:
    """urllib's `quote` takes a step of Python for every byte, and a script has thousands."""
    for byte in sorted(set(content.translate(None, safe)), key=lambda each: each != ord("%")):
        content = content.replace(bytes([byte]), b"%%%02X" % byte)
    return "data:," + content.decode()


def percent_encoded(content: bytes) -> str:
    """As upstream's encoder writes it."""
    return _quoted(content, _SAFE)


def lightly_encoded(content: bytes) -> str:
    """With no more escapes than Ignition insists on."""
    return _quoted(content, _SAFE + b";/?:@&=+$,")


def base64_encoded(content: bytes, header: str = "data:;base64") -> str:
    return f"{header},{base64.b64encode(content).decode()}"


def resource(content: bytes) -> Json:
    """In the shorter of the two encodings."""
    in_base64 = base64_encoded(content)
    is_shorter = len("data:,") + len(content) + 2 * len(content.translate(None, _SAFE)) <= len(in_base64)
    return {"source": percent_encoded(content) if is_shorter else in_base64}


def compressed_resource(content: bytes) -> Json:
    return {"source": base64_encoded(compression.gzip(content)), "compression": "gzip"}


def is_inline(found: Json) -> bool:
    return not found.get("source") or found["source"].startswith("data:")


def _digest(algorithm: str, content: bytes) -> str:
    return f"{algorithm}-{hashlib.new(algorithm, content).hexdigest()}"


def content_of(found: Json, path: str) -> bytes:
    """The bytes that an inline resource puts on disk, checked against its hash."""
    if not is_inline(found):
        raise refuse("is fetched at boot, so it cannot be read here", "put its content in a data URL", path)
    content = decode(found.get("source") or "data:,", f"{path}.source")
    if found.get("compression") == "gzip":
        content = compression.gunzip(content, f"{path}.source")
    expected = (found.get("verification") or {}).get("hash")
    if expected and _digest(expected.partition("-")[0], content) != expected.lower():
        raise refuse("does not match the content", "refresh it, or remove it", f"{path}.verification.hash")
    return content


def with_content(found: Json, content: bytes) -> Json:
    """The same resource with other bytes: its form and compression kept, its hash refreshed."""
    stored = compression.gzip(content) if found.get("compression") == "gzip" else content
    header = (found.get("source") or "data:").partition(",")[0]
    encoded = base64_encoded(stored, header) if header.endswith(";base64") else header + percent_encoded(stored)[5:]
    changed = {**found, "source": encoded}
    if old := (found.get("verification") or {}).get("hash"):
        changed["verification"] = {**found["verification"], "hash": _digest(old.partition("-")[0], content)}
    return changed
