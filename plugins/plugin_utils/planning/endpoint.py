"""Whether the cluster's endpoint will work: for a founding, as a virtual address, and after a removal."""

import ipaddress
import re

from ...module_utils.errors import Problem
from ...module_utils.protocol import HostFacts
from ..deliveries import ssh
from ..distributions import vip
from ..model import Cluster, NodeSpec
from ..model.plan import Action, HostPlan
from ..steps.run_script import RunScript
from .plan_input import PlanInput

_VIP, _ENDPOINT = "kubejoin_vip", "kubejoin_endpoint"
_WITH_KEEPALIVED = re.compile(r"(?:debian|ubuntu|rhel|rocky|almalinux|ol|centos|amzn|fedora) .*")


def of_joining(row: HostPlan, spec: NodeSpec, inputs: PlanInput) -> list[Problem]:
    """Of a control plane. Notes go to its row."""
    cluster = inputs.cluster
    row.notes += _static_pods_lacking(spec, inputs)
    if cluster.vip:
        return _without_keepalived(spec) + _off_the_network(spec, cluster) + _taken(row, spec, inputs)
    if inputs.selection.common.vip:
        cause = "this cluster was founded without it, and its control planes are left as they are"
        return [Problem(cause, "remove it", _VIP)]
    return []


def _without_keepalived(spec: NodeSpec) -> list[Problem]:
    settings, facts = spec.settings, spec.facts
    if settings.via == "ignition" or settings.os_family in ("flatcar", "fedora-coreos"):
        cause = f"needs keepalived, which {settings.os_family or 'a system that boots by Ignition'} cannot have"
        return [Problem(cause, "use another system for control planes, or kube-vip", _VIP)]
    if (
        not facts
        or "virtual_address" not in facts
        or facts["virtual_address"]["has_keepalived"]
        or settings.pre_commands
    ):
        return []
    if not settings.prepare or settings.airgap_dir:
        return [Problem("needs keepalived", "install it" + ", or set kubejoin_prepare" * (not settings.prepare), _VIP)]
    if not _WITH_KEEPALIVED.fullmatch(facts["system"]):
        return [
            Problem(f"needs keepalived, which cannot be installed on {facts['system']}", "install it yourself", _VIP)
        ]
    return []


def _off_the_network(spec: NodeSpec, cluster: Cluster) -> list[Problem]:
    devices = spec.settings.network or []
    if spec.facts and "virtual_address" in spec.facts:
        is_off = not (spec.facts["virtual_address"]["interface"] or spec.settings.has_own_setup)
    else:
        networks = [ipaddress.ip_interface(address).network for device in devices for address in device.addresses]
        is_known = networks and not any(device.fields.keys() & {"dhcp4", "dhcp6", "accept-ra"} for device in devices)
        is_off = bool(is_known) and not any(ipaddress.ip_address(cluster.vip) in each for each in networks)
    cause = f"{cluster.vip} is not on this control plane's network, or is its first or last address"
    return [Problem(cause, "choose a free address in a network that all control planes share", _ENDPOINT)] * is_off


def _taken(row: HostPlan, spec: NodeSpec, inputs: PlanInput) -> list[Problem]:
    if not spec.host.founds:
        return []
    address, fix = inputs.cluster.vip, "choose a free address in the control planes' network"
    for host in [*inputs.selection.hosts, *inputs.selection.control_planes]:
        facts = inputs.facts_of(host)
        is_held = host.name == spec.host.name and row.action is Action.RESUME
        seen = [entry["address"] for entry in facts["addresses"]] if facts and not is_held else []
        if address in (host.ssh_address, *(host.settings.node_ip or ()), *seen):
            return [Problem(f"{address} is the own address of {host.name}", fix, _ENDPOINT)]
    is_answered = spec.facts and "virtual_address" in spec.facts and spec.facts["virtual_address"]["is_answered"]
    return [Problem(f"another machine answers at {address}", fix, _ENDPOINT)] if is_answered else []


def _static_pods_lacking(spec: NodeSpec, inputs: PlanInput) -> list[str]:
    settings, facts = spec.settings, spec.facts
    commands = (*settings.boot_commands, *settings.pre_commands, *settings.post_commands)
    signs = [f"{file.path} {file.content[:100_000].decode(errors='replace')}" for file in settings.files]
    signs += [*(command.run for command in commands), *_file_names(facts, spec.is_wiped_first)]
    theirs = {pod["name"] for pods in inputs.inspection["static_pods"].values() for pod in pods}
    lacking = sorted(name for name in theirs if not any(name in sign for sign in signs))
    note = f"other control planes have the static pod {', '.join(lacking)}, and it has not: add that to kubejoin_files"
    return [note] if lacking else []


def _file_names(facts: HostFacts | None, is_wiped_first: bool) -> list[str]:
    return [name for names in facts["folders"].values() for name in names] if facts and not is_wiped_first else []


def of_leaving(rows: list[HostPlan], inputs: PlanInput) -> list[Problem]:
    """Some control plane that can hold the endpoint's address must stay."""
    by_pod = {name for name, pods in inputs.inspection["static_pods"].items() if any(p["holds_endpoint"] for p in pods)}
    able = [node for node in inputs.state.nodes.values() if vip.LABEL in node.labels or node.name in by_pod]
    leaving = {row.removal.node_name for row in rows if row.removal}
    going = [node.name for node in able if node.name in leaving and node.ready]
    if not going or any(node.ready and not node.leaving and node.name not in leaving for node in able):
        return []
    how = "join another control plane" if inputs.cluster.vip else "give another control plane that static pod"
    return [
        Problem(f"no control plane but {', '.join(going)} can hold the endpoint, {inputs.endpoint}", f"{how} first")
    ]


def handing_over(row: HostPlan, cluster: Cluster) -> RunScript:
    job = ssh.member_job(row.host, row.name, cluster, vip.handing_over(cluster), cluster.address)
    effect = "the virtual address is handed over, if it holds it"
    return RunScript(row.host.name, job, row.host.settings.join_timeout, effect)
