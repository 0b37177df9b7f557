"""`kubejoin_network` in the terms of each program that sets a network up."""

import uuid
from collections.abc import Iterable, Mapping

from ...module_utils.errors import Problem, raise_all
from ...module_utils.protocol import Json
from ..inputs import network
from ..inputs.network_config import KINDS, Device
from ..inputs.provisioning import File

_Section = tuple[str, Iterable[tuple[str, object]]]

_NOT_FOR_IGNITION = {
    "set-name": "remove it: the `match` is enough",
    **dict.fromkeys(
        ("dhcp4-overrides", "dhcp6-overrides", "dhcp-identifier", "link-local"),
        "write that device's file in kubejoin_files",
    ),
}
# For each parameter of a bond: networkd's name, and the kernel's.
_BOND = {
    "mode": ("Mode", "mode"),
    "lacp-rate": ("LACPTransmitRate", "lacp_rate"),
    "transmit-hash-policy": ("TransmitHashPolicy", "xmit_hash_policy"),
    "min-links": ("MinLinks", "min_links"),
    "mii-monitor-interval": ("MIIMonitorSec", "miimon"),
    "up-delay": ("UpDelaySec", "updelay"),
    "down-delay": ("DownDelaySec", "downdelay"),
}


def for_cloud_init(devices: list[Device]) -> Json:
    sections = {
        kind: {each.name: _with_times_as_text(each.fields) for each in devices if each.kind == kind} for kind in KINDS
    }
    return {"version": 2, **{kind: section for kind, section in sections.items() if section}}


def _with_times_as_text(fields: Json) -> Json:
    """As cloud-init's schema has them."""
    parameters = {
        k: str(v) if k.endswith(("-delay", "-interval")) else v for k, v in fields.get("parameters", {}).items()
    }
    return {**fields, "parameters": parameters} if parameters else fields


def needing_netplan(devices: list[Device]) -> list[str]:
    """The settings that cloud-init drops where there is none."""
    routed = [each for each in devices if any(route.get("on-link") for route in each.fields.get("routes", ()))]
    keys = (f"{each.path}.{key}" for each in devices for key in ("dhcp-identifier", "link-local") if key in each.fields)
    return [*(f"{each.path}.routes: on-link" for each in routed), *keys]


def for_ignition(devices: list[Device], os_family: str | None) -> list[File]:
    """Flatcar has networkd, and Fedora CoreOS has NetworkManager. Neither reads the other's files."""
    by_name = {device.name: device for device in devices}
    raise_all(problem for device in devices for problem in _refusals(device, by_name))
    bonds = {name: bond for bond in devices for name in bond.fields.get("interfaces", ())}
    files = []
    for device in devices:
        if os_family not in ("fedora-coreos", "rhel"):
            files += _networkd(device, bonds.get(device.name), devices)
        if os_family not in ("flatcar", "debian"):
            files.append(_network_manager(device, bonds.get(device.name)))
    return files


def _refusals(device: Device, by_name: Mapping[str, Device]) -> list[Problem]:
    cause = "cannot be expressed with Ignition"
    found = [Problem(cause, fix, f"{device.path}.{k}") for k, fix in _NOT_FOR_IGNITION.items() if k in device.fields]
    if device.kind == "bridges":
        found.append(Problem(cause, "write the bridge's files in kubejoin_files", device.path))
    primary = by_name.get(device.fields.get("parameters", {}).get("primary"))
    if primary and "match" in primary.fields:
        found.append(
            Problem(cause, "give that interface by its name, with no `match`", f"{device.path}.parameters.primary")
        )
    return found


def _ini(path: str, mode: int, sections: Iterable[_Section]) -> File:
    """A value of None is left out, and so is a section that has no other."""
    texts = []
    for title, pairs in sections:
        lines = [f"{key}={str(v).lower() if isinstance(v, bool) else v}\n" for key, v in pairs if v not in (None, "")]
        texts += [f"[{title}]\n{''.join(lines)}"] if lines else []
    return File(path, "\n".join(texts).encode(), mode)


