"""What stands in the way of any upgrade: the versions, the skew, and the cluster's health."""

from contextlib import suppress

from ...module_utils.errors import JoinError, Problem
from ..distributions.parts import HostUpgrade, UpgradePart
from ..inputs import formats
from ..inputs.formats import Version
from ..model import Node
from . import etcd, members
from .plan_input import PlanInput
from .rolling import Turn

_SETTING = "kubejoin_upgrade"
_KUBELET_MAY_LAG = 3


def _version(text: str) -> Version | None:
    with suppress(JoinError):
        return formats.version(text, "")
    return None


def _path_problems(what: str, text: str, target: Version) -> list[Problem]:
    current = _version(text)
    if current and target.numbers < current.numbers:
        return [
            Problem(f"{target} is older than {what}, {current}", "give a newer version: there is no way back", _SETTING)
        ]
    if current and (target.major, target.minor) > (current.major, current.minor + 1):
        fix = f"upgrade to v{current.major}.{current.minor + 1} first, or replace a worker that has been left behind"
        return [Problem(f"{target} would skip a minor release after {what}, {current}", fix, _SETTING)]
    return []


def of_host(own: HostUpgrade, turn: Turn) -> list[Problem]:
    problems = _path_problems("its kubelet", own.node.version, own.target)
    if own.member["upgrade"] and not own.member["upgrade"].startswith(f"{own.target} "):
        begun = own.member["upgrade"].split()[0]
        problems.append(Problem(f"its upgrade to {begun} is not finished", f"run with {_SETTING}={begun} first"))
    if not ((own.node.ready and own.member["kubelet_words"]) or turn.is_resumed):
        why = "its kubelet does not run" if own.node.ready else f"its Node is not Ready: {own.node.not_ready_because}"
        problems.append(Problem(why, "mend it, or leave it out with --limit"))
    return problems


def of_cluster(
    target: Version, turns: list[Turn], due: list[Turn], part: UpgradePart, inputs: PlanInput
) -> list[Problem]:
    versions, nodes = inputs.survey["versions"], inputs.state.nodes
    reached = {turn.node.name for turn in turns if turn.member.facts}
    resumed = [turn for turn in turns if turn.is_resumed]
    problems = [p for text in sorted(set(versions.values())) for p in _path_problems("the API server", text, target)]
    control_planes = members.control_planes(inputs)
    etcd_members = members.etcd_members(control_planes, inputs)
    problems += part.cluster_problems(
        inputs.cluster, target, list(nodes.values()), etcd_members or [], inputs.survey["present"]
    )
    if problems or not due:
        return problems
    for name, works in inputs.survey["api_servers"].items():
        if not (works and nodes[name].ready) and all(turn.node.name != name for turn in resumed):
            problems.append(Problem(f"the control plane {name} is not healthy", "mend, replace or remove it first"))
    half_done = [turn.member.among(etcd_members or []) for turn in resumed]
    problems += [
        Problem(f"{etcd.title(each)} is not a healthy voter", "mend, replace or remove it first")
        for each in etcd_members or ()
        if (each["learner"] or not each["healthy"]) and each not in half_done
    ]
    left_out = [name for name, text in versions.items() if text != str(target) and name not in reached]
    if left_out and any(not turn.member.is_control_plane for turn in due):
        cause = f"workers must wait for every control plane, and this run does not reach {', '.join(left_out)}"
        fix = (
            "list them in the inventory and in --limit. For one that has joined at first boot, add -e kubejoin_via=ssh"
        )
        problems.append(Problem(cause, fix))
    if lagging := [
        node.name for node in nodes.values() if node.name not in reached and _lag(node, target) > _KUBELET_MAY_LAG
    ]:
        cause = f"these Nodes are left out, and would be too far behind {target}: {', '.join(lagging[:10])}"
        problems.append(Problem(cause, "upgrade or replace them first"))
    return problems


def _lag(node: Node, target: Version) -> int:
    version = _version(node.version)
    return target.minor - version.minor if version else 0


def notes(target: Version, turns: list[Turn], inputs: PlanInput) -> list[str]:
    """Those about one host go to its row."""
    found = []
    for turn in turns:
        if not turn.member.host.delivery.reaches_host and turn.node.version != str(target):
            how = "boot new machines from new user-data, and remove the old ones"
            if not turn.member.host.settings.pool:
                how = "re-image it with -e kubejoin_replace, or add -e kubejoin_via=ssh"
            note = f"it stays at {turn.node.version}, as a first-boot host. Afterwards, {how}"
            turn.row.notes += [note] * (note not in turn.row.notes)
    in_run = {turn.node.name for turn in turns}
    if others := [n.name for n in inputs.state.nodes.values() if n.name not in in_run and n.version != str(target)]:
        found.append(f"{len(others)} Nodes are not part of this run, and stay as they are: {', '.join(others[:10])}.")
    waiting = sorted({each.host for each in inputs.state.tokens if each.first_boot})
    if waiting and str(inputs.cluster.version) != str(target):
        found.append(f"The user-data of {', '.join(waiting)} is for the old version: run join_cluster afterwards.")
    stated = inputs.selection.common.kubernetes_version
    return found + [f"Set kubejoin_kubernetes_version to {target} afterwards."] * bool(
        stated and str(stated) != str(target)
    )
