"""Reading `kubejoin_network`: the part of cloud-init's version 2 format that works without netplan too."""

import ipaddress
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...module_utils.errors import Problem, raise_all, refuse, within
from ...module_utils.protocol import Json
from . import documents, network, readers
from .readers import Reader, boolean, integer, list_of, mapping_of, matching, one_of, record, shown

SETTING = "kubejoin_network"
KINDS = ("ethernets", "bonds", "bridges", "vlans")
_EVERYWHERE = {4: "0.0.0.0/0", 6: "::/0"}


@dataclass(frozen=True)
class Device:
    kind: str  # one of KINDS
    name: str
    fields: Json  # by their names in the format; a gateway is among the routes

    @property
    def addresses(self) -> list[str]:
        return list(self.fields.get("addresses", ()))

    @property
    def path(self) -> str:
        return f"{SETTING}.{self.kind}.{self.name}"


def _address(value: Any, path: str) -> str:
    address, slash, _ = readers.trimmed(value, path).partition("/")
    try:
        parsed = ipaddress.ip_interface(value.strip())
    except ValueError:
        parsed = None
    if not (parsed and slash and network.as_ip(address)):
        raise refuse(f"{shown(value)} is not an address with its prefix length", "write it as 10.0.0.5/24", path)
    return str(parsed)


def _destination(value: Any, path: str) -> str:
    return "default" if value == "default" else network.cidrs([value], path)[0]


_route_fields = record(
    {"to": _destination, "via": network.ip, "metric": integer(0, 2**32 - 1), "on-link": boolean},
    required=["to", "via"],
)


def _route(value: Any, path: str) -> Json:
    route = _route_fields(value, path)
    family = network.family(route["via"])
    # Before 25.3, cloud-init does not know the word.
    route["to"] = _EVERYWHERE[family] if route["to"] == "default" else route["to"]
    if network.family(route["to"]) != family:
        raise refuse("`to` and `via` are of different address families", "correct one", path)
    return route


_name = matching(r"[A-Za-z0-9_][-A-Za-z0-9_.]{0,14}", "an interface's name, of at most 15 characters")
_pattern = matching(r"[-A-Za-z0-9_.*?]{1,64}", "a name, or a pattern such as en*")
_mac = matching(r"[0-9a-f]{2}(?::[0-9a-f]{2}){5}", "a MAC address", base=lambda v, p: readers.text(v, p).lower())
_milliseconds = integer(0, 2**31)
_OVERRIDES = record({"route-metric": integer(0, 2**32 - 1), "use-dns": boolean, "use-routes": boolean})
_COMMON: dict[str, Reader[Any]] = {
    **dict.fromkeys(("dhcp4", "dhcp6", "accept-ra", "optional"), boolean),
    **dict.fromkeys(("dhcp4-overrides", "dhcp6-overrides"), _OVERRIDES),
    **dict.fromkeys(("gateway4", "gateway6"), network.ip),
    "addresses": list_of(_address),
    "routes": list_of(_route),
    "nameservers": record(
        {"addresses": list_of(network.ip), "search": list_of(matching(r"[-A-Za-z0-9_.]+", "a domain"))}
    ),
    "dhcp-identifier": one_of("mac", "duid"),
    "link-local": list_of(one_of("ipv4", "ipv6")),
    "mtu": integer(68, 65536),
}
_BOND_MODES = ("balance-rr", "active-backup", "balance-xor", "broadcast", "802.3ad", "balance-tlb", "balance-alb")
_BOND = {
    "mode": one_of(*_BOND_MODES),
    "lacp-rate": one_of("slow", "fast"),
    "transmit-hash-policy": one_of("layer2", "layer3+4", "layer2+3", "encap2+3", "encap3+4"),
    "min-links": integer(0, 255),
    "primary": _name,
    **dict.fromkeys(("mii-monitor-interval", "up-delay", "down-delay"), _milliseconds),
}
_OWN: dict[str, dict[str, Reader[Any]]] = {
    "ethernets": {"match": record({"name": _pattern, "macaddress": _mac, "driver": _pattern}), "set-name": _name},
    "bonds": {"interfaces": list_of(_name), "parameters": record(_BOND)},
    "bridges": {"interfaces": list_of(_name), "parameters": record({"stp": boolean, "forward-delay": integer(0, 30)})},
    "vlans": {"id": integer(1, 4094), "link": _name},
}
_REQUIRED = {"bonds": ["interfaces"], "vlans": ["id", "link"]}


