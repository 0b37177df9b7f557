"""What systemd will do at the next boot."""

from __future__ import annotations

import glob
import os

from .files import read_text

_SWAP_SERVICES = ("dphys-swapfile.service", "zramswap.service", "zram-config.service")
_FOLDERS = ("/etc/systemd/system", "/usr/lib/systemd/system", "/run/systemd/generator*")


def _is_masked(unit: str) -> bool:
    return os.path.realpath(f"/etc/systemd/system/{unit}") == os.devnull


def swap_at_boot() -> list[str]:
    """What will switch swap on: /etc/fstab, or units."""
    fstab = [line.partition("#")[0].split() for line in read_text("/etc/fstab").splitlines()]
    in_fstab = any(line[2:3] == ["swap"] and "noauto" not in "".join(line[3:4]) for line in fstab)
    links = [
        link
        for folder in _FOLDERS
        for kind in ("wants", "requires")
        for name in ("*.swap", *_SWAP_SERVICES)
        for link in glob.glob(f"{folder}/*.{kind}/{name}")
        if not _is_masked(os.path.basename(os.path.dirname(link)).rpartition(".")[0])
    ]
    # The units that were made from /etc/fstab outlast an edit of it, until the boot.
    units = {os.path.basename(link) for link in links if "SourcePath=/etc/fstab" not in read_text(link)}
    return ["/etc/fstab"] * in_fstab + sorted(unit for unit in units if not _is_masked(unit))
