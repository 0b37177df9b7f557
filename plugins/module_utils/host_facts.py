"""What a host is like, as far as it bears on a join. Nothing here changes it, and nothing returned is secret."""

from __future__ import annotations

import json
import os
import re
import shlex
import socket
from contextlib import suppress

from . import direct, programs, units
from .errors import refuse
from .files import read_text
from .protocol import HostAddress, SystemFacts

_LISTENING = "0A"


def addresses() -> list[HostAddress]:
    links = json.loads(programs.output(["ip", "-json", "address", "show"]) or "[]")
    entries = [(link["ifname"], entry) for link in links for entry in link.get("addr_info", ())]
    # What keepalived and kube-vip add comes last, and so do IPv6's passing addresses.
    entries.sort(
        key=lambda pair: bool(pair[1].get("secondary") or pair[1].get("temporary") or pair[1].get("prefixlen") == 32)
    )
    return [{"interface": name, "address": entry["local"]} for name, entry in entries if entry.get("scope") == "global"]


def product_uuid() -> str:
    return read_text("/sys/class/dmi/id/product_uuid").strip().lower()


def machine_id() -> str:
    return read_text("/etc/machine-id").strip()


def boot_id() -> str:
    return read_text("/proc/sys/kernel/random/boot_id").strip()


def require_boot(planned: str) -> None:
    if boot_id() != planned:
        raise refuse("it has rebooted since the plan was made, or its address leads to another machine", "run again")


def require_root() -> None:
    if os.geteuid() != 0:
        raise refuse("the task does not run as root", "connect as root, or as a user who may sudo")


def has_cgroup_v1() -> bool:
    return not os.path.exists("/sys/fs/cgroup/cgroup.controllers")


def route_source(peer: str) -> str:
    source = direct.route_source(peer)
    return "" if source.startswith(("127.", "::1")) else source


def listens(path: str) -> bool:
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(direct.TIMEOUT)
        return client.connect_ex(path) == 0


def _assignments(text: str) -> dict[str, str]:
    with suppress(ValueError):
        return dict(word.partition("=")[::2] for word in shlex.split(text, comments=True))
    return {}


def system() -> SystemFacts:
    release = _assignments(read_text("/etc/os-release"))
    variant = f"-{release['VARIANT_ID']}" if release.get("VARIANT_ID") == "coreos" else ""
    return {
        "system": f"{release.get('ID', 'linux')}{variant} {release.get('VERSION_ID', '')}",
        "machine": os.uname().machine,
        **_kernel(),
        **_services(),
    }


def ports() -> list[int]:
    sockets = [line.split() for name in ("tcp", "tcp6") for line in read_text(f"/proc/net/{name}").splitlines()[1:]]
    return sorted({int(fields[1].rpartition(":")[2], 16) for fields in sockets if fields[3] == _LISTENING})


def _kernel() -> SystemFacts:
    forwarding = {"4": "ipv4/ip_forward", "6": "ipv6/conf/default/forwarding"}
    return {
        "ports": ports(),
        "swap_now": len(read_text("/proc/swaps").splitlines()) > 1,
        "swap_at_boot": units.swap_at_boot(),
        "cpus": len(os.sched_getaffinity(0)),
        "memory": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20,
        "forwarding": [
            family for family, path in forwarding.items() if read_text(f"/proc/sys/net/{path}").strip() == "1"
        ],
        "modules": [name for name in ("overlay", "br_netfilter") if os.path.exists(f"/sys/module/{name}")],
        "cgroup_v1": has_cgroup_v1(),
        "selinux": read_text("/sys/fs/selinux/enforce") == "1",
    }


def _services() -> SystemFacts:
    properties = "Id,LoadState,ActiveState,Environment"
    shown = programs.output(["systemctl", "show", "-p", properties, "kubelet", "firewalld"]) or ""
    kubelet = _assignments("".join(re.findall(r"^Environment=(.*)", shown, re.MULTILINE)[:1]))
    firewalld = any("Id=firewalld" in unit and "ActiveState=active" in unit for unit in shown.split("\n\n"))
    ufw = _assignments(read_text("/etc/ufw/ufw.conf")).get("ENABLED") == "yes"
    lowered = [{name.lower(): value for name, value in each.items()} for each in (os.environ, kubelet)]
    return {
        "kubelet_unit": "".join(re.findall(r"^LoadState=(.*)", shown, re.MULTILINE)[:1]),
        "firewall": "firewalld" if firewalld else "ufw" if ufw else "",
        # The proxy's own URL may hold a password.
        "no_proxy": [each.get("no_proxy", "") for each in lowered if each.get("https_proxy")],
    }