def _device_fields(kind: str) -> Reader[Json]:
    read_fields = record({**_OWN[kind], **_COMMON}, _REQUIRED.get(kind, ()))

    def read_device(value: Any, path: str) -> Json:
        fields = read_fields({} if value is None else value, path)
        gateways = [fields.pop(key) for key in ("gateway4", "gateway6") if key in fields]
        routes = [*(_route({"to": "default", "via": each}, path) for each in gateways), *fields.get("routes", ())]
        return {key: each for key, each in {**fields, "routes": routes}.items() if each != [] or key == "link-local"}

    return read_device


_document = record(
    {
        "version": readers.anything,
        "renderer": one_of("networkd", "NetworkManager"),
        **{kind: mapping_of(_name, _device_fields(kind)) for kind in KINDS},
    }
)


def read(value: Any, path: str) -> list[Device]:
    with within(path):
        given = readers.mapping(documents.load_one(value) if isinstance(value, str) else value, "")
        given = readers.mapping(given["network"], "network") if given.keys() == {"network"} else given
    if given.get("version", 2) not in (2, "2"):
        raise refuse("only version 2 is read", "rewrite it with `ethernets`", f"{path}.version")
    document = _document(given, path)
    devices = [Device(kind, name, fields) for kind in KINDS for name, fields in document.get(kind, {}).items()]
    raise_all(_problems(devices, path))
    return devices


def _problems(devices: list[Device], path: str) -> list[Problem]:
    if not any(device.addresses or device.fields.keys() & {"dhcp4", "dhcp6", "accept-ra"} for device in devices):
        return [Problem("gives the machine no address", "add `addresses`, or `dhcp4: true`", path)]
    names = Counter(device.name for device in devices)
    members = Counter(name for device in devices for name in device.fields.get("interfaces", ()))
    found = []
    for device in devices:
        fields = device.fields
        used = [*fields.get("interfaces", ()), *filter(None, [fields.get("link")])]
        causes = {
            "has the name of another device": names[device.name] > 1,
            "is in two bonds or bridges": members[device.name] > 1,
            "has addresses, which belong on its bond or bridge": members[device.name] and _is_configured(device),
            "has `set-name` without a `match`": "set-name" in fields and "match" not in fields,
            "has a `primary` that is not among its interfaces": fields.get("parameters", {}).get("primary", used[:1])
            not in (used[:1], *used),
            **{f"names {name}, which is not declared here": name not in names or name == device.name for name in used},
            **{
                f"has no address in the network of the gateway {route['via']}, and no `on-link: true`": True
                for route in fields.get("routes", ())
                if not _is_reachable(route, device)
            },
        }
        found += [Problem(cause, "correct it", device.path) for cause, applies in causes.items() if applies]
    return found


def _is_configured(device: Device) -> bool:
    return bool(device.addresses or device.fields.get("dhcp4") or device.fields.get("dhcp6"))


def _is_reachable(route: Json, device: Device) -> bool:
    gateway = ipaddress.ip_address(route["via"])
    is_learnt = device.fields.get(f"dhcp{gateway.version}") or (gateway.version == 6 and device.fields.get("accept-ra"))
    is_local = any(gateway in ipaddress.ip_interface(each).network for each in device.addresses)
    return bool(route.get("on-link") or gateway.is_link_local or is_learnt or is_local)


def node_ip(values: Mapping[str, Any]) -> tuple[str, ...] | None:
    """The node's address, where a host's checked variables leave it to its network. Also checks one that they give."""
    devices: list[Device] = values["network"]
    static = [address.partition("/")[0] for device in devices for address in device.addresses]
    for given in values.get("node_ip", ()):
        may_be_learnt = ("dhcp4",) if network.family(given) == 4 else ("dhcp6", "accept-ra")
        if given not in static and not any(each.fields.get(key) for each in devices for key in may_be_learnt):
            cause = f"is {given}, but {SETTING} gives the machine {', '.join(static) or 'no such address'}"
            raise refuse(cause, "make the two agree, or leave this one (or `ip`) out", "kubejoin_node_ip")
    is_chosen = values.keys() & {"node_ip", "node_cidr", "node_interface"} or "node-ip" in values.get(
        "kubelet_args", ()
    )
    return (static[0],) if len(static) == 1 and not is_chosen else None
