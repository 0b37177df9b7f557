"""What is wrong with a host, or between hosts, whatever the distribution."""

import ipaddress
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from ...module_utils.errors import Problem
from ...module_utils.protocol import HostFacts
from ..inputs import network
from ..model import Cluster, NodeSpec
from ..model.plan import HostPlan
from .plan_input import PlanInput

# New certificates are backdated by five minutes. Well before that, tokens and leases start to misbehave.
_CLOCK_TOLERANCE = 120
_CHOOSE = "choose the right one with kubejoin_node_interface, kubejoin_node_cidr or kubejoin_node_ip"
_NO_UUID = ("", "00000000-0000-0000-0000-000000000000", "03000200-0400-0500-0006-000700080009")


def of_host(spec: NodeSpec, cluster: Cluster, facts: HostFacts, fixes_proxy: bool) -> tuple[list[Problem], list[str]]:
    """Blockers and notes."""
    problems = []
    ahead = max((reach["clock_ahead"] for reach in facts["reach"]), key=abs, default=0)
    if abs(ahead) > _CLOCK_TOLERANCE:
        cause = f"its clock is {abs(ahead)} s {'ahead of' if ahead > 0 else 'behind'} the cluster's"
        problems.append(Problem(cause, "synchronise it with NTP"))
    # An unfinished control plane is already among those that an address or a DNS name leads to.
    fronts = {target for reach in facts["reach"] for target in reach["targets"]} - set(facts["claim"].split()[3:4])
    # A founder may be its own endpoint.
    fronts = set() if spec.host.founds else fronts
    problems += [
        Problem(f"{ip} is the cluster's virtual address, not the host's own", _CHOOSE)
        for ip in spec.ips
        if ip in fronts
    ]
    if spec.ips and cluster.families and network.family(spec.ips[0]) != cluster.families[0]:
        problems.append(
            Problem(
                f"its address is {spec.ips[0]}, but the cluster's first family is IPv{cluster.families[0]}", _CHOOSE
            )
        )
    dialled = dict.fromkeys(each.host for each in (*spec.addresses, cluster.address))
    dialled |= dict.fromkeys(spec.ips[:1] if spec.host.is_control_plane else ())
    caught = [host for host in dialled if any(not is_exempt(host, exceptions) for exceptions in facts["no_proxy"])]
    if caught and not fixes_proxy:
        fix = "add that to no_proxy, in /etc/environment and for the kubelet, or set kubejoin_prepare"
        problems.append(Problem(f"its proxy would catch the traffic to {', '.join(caught)}", fix))

    notes = (
        [f"{facts['firewall']} is on, and is left so: the cluster's ports must be open"] if facts["firewall"] else []
    )
    notes += ["SELinux is enforcing, and is left so: the runtime and network plugin must support it"] * facts["selinux"]
    if spec.ips and len(spec.ips) < len(cluster.families):
        notes.append("the cluster is dual stack, but this node has an address of one family")
    return problems, notes


def is_exempt(host: str, no_proxy: str) -> bool:
    """As Go reads no_proxy."""
    address = network.as_ip(host)
    if host == "localhost" or (address and ipaddress.ip_address(address).is_loopback):
        return True
    for entry in (part.strip().lower() for part in no_proxy.split(",")):
        with suppress(ValueError):
            if address and network.in_network(address, str(ipaddress.ip_network(entry, strict=False))):
                return True
        domain = entry.removeprefix("*")
        if entry == "*" or host == entry or (domain and not address and host.endswith(f".{domain.lstrip('.')}")):
            return True
    return False


def between_hosts(rows: list[HostPlan], inputs: PlanInput) -> None:
    """Two nodes with one address or one ID: clones, or a NAT interface that every machine has."""
    leaving = {row.removal.node_name for row in rows if row.removal}
    holders = defaultdict(list)

    def note(name: str, ips: Iterable[str], uuid: str, machine_id: str) -> None:
        for value in (*ips, uuid, f"machine {machine_id}"):
            holders[value].append(name)

    def other_with(value: str, name: str) -> str | None:
        return next((each for each in holders[value] if each != name), None)

    for node in inputs.state.nodes.values():
        if node.ready and node.name not in leaving:
            note(node.name, node.ips, node.system_uuid, node.machine_id)
    joining = [(row, row.spec, row.name or row.host.name) for row in rows if row.spec]
    for _, spec, name in joining:
        note(name, spec.ips, *_ids(spec))
    for row, spec, name in joining:
        for ip in spec.ips:
            if other := other_with(ip, name):
                why, fix = (
                    ("", "correct kubejoin_network") if spec.settings.network else (", as on a NAT interface", _CHOOSE)
                )
                row.block(Problem(f"its address {ip} is also that of {other}{why}", fix))
        uuid, machine_id = _ids(spec)
        if uuid not in _NO_UUID and (other := other_with(uuid, name)):
            fix = "give the clone a UUID of its own in the hypervisor"
            row.block(Problem(f"its product UUID is also that of {other}", fix), about_identity=True)
        # The user's own commands may be what renews it.
        if machine_id and not spec.settings.pre_commands and (other := other_with(f"machine {machine_id}", name)):
            cause = f"its /etc/machine-id is also that of {other}, so they may get the same MAC and DHCP addresses"
            row.block(Problem(cause, "empty that file, delete /var/lib/dbus/machine-id, and reboot the host"))


def _ids(spec: NodeSpec) -> tuple[str, str]:
    return (spec.facts["product_uuid"], spec.facts["machine_id"]) if spec.facts else ("", "")
