"""The five registration methods: which address a joining node dials."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ..module_utils.errors import refuse
from .inputs import network, readers
from .inputs.network import Endpoint

BY_ENDPOINT = "control-plane-endpoint"
BY_ADDRESS = "address"
_ADDRESS_TYPES = {
    "internal-first": ("InternalIP", "ExternalIP"),
    "internal-only-ips": ("InternalIP",),
    "external-only-ips": ("ExternalIP",),
}
METHODS = (BY_ENDPOINT, *_ADDRESS_TYPES, BY_ADDRESS)


@dataclass(frozen=True)
class Machine:
    name: str
    addresses: tuple[tuple[str, str], ...]  # type and address
    ready: bool | None = None  # None: not known

    def of_type(self, kind: str) -> list[str]:
        return [ip for entry_kind, address in self.addresses if entry_kind == kind and (ip := network.as_ip(address))]


@dataclass(frozen=True)
class Candidate:
    endpoint: Endpoint  # its port is 0 where the method does not give one
    why: str


def first_internal_ip(machines: Iterable[Machine]) -> str:
    """Of the first machine by name, those known not to be Ready last."""
    ordered = sorted(machines, key=lambda machine: (machine.ready is False, machine.name))
    return next((ip for machine in ordered for ip in machine.of_type("InternalIP")), "")


def method(value: Any, path: str) -> str:
    return readers.one_of(*METHODS)(value, path) if value not in (None, "") else BY_ENDPOINT


def candidates(
    machines: Iterable[Machine], how: str, address: Endpoint | None, endpoint: Endpoint | None, prefix: str = ""
) -> list[Candidate]:
    """In order of preference. `prefix` is what the settings' names start with, for messages."""
    if how == BY_ENDPOINT:
        if endpoint is None:
            raise refuse(f"the method {how} needs the cluster's endpoint", "set it", f"{prefix}endpoint")
        return [Candidate(endpoint, "the cluster's endpoint")]
    if how == BY_ADDRESS:
        if address is None:
            setting = f"{prefix}registration_address" if prefix else "address"
            raise refuse("the method address needs an address", "set it, or choose another method", setting)
        return [Candidate(address, "the registration address")]
    found: dict[str, Candidate] = {}
    for machine in sorted(machines, key=lambda machine: machine.name):
        usable = [(kind, ip) for kind in _ADDRESS_TYPES[how] for ip in machine.of_type(kind)]
        if usable and machine.ready is not False:
            kind, ip = usable[0]
            found.setdefault(ip, Candidate(Endpoint(ip, 0), f"{how}: {kind} of {machine.name}"))
    return list(found.values())


def read_machines(value: Any, path: str) -> list[Machine]:
    """Cluster API Machines, Nodes, a List of either, or plain {name, addresses}."""
    if isinstance(value, dict):
        value = (value["items"] or []) if "items" in value else [value]
    return readers.list_of(_machine)(value, path)


def _address(value: Any, path: str) -> tuple[str, str]:
    kind = readers.one_of("Hostname", "InternalIP", "ExternalIP", "InternalDNS", "ExternalDNS")
    found = readers.record({"type": kind, "address": readers.text}, required=["type"])(value, path)
    return found["type"], found.get("address", "")


def _machine(value: Any, path: str) -> Machine:
    def part(parent: dict[str, Any], key: str) -> dict[str, Any]:
        return readers.mapping(parent.get(key) or {}, f"{path}.{key}")

    def entries(parent: dict[str, Any], key: str) -> list[dict[str, Any]]:
        return readers.list_of(readers.mapping)(parent.get(key) or [], f"{path}.{key}")

    given = readers.mapping(value, path)
    if not given.keys() & {"metadata", "addresses"}:
        raise refuse("is no Machine or Node, and has no addresses", "give those, or the `resources` of a result", path)
    metadata, status = (part(given, "metadata"), part(given, "status")) if "metadata" in given else (given, given)
    states = [str(entry.get("status")) for entry in entries(status, "conditions") if entry.get("type") == "Ready"]
    ready = states[0] == "True" if states else given.get("ready")
    return Machine(
        readers.text(metadata.get("name"), f"{path}.name"),
        tuple(readers.list_of(_address)(status.get("addresses") or [], f"{path}.addresses")),
        False if metadata.get("deletionTimestamp") else None if ready is None else readers.boolean(ready, path),
    )


def read_endpoint(value: Any, path: str) -> Endpoint | None:
    """Text, or Cluster API's {host, port}. None where it is empty."""
    if isinstance(value, dict):
        value = readers.record({"host": readers.text, "port": readers.integer(0, 65535)})(value, path).get("host")
    return network.endpoint(value, path) if value is not None and readers.trimmed(value, path) else None
