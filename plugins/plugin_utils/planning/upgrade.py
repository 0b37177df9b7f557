"""An upgrade's part of an update: what each host still needs, by its own state, and in which order."""

from dataclasses import dataclass, field

from ...module_utils.errors import Problem, collecting, raise_all
from ...module_utils.layout import SNAPSHOTS
from ...module_utils.member_protocol import Staging, UpgradeRequest
from ..deliveries import ssh
from ..distributions.parts import DirectEtcd, HostUpgrade, UpgradePart
from ..inputs import formats
from ..inputs.formats import Version
from ..model import Bootstrap, Node
from ..model.member import Member
from ..model.plan import HostPlan, Lane, Stage
from ..model.result import Outcome
from ..model.step import Step
from ..steps.require_api_servers import RequireApiServers
from ..steps.run_script import RunScript
from ..steps.snapshot import Snapshot
from ..steps.stage_upgrade import StageUpgrade
from . import etcd, members, reboot, upgrade_checks
from .plan_input import PlanInput
from .rolling import Turn

APPLY, NODE, CONFIGURED = "apply", "node", "configured"


@dataclass
class Upgrading:
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    stages: list[Stage] = field(default_factory=list)  # before the roll
    before_workers: list[Step] = field(default_factory=list)


def paths(inputs: PlanInput) -> list[str]:
    part = inputs.distribution.upgrade
    return list(part.paths) if part and inputs.selection.common.upgrade else []


def _step_reached(member: Member, target: Version) -> str:
    version, _, step = (member.facts["upgrade"] if member.facts else "").partition(" ")
    return step if version == str(target) else ""


def _needs_kubeadm(member: Member, node: Node, target: Version, inputs: PlanInput) -> bool:
    step, part = _step_reached(member, target), inputs.distribution.upgrade
    if part and member.facts and (own := member.facts["control_plane"]):
        return step in (APPLY, NODE) or not part.has_images(own["images"], inputs.cluster, target)
    return step != CONFIGURED and (bool(step) or node.version != str(target))


def _needs_kubelet(member: Member, node: Node, target: Version) -> bool:
    return node.version != str(target) or bool(_step_reached(member, target))


def _is_due(member: Member, inputs: PlanInput) -> bool:
    target, node = inputs.selection.common.upgrade, member.node
    if not (target and node and member.facts and inputs.distribution.upgrade):
        return False
    return (
        _needs_kubeadm(member, node, target, inputs)
        or _needs_kubelet(member, node, target)
        or _is_behind(member, inputs)
    )


def _is_behind(member: Member, inputs: PlanInput) -> bool:
    """kubeadm notes the version in the cluster last of all, and only `apply` does."""
    part, target = inputs.distribution.upgrade, inputs.selection.common.upgrade
    return bool(part and member.is_control_plane and part.noted_version(inputs.cluster) != str(target))


def requests(inputs: PlanInput) -> dict[str, UpgradeRequest]:
    """By host."""
    part = inputs.distribution.upgrade
    due = [each for each in members.find(inputs.selection.hosts, inputs) if _is_due(each, inputs)] if part else []
    return {
        each.host.name: part.request(each.host, each.node.name, each.facts, inputs.cluster)
        for each in due
        if part and each.node and each.facts
    }


def add_drain(turn: Turn, inputs: PlanInput) -> None:
    """Early, so that the drain's cost can be read before the rest is planned."""
    target, member, node = inputs.selection.common.upgrade, turn.member, turn.node
    if not (target and member.facts and inputs.distribution.upgrade):
        return
    turn.is_resumed |= bool(node.cordoned_for == "upgrade" or _step_reached(member, target))
    changes_minor = formats.version(node.version, f"the kubelet of {node.name}") != target
    if _needs_kubelet(member, node, target) and (changes_minor or member.host.settings.maintenance_commands):
        turn.drains_for = "upgrade"


def plan(turns: list[Turn], rows: list[HostPlan], inputs: PlanInput) -> Upgrading:
    target, part = inputs.selection.common.upgrade, inputs.distribution.upgrade
    if not target:
        return Upgrading()
    if part is None:
        cause = f"is for kubeadm, and this is {inputs.distribution.name}"
        return Upgrading([Problem(cause, f"use {inputs.distribution.upgraded_by}", "kubejoin_upgrade")])
    due = [turn for turn in turns if _is_due(turn.member, inputs)]
    result = Upgrading(
        upgrade_checks.of_cluster(target, turns, due, part, inputs), upgrade_checks.notes(target, turns, inputs)
    )
    first = _first(due, target, inputs)
    # Whichever is to `apply` comes before the others, even one that is half done.
    turns.sort(key=lambda turn: turn is not first)
    staging = []
    for turn in due:
        problems: list[Problem] = []
        with collecting(problems):
            staging += _add(turn, turn is first, target, part, inputs)
        turn.row.block(*problems)
    for turn in turns:
        turn.verified["version"] = str(target) if turn.member.facts else ""
        turn.row.changes += ["finish its upgrade"] * (turn.is_resumed and not turn.row.changes)
    lanes = [Lane([step], stops_run=True, on_success=Outcome.STAGED) for step in staging]
    result.stages = [Stage(lanes, inputs.selection.common.parallel), Stage(_snapshot(first, turns, target, inputs))]
    result.before_workers = [RequireApiServers("", inputs.cluster.api_port, str(target))]
    return result