def _networkd(device: Device, bond: Device | None, devices: list[Device]) -> list[File]:
    fields, stem = device.fields, f"/etc/systemd/network/05-kubejoin-{device.name}"
    match, servers = fields.get("match") or {"name": device.name}, fields.get("nameservers", {})
    dhcp = [family for family in (4, 6) if fields.get(f"dhcp{family}")]
    vlans = [each.name for each in devices if each.fields.get("link") == device.name]
    is_only_a_carrier = not (device.addresses or dhcp or fields.get("accept-ra"))
    routes = (
        (
            "Route",
            zip(
                ("Destination", "Gateway", "Metric", "GatewayOnLink"),
                map(each.get, ("to", "via", "metric", "on-link")),
                strict=True,
            ),
        )
        for each in fields.get("routes", ())
    )
    # A bond or a VLAN takes on its first interface's address, so only the permanent one tells them apart.
    matching = {
        "Name": match.get("name"),
        "PermanentMACAddress": match.get("macaddress"),
        "Driver": match.get("driver"),
    }
    # Otherwise the boot would wait for an address that is never to come.
    is_awaited = False if fields.get("optional") or is_only_a_carrier else None
    sections: list[_Section] = [
        ("Match", matching.items()),
        ("Link", [("MTUBytes", fields.get("mtu")), ("RequiredForOnline", is_awaited)]),
        (
            "Network",
            [
                ("Bond", bond and bond.name),
                ("PrimarySlave", (bond and bond.fields.get("parameters", {}).get("primary") == device.name) or None),
                ("DHCP", "yes" if len(dhcp) == 2 else "".join(f"ipv{family}" for family in dhcp)),
                ("IPv6AcceptRA", fields.get("accept-ra")),
                *(("Address", address) for address in device.addresses),
                *(("DNS", address) for address in servers.get("addresses", ())),
                ("Domains", " ".join(servers.get("search", ()))),
                *(("VLAN", name) for name in vlans),
            ],
        ),
        *routes,
    ]
    parameters = [
        (_BOND[key][0], f"{value}ms" if _BOND[key][0].endswith("Sec") else value)
        for key, value in fields.get("parameters", {}).items()
        if key in _BOND
    ]
    virtual: list[_Section] = [
        ("NetDev", [("Name", device.name), ("Kind", device.kind.removesuffix("s"))]),
        ("Bond", parameters),
        ("VLAN", [("Id", fields.get("id"))]),
    ]
    made = [] if device.kind == "ethernets" else [_ini(f"{stem}.netdev", 0o644, virtual)]
    return [*made, _ini(f"{stem}.network", 0o644, sections)]


def _uuid(name: str) -> str:
    """By which connections name each other, since an interface that is matched has no known name."""
    return str(uuid.uuid5(uuid.NAMESPACE_DNS, f"{name}.kubejoin.nodes"))


def _network_manager(device: Device, bond: Device | None) -> File:
    fields, match = device.fields, device.fields.get("match", {})
    connection = {
        "id": device.name,
        "uuid": _uuid(device.name),
        "type": device.kind.removesuffix("s"),
        "interface-name": None if match else device.name,
        "master": bond and _uuid(bond.name),
        "slave-type": bond and "bond",
    }
    parameters = fields.get("parameters", {})
    options = {"mode": "balance-rr"} | {_BOND[key][1] if key in _BOND else key: v for key, v in parameters.items()}
    sections: list[_Section] = [
        ("connection", connection.items()),
        ("match", [("interface-name", match.get("name")), ("driver", match.get("driver"))]),
        ("ethernet", [("mac-address", match.get("macaddress")), ("mtu", fields.get("mtu"))]),
        ("bond", options.items() if device.kind == "bonds" else ()),
        ("vlan", [("id", fields["id"]), ("parent", _uuid(fields["link"]))] if device.kind == "vlans" else ()),
        *(() if bond else ((f"ipv{family}", _addressing(device, family)) for family in (4, 6))),
    ]
    return _ini(f"/etc/NetworkManager/system-connections/kubejoin-{device.name}.nmconnection", 0o600, sections)


def _addressing(device: Device, family: int) -> list[tuple[str, object]]:
    fields, servers = device.fields, device.fields.get("nameservers", {})
    addresses = [each for each in device.addresses if network.family(each) == family]
    is_asked_for = fields.get(f"dhcp{family}") or (family == 6 and fields.get("accept-ra"))
    if not (addresses or is_asked_for):
        # As under networkd, IPv6 listens to routers unless it is told not to.
        return [("method", "ignore" if family == 6 and "accept-ra" not in fields else "disabled")]
    pairs: list[tuple[str, object]] = [("method", "auto" if is_asked_for else "manual")]
    pairs += [(f"address{number}", address) for number, address in enumerate(addresses, 1)]
    routes = (route for route in fields.get("routes", ()) if network.family(route["via"]) == family)
    for number, route in enumerate(routes, 1):
        pairs.append((f"route{number}", ",".join(str(route[key]) for key in ("to", "via", "metric") if key in route)))
        pairs.append((f"route{number}_options", "onlink=true" if route.get("on-link") else None))
    return [
        *pairs,
        ("dns", "".join(f"{each};" for each in servers.get("addresses", ()) if network.family(each) == family)),
        ("dns-search", "".join(f"{each};" for each in servers.get("search", ()))),
        ("may-fail", bool(fields.get("optional"))),
    ]
