"""What a host sees of the address that is to float among the control planes."""

from __future__ import annotations

import ipaddress
import json
import socket
import time
from contextlib import suppress

from . import direct, programs
from .protocol import VirtualAddress, VirtualAddressQuery

_NEIGHBOUR_SECONDS = 1.5


def look(query: VirtualAddressQuery) -> VirtualAddress:
    address = query["address"]
    family = "-6" if ":" in address else "-4"
    routes = json.loads(programs.output(["ip", "-json", family, "route", "show", "match", address]) or "[]")
    on_link = (route for route in routes if "gateway" not in route and route["dst"] != "default")
    local = [route.get("dev", "") for route in on_link if _is_for_hosts(address, route["dst"])]
    is_elsewhere = local and query["must_be_free"] and direct.route_source(address) != address
    return VirtualAddress(
        interface="".join(local[:1]),
        is_answered=bool(is_elsewhere) and _has_a_neighbour(address),
        has_keepalived=bool(programs.find("keepalived")),
    )


def _is_for_hosts(address: str, destination: str) -> bool:
    network = ipaddress.ip_network(destination, strict=False)
    return network.num_addresses <= 2 or ipaddress.ip_address(address) not in (network[0], network[-1])


def _has_a_neighbour(address: str) -> bool:
    """Any machine answers its neighbours, whatever its firewall lets in."""
    programs.output(["ip", "neighbour", "flush", "to", address])
    with suppress(OSError), socket.socket(direct.family_of(address), socket.SOCK_DGRAM) as sender:
        sender.sendto(b"", (address, 9))
    deadline = time.monotonic() + _NEIGHBOUR_SECONDS
    while "lladdr" not in (programs.output(["ip", "neighbour", "show", "to", address]) or ""):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    return True
