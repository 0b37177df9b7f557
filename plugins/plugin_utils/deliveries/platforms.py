"""What each platform takes as user-data: how much, and in which encoding."""

import base64
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ...module_utils.errors import refuse
from ..inputs import compression
from ..model import Host

_LARGEST_PARTS = 5


@dataclass(frozen=True)
class Platform:
    limit: int
    measured_in_base64: bool = False
    # How it takes a whole gzip file: "binary", "base64", or not at all.
    gzip_as: str = "binary"
    gzip_note: str = "the user-data is gzip: pass it as binary, with filebase64() in Terraform"


_LIMITED = {
    "aws": Platform(16_384),
    "azure": Platform(65_535),
    "gcp": Platform(262_144, gzip_as="base64", gzip_note="set the metadata key user-data-encoding to base64"),
    "openstack": Platform(65_535, measured_in_base64=True),
    "hetzner": Platform(32_768, gzip_as="base64", gzip_note=""),
    "digitalocean": Platform(65_536, gzip_as=""),
    "vsphere": Platform(65_536),
    "proxmox": Platform(1_048_576, gzip_as=""),
}


def fit(
    name: str | None, plain: bytes, smaller: Callable[[], bytes], parts: Mapping[str, int], guestinfo: str
) -> tuple[bytes, str]:
    """The plainest form that fits, and what the user must know in order to pass it.

    `smaller` gives the same format with compression inside it. `guestinfo` is the format's key on vSphere.
    """
    if name not in _LIMITED:
        return plain, ""
    platform = _LIMITED[name]

    def whole(encoding: str) -> bytes:
        packed = compression.gzip(plain)
        return base64.b64encode(packed) if encoding == "base64" else packed

    forms: list[tuple[Callable[[], bytes], str]] = [(lambda: plain, ""), (smaller, "")]
    if name == "vsphere":
        # Always, so that the encoding set beside it never has to change.
        forms = [(lambda: whole("base64"), f"set guestinfo.{guestinfo}.encoding to gzip+base64")]
    elif platform.gzip_as and plain.startswith(b"#cloud-config"):
        forms.append((lambda: whole(platform.gzip_as), platform.gzip_note))
    sizes = []
    for form, note in forms:
        content = form()
        sizes.append(len(base64.b64encode(content) if platform.measured_in_base64 else content))
        if sizes[-1] <= platform.limit:
            return content, note
    largest = sorted(parts, key=parts.__getitem__, reverse=True)[:_LARGEST_PARTS]
    raise refuse(
        f"{name} takes {platform.limit} bytes, and this user-data has {min(sizes)} when compressed. "
        f"Its largest parts before compression: {', '.join(f'{part} ({parts[part]})' for part in largest)}",
        "put large files, or what kubejoin_prepare would install, into the image; or fetch them in a command",
        "kubejoin_platform",
    )


def snippets(host: Host, files: Mapping[str, bytes], kinds: Mapping[str, str]) -> tuple[dict[str, bytes], str]:
    """Proxmox keeps all machines' files in one folder, so they are named after the host. Also gives the plan's note."""
    names = {name: f"{host.id}-{name}" for name in files}
    value = ",".join(f"{kinds[name]}=local:snippets/{names[name]}" for name in files)
    return {names[name]: content for name, content in files.items()}, f"cicustom: {value}"
