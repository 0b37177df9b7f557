"""The flags that a host's kubelet is started with: by its files, and as it runs."""

from __future__ import annotations

import glob
import re

from . import programs
from .files import read_text
from .nodes import HOST_LABEL
from .protocol import Layout


def _values(layout: Layout, name: str) -> list[str]:
    paths = (path for pattern in layout["kubelet_settings"] for path in sorted(glob.glob(pattern)))
    lines = (line for path in paths for line in read_text(path).splitlines() if not line.lstrip().startswith("#"))
    flag = re.compile(rf"""(?:--|(?<![-\w./])){re.escape(name)}[= ]["']?([^\s"',\]]+)""")
    return list(dict.fromkeys(value for line in lines for value in flag.findall(line)))


def folders(layout: Layout, flag: str) -> list[str]:
    return [value.rstrip("/") for value in _values(layout, flag) if value.startswith("/")]


def node_names(layout: Layout) -> list[str]:
    return [value.lower() for value in _values(layout, "hostname-override") if re.fullmatch(r"[-.\w]+", value)]


def joined_as(layout: Layout) -> str:
    return "".join(_values(layout, HOST_LABEL)[:1])


def _of_unit(name: str) -> str:
    return programs.output(["systemctl", "show", "--property", name, "--value", "kubelet"]) or ""


def process_id() -> int:
    return int(_of_unit("MainPID") or 0)


def unit_program() -> str:
    return "".join(re.findall(r"path=(\S*/kubelet) ", _of_unit("ExecStart"))[:1])


def running_words() -> list[str] | None:
    return read_text(f"/proc/{process_id()}/cmdline").split("\0")[1:-1] or None
