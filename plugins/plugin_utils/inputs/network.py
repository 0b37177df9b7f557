"""Readers for addresses, networks and endpoints."""

import ipaddress
import re
from typing import Any, NamedTuple

from ...module_utils.errors import refuse
from .readers import comma_list_of, shown, trimmed

API_PORT = 6443
_DNS_NAME = re.compile(r"(?=.{1,253}$)(?!(?:.*\.)?[0-9]+\.?$)[a-z0-9_][-a-z0-9_]*(?:\.[a-z0-9_][-a-z0-9_]*)*\.?")
_HOST_AND_PORT = re.compile(r"(?:\[([^\]]*:[^\]]*)\]|([^:\[\]]*))(?::([0-9]{1,5}))?")


class Endpoint(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{host}:{self.port}" if self.port else host

    def or_port(self, port: int) -> Endpoint:
        return Endpoint(self.host, self.port or port)


def as_ip(value: str) -> str | None:
    """The usual spelling of an IP address, or None if it is none."""
    try:
        return None if "%" in value else str(ipaddress.ip_address(value))
    except ValueError:
        return None


def ip(value: Any, path: str) -> str:
    address = as_ip(trimmed(value, path))
    if address is None:
        raise refuse(f"{shown(value)} is not an IP address", "write one address, with no port or prefix length", path)
    return address


def family(address: str) -> int:
    """Of an address or a network."""
    return 6 if ":" in address else 4


def is_reachable_ip(address: str) -> bool:
    parsed = ipaddress.ip_address(address)
    return not (parsed.is_unspecified or parsed.is_loopback or parsed.is_link_local or parsed.is_multicast)


def node_ip(value: Any, path: str) -> str:
    address = ip(value, path)
    if not is_reachable_ip(address):
        raise refuse(f"other nodes cannot reach {address}", "write the node's own routable address", path)
    return address


def one_per_family(values: list[str], path: str) -> tuple[str, ...]:
    if len({":" in value for value in values}) != len(values):
        raise refuse("two of the same address family", "give one, or one IPv4 and one IPv6 for dual stack", path)
    return tuple(values)


def node_ips(value: Any, path: str) -> tuple[str, ...]:
    return one_per_family(comma_list_of(node_ip)(value, path), path)


def _cidr(value: Any, path: str) -> str:
    try:
        return str(ipaddress.ip_network(trimmed(value, path).replace("%", "?"), strict=False))
    except ValueError:
        raise refuse(f"{shown(value)} is not a network", "write it as 10.0.0.0/24", path) from None


def cidrs(value: Any, path: str) -> tuple[str, ...]:
    return one_per_family(comma_list_of(_cidr)(value, path), path)


def in_network(address: str, cidr: str) -> bool:
    return ipaddress.ip_address(address) in ipaddress.ip_network(cidr)


def _split(value: str) -> Endpoint | None:
    match = _HOST_AND_PORT.fullmatch(value)
    if not match or (match[3] and not 0 < int(match[3]) < 65536):
        return None
    name = (match[2] or "").lower()
    host = as_ip(match[1] or name) or (name if _DNS_NAME.fullmatch(name) else None)
    return Endpoint(host, int(match[3] or 0)) if host else None


def endpoint(value: Any, path: str) -> Endpoint:
    """A host, a host and port, or an https URL. The port is 0 where none is written."""
    given = trimmed(value, path)
    bare = given.removeprefix("https://").removesuffix("/")
    address = as_ip(bare)
    found = Endpoint(address, 0) if address else _split(bare)
    if not found:
        raise refuse(f"{shown(given)} is not an address", "write host or host:port, with IPv6 as [fd00::1]:6443", path)
    return found.or_port(443) if given.startswith("https://") else found


def host_and_port(value: Any, path: str) -> str:
    found = _split(trimmed(value, path))
    if not found or not found.port:
        raise refuse(f"{shown(value)} is not a host and port", "write host:port with no scheme, IPv6 in brackets", path)
    return str(found)