def _first(due: list[Turn], target: Version, inputs: PlanInput) -> Turn | None:
    """The control plane that is to run `upgrade apply`, if that is still to be done."""
    candidates = [turn for turn in due if turn.member.is_control_plane]
    begun = next((turn for turn in candidates if _step_reached(turn.member, target) == APPLY), None)
    if begun or not candidates:
        return begun
    versions = inputs.survey["versions"]
    if str(target) in versions.values() and not _is_behind(candidates[0].member, inputs):
        return None
    return min(candidates, key=lambda turn: versions.get(turn.node.name) != str(target))


def _snapshot(first: Turn | None, turns: list[Turn], target: Version, inputs: PlanInput) -> list[Lane]:
    """Anew at each attempt, until an API server has the new version."""
    access = etcd.access(inputs)
    changing = [turn for turn in turns if turn.member.is_control_plane and turn.running]
    has_begun = len({*inputs.survey["versions"].values()} - {""}) > 1 or any(
        _step_reached(turn.member, target) and inputs.survey["versions"].get(turn.node.name) == str(target)
        for turn in changing
    )
    if not (changing and isinstance(access, DirectEtcd)) or has_begun:
        return []
    host = (first or changing[0]).member.host
    step = Snapshot(host.name, access.files, f"{SNAPSHOTS}/etcd-before-{target}.db", host.settings.join_timeout)
    return [Lane([step], stops_run=True, on_success=Outcome.STAGED)]


def _add(turn: Turn, applies: bool, target: Version, part: UpgradePart, inputs: PlanInput) -> list[Step]:
    """Fills in the turn. Gives what stages the release on its host."""
    member, node, host = turn.member, turn.node, turn.member.host
    runs_kubeadm, runs_kubelet = (
        applies or _needs_kubeadm(member, node, target, inputs),
        _needs_kubelet(member, node, target),
    )
    if not (member.facts and (runs_kubeadm or runs_kubelet)):
        return []
    facts, boot_id = inputs.upgrade_facts[host.name], member.facts["boot_id"]
    if isinstance(facts, Exception):
        raise facts
    own = HostUpgrade(
        host=host,
        node=node,
        target=target,
        member=member.facts,
        facts=facts,
        has_begun=bool(_step_reached(member, target)) or not runs_kubeadm,
        present=inputs.survey["present"],
        airgap=inputs.folders.get(host.settings.airgap_dir or "", ()),
    )
    problems, notes = part.judge(own, inputs.cluster)
    turn.row.notes += notes
    raise_all([*upgrade_checks.of_host(own, turn), *problems])

    def script(work: Bootstrap, effect: str) -> Step:
        job = ssh.member_job(host, node.name, inputs.cluster, work, boot_id=boot_id)
        return RunScript(host.name, job, host.settings.join_timeout, effect, is_lasting=True)

    command = APPLY if applies else NODE
    kubeadm = [script(part.configuring(own, inputs.cluster, command), f"`kubeadm upgrade {command}` is run")]
    kubelet = [script(part.finishing(own, inputs.cluster), f"its kubelet is {target}")]
    # A reboot in the same turn has brought the commands already.
    commands = reboot.maintenance(turn, inputs) if turn.drains_for and not turn.drained else []
    if member.is_control_plane:
        turn.running += [kubeadm] * runs_kubeadm
    turn.drained.insert(0, [*commands, *kubeadm * (runs_kubeadm and not member.is_control_plane), *kubelet])
    drain = "drain, " * bool(turn.drains_for and len(turn.drained) == 1)
    what = "finish its upgrade" if node.version == str(target) else f"upgrade from {node.version} to {target}"
    turn.row.changes.append(f"{drain}{what}{', as the first' * applies}")
    if facts["staged"] == str(target):
        return []
    work = part.staging(own, inputs.cluster)
    staging = Staging(
        version=str(target),
        script=ssh.member_job(host, node.name, inputs.cluster, work, boot_id=boot_id),
        unwanted_images=part.unwanted_images(own),
        socket=facts["socket"],
    )
    return [StageUpgrade(host.name, staging, work.uploads, host.settings.join_timeout)]
