"""The planner of an update: members are brought to the inventory, and rebooted, renewed or upgraded on request."""

from dataclasses import dataclass, field, replace

from ...module_utils.errors import Problem, collecting
from ...module_utils.member_protocol import SurveyRequest
from ...module_utils.nodes import HOST_LABEL
from ..model import Node
from ..model.member import Member
from ..model.plan import Action, HostPlan, Lane, Plan, Stage
from ..model.result import Outcome
from ..model.step import Step
from . import members, reboot, renewal, settings_update, upgrade
from .plan_input import Outside, PlanInput
from .rolling import Roll, Turn

_HOSTNAME = "kubernetes.io/hostname"


@dataclass
class _Work:
    """One host's steps, by the stage that they belong to."""

    row: HostPlan
    member: Member
    kubelet: list[Step] = field(default_factory=list)
    by_api: list[Step] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)


def survey_request(inputs: PlanInput, outside: Outside) -> SurveyRequest | None:
    """What the plan still needs from the cluster. None where nothing is to be stopped or evicted."""
    turns = [turn for work in _works(inputs, outside) for turn in work.turns if turn.is_needed]
    common = inputs.selection.common
    if not (turns or common.stops_nodes):
        return None
    return SurveyRequest(
        api_port=inputs.cluster.api_port * (bool(common.upgrade) or any(t.node.serves_cluster for t in turns)),
        versions=bool(common.upgrade),
        drains={turn.node.name: taints for turn in turns if (taints := turn.taints_to_bear) is not None},
        paths=upgrade.paths(inputs),
    )


def plan(inputs: PlanInput, outside: Outside) -> Plan:
    works = _works(inputs, outside)
    turns, rows = [turn for work in works for turn in work.turns], [work.row for work in works]
    upgrading = upgrade.plan(turns, rows, inputs)
    roll = Roll(turns, inputs)
    roll.judge()
    works = [work for work in works if not work.row.problems]
    result = Plan(rows, [*inputs.problems, *_refusals(inputs), *upgrading.problems], notes=upgrading.notes)
    # An upgrade is of the whole cluster, so no worker is passed over.
    for row in rows:
        row.about_identity |= bool(inputs.selection.common.upgrade)

    def lanes(lists: list[list[Step]]) -> list[Lane]:
        return [Lane(steps, stops_run=True) for steps in lists if steps]

    stages = [
        Stage(lanes([work.kubelet for work in works]), parallel=inputs.selection.common.parallel),
        *upgrading.stages,
        Stage(lanes([work.by_api for work in works])),
        *roll.stages(upgrading.before_workers),
        *reboot.last_stage(turns, rows, inputs),
    ]
    result.stages = _with_outcomes(stages)
    busy = {step.host for step in result.steps}
    for row in rows:
        row.action = Action.UPDATE if row.host.name in busy and not row.problems else row.action
        row.why = row.why or "; ".join(row.changes)
    if any(turn.is_needed for work in works for turn in work.turns):
        result.lease_wait = max(row.host.settings.join_timeout for row in rows)
    result.stages = [] if result.stopped else result.stages
    return result


def _refusals(inputs: PlanInput) -> list[Problem]:
    distribution, common = inputs.distribution, inputs.selection.common
    if common.renew and not distribution.upkeep:
        fix = f"{distribution.name} renews its own certificates, at the latest when it starts: leave this out"
        return [Problem("is for kubeadm", fix, "kubejoin_renew")]
    if common.reboot and not distribution.hosts:
        return [Problem(f"the operators of {distribution.name} reboot its nodes", "leave this out", "kubejoin_reboot")]
    return []


def _with_outcomes(stages: list[Stage]) -> list[Stage]:
    """A host is updated only once the last of its lanes has ended."""
    last = {lane.host: lane for stage in stages for lane in stage.lanes}

    def outcome(lane: Lane) -> Outcome | None:
        if last[lane.host] is lane:
            return Outcome.UPDATED
        return lane.on_success or Outcome.PARTLY_UPDATED

    return [replace(stage, lanes=[replace(each, on_success=outcome(each)) for each in stage.lanes]) for stage in stages]


def _works(inputs: PlanInput, outside: Outside) -> list[_Work]:
    works = []
    for member in members.find(inputs.selection.hosts, inputs):
        host = member.host
        row = HostPlan(host, Action.MEMBER if member.nodes else Action.ABSENT, member.node.name if member.node else "")
        row.block(*member.problems, about_identity=member.is_in_doubt)
        work, problems = _Work(row, member), _problems(member, inputs)
        with collecting(problems):
            for node in () if row.problems or problems else member.nodes:
                _for_node(work, node, inputs, outside)
        row.block(*problems)
        row.why = "it is not in the cluster: join_cluster joins it" * (row.action is Action.ABSENT)
        row.changes, row.notes, row.diff = ([*dict.fromkeys(each)] for each in (row.changes, row.notes, row.diff))
        works.append(work)
    return works


def _problems(member: Member, inputs: PlanInput) -> list[Problem]:
    host, node, common = member.host, member.node, inputs.selection.common
    if node and host.settings.labels.get(_HOSTNAME, node.labels.get(_HOSTNAME)) != node.labels.get(_HOSTNAME):
        return [Problem(f"{_HOSTNAME} is the kubelet's own", "remove it", "kubejoin_labels")]
    if HOST_LABEL in host.settings.labels:
        return [Problem(f"{HOST_LABEL} is set by this collection", "remove it", "kubejoin_labels")]
    if node and node.leaving:
        return [Problem("its removal was begun and not finished", f"finish it, or `kubectl uncordon {node.name}`")]
    named = [name for name in ("reboot", "renew") if host.name in (getattr(common, name) or ())]
    if host.name in inputs.selection.as_named and not (member.nodes or member.problems):
        return [Problem("is not in the cluster", "leave it out, or join it", f"kubejoin_{named[0]}")]
    if named and member.nodes and not host.delivery.reaches_host:
        fix = "leave it out" + "; or, if SSH can reach it, add -e kubejoin_via=ssh" * (not host.settings.pool)
        return [Problem("needs SSH, and this host has joined at first boot", fix, f"kubejoin_{named[0]}")]
    return []


def _for_node(work: _Work, node: Node, inputs: PlanInput, outside: Outside) -> None:
    member, row = work.member, work.row
    if node.joined_as == member.host.id and not node.finished and not inputs.selection.common.stops_nodes:
        row.notes.append("its join is not finished, so it is left alone: run join_cluster")
        return
    turn = Turn(row, member, node)
    work.turns.append(turn)
    work.kubelet += renewal.add(turn, inputs, outside)
    reboot.add(turn, inputs, outside.now)
    upgrade.add_drain(turn, inputs)
    work.by_api += settings_update.add(turn, inputs)
    turn.is_resumed |= node.cordoned_for == "new taint"
    if node.cordoned_for and not (turn.is_resumed or inputs.selection.common.upgrade):
        row.notes.append(f"it stays cordoned: its {node.cordoned_for} was begun and not finished. Repeat that command")
