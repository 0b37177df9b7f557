"""The steps that bring one Node's labels, taints, kubelet arguments and registries to the inventory."""

from dataclasses import replace

from ...module_utils.errors import Problem
from ...module_utils.member_protocol import MemberFacts, NodeChange, Reconfiguration
from ..deliveries import ssh
from ..distributions.parts import UpkeepPart
from ..model import record
from ..model.record import Record
from ..model.step import Step
from ..steps.change_node import ChangeNode
from ..steps.reconfigure import Reconfigure
from . import drift, rolling
from .drift import KUBELET_ARGS, LABELS, RECORDED, REGISTRIES, TAINTS, Difference
from .plan_input import PlanInput
from .rolling import Turn

_BY_API, _ON_HOST = (LABELS, TAINTS), (KUBELET_ARGS, REGISTRIES)


def add(turn: Turn, inputs: PlanInput) -> list[Step]:
    """Gives what disturbs nothing. The rest goes into the turn, which must have its drain by now."""
    host, node, facts, row = turn.member.host, turn.node, turn.member.facts, turn.row
    part = inputs.distribution.upkeep if facts and facts["flags_file"] else None
    found = drift.of(host, node, facts, inputs.distribution)
    on_host = [each for each in found if each.setting in _ON_HOST]
    applied = [each for each in found if each.setting in _BY_API or (part and each in on_host)]
    row.changes += [each.change for each in applied]
    row.diff += [line for each in applied for line in each.diff_lines]
    _name_the_rest([each for each in found if each not in applied], turn, inputs)

    before, after = _records(turn, inputs, is_readable=bool(part), differs=bool(on_host))
    evicting = [each for each in found if each.setting == TAINTS and each.wanted and each.key.endswith(":NoExecute")]
    at_once = [each for each in found if each.setting in _BY_API and each not in evicting]
    steps: list[Step] = []
    if at_once or _is_news(before, node.record):
        steps.append(ChangeNode(host.name, _change(turn, at_once, before, inputs)))
        row.changes += [] if applied else ["record which of its settings are ours"]
    if part and facts and on_host:
        turn.reconfigure = _reconfiguring(turn, facts, on_host, part, inputs)
        turn.recording.append(ChangeNode(host.name, _change(turn, [], after, inputs)))

    returning = _returning(turn, after)
    if changed := [each.key for each in at_once if each.key in returning]:
        row.notes.append(f"{inputs.distribution.name} sets {', '.join(changed)} as before whenever it starts")
    if evicting or (turn.drains_for and returning):
        change = _change(turn, evicting, after, inputs)
        change["labels"] = {key: host.settings.labels.get(key) for key in returning}
        turn.evicting = change["add_taints"]
        turn.last.append(ChangeNode(host.name, change))
    return steps


def _returning(turn: Turn, ours: Record) -> list[str]:
    """The labels that RKE2 and k3s set again at every start, and that therefore stay ours to correct or remove."""
    if LABELS in drift.out_of_sight(turn.member.host, ours):
        return []
    return sorted(set(ours.labels).intersection(turn.node.labels_at_start))


def _records(turn: Turn, inputs: PlanInput, is_readable: bool, differs: bool) -> tuple[Record, Record]:
    """The Node's record before the host itself is changed, and after."""
    present = record.read(turn.node.record) or Record(knows_host=False)
    wanted = drift.record_of(turn.member.host, inputs.distribution)
    unseen = drift.out_of_sight(turn.member.host, present)
    wanted = replace(wanted, labels=sorted({*wanted.labels, *_returning(turn, present)}))
    kept = {name: getattr(present, name) for name in unseen if not getattr(wanted, name)}
    wanted = replace(wanted, **kept, of_a_play=[name for name in RECORDED if name in (*kept, *wanted.of_a_play)])
    of_a_play = [name for name in RECORDED if name in (wanted if name in _BY_API else present).of_a_play]
    untouched = replace(present, labels=wanted.labels, taints=wanted.taints, of_a_play=of_a_play)
    if not is_readable:
        return untouched, untouched
    return untouched if differs else wanted, wanted


def _is_news(new: Record, written: str) -> bool:
    """A Node with nothing of ours needs no record."""
    return new != record.read(written) if written else replace(new, knows_host=True) != Record()


def _change(turn: Turn, differences: list[Difference], new: Record, inputs: PlanInput) -> NodeChange:
    host = turn.member.host
    taints = drift.wanted_taints(host, inputs.distribution)
    return NodeChange(
        node=rolling.reference(turn.node),
        labels={each.key: host.settings.labels.get(each.key) for each in differences if each.setting == LABELS},
        add_taints=[taints[each.key] for each in differences if each.setting == TAINTS and each.wanted],
        remove_taints=[each.key for each in differences if each.setting == TAINTS and not each.wanted],
        record=str(new),
    )


def _name_the_rest(differences: list[Difference], turn: Turn, inputs: PlanInput) -> None:
    row, facts, settings = turn.row, turn.member.facts, turn.member.host.settings
    recorded, name = record.read(turn.node.record), inputs.distribution.name
    is_known = bool(recorded and recorded.knows_host)
    if not (is_known or (facts and facts["flags_file"])) and (
        drift.wanted_arguments(turn.member.host) or settings.registries
    ):
        row.notes.append("its kubelet arguments and registries are not on record, and stay as they are")
    for each in differences:
        if each.setting in _ON_HOST and not facts:
            row.notes.append(f"{each}. That needs SSH: re-image it, or add -e kubejoin_via=ssh")
        elif each.setting in _ON_HOST and is_known:
            fix = "change it back, or remove the host and join it again"
            row.block(Problem(f"{each}, and an update cannot change that on {name}", fix, f"kubejoin_{each.setting}"))
        elif each.setting == "kubeadm_patches":
            row.notes.append(f"{each}. They are applied when it is upgraded")
        else:
            row.notes.append(f"{each}. An update leaves that as it is")


def _reconfiguring(
    turn: Turn, facts: MemberFacts, differences: list[Difference], part: UpkeepPart, inputs: PlanInput
) -> Reconfigure:
    host, node, cluster, distribution = turn.member.host, turn.node, inputs.cluster, inputs.distribution
    arguments = drift.wanted_arguments(host)
    flags = {each.key: arguments.get(each.key, []) for each in differences if each.setting == KUBELET_ARGS}
    has_registries = any(each.setting == REGISTRIES for each in differences)
    work = Reconfiguration(
        boot_id=facts["boot_id"],
        layout=distribution.require(distribution.hosts, "hosts").layout(host, cluster),
        ca_cert=cluster.authority.pem,
        flags_file=part.flags_file(facts["flags_file"], flags) if flags else None,
        planned_flags_file=facts["flags_file"],
        script=ssh.member_job(host, node.name, cluster, part.registries(host.settings)) if has_registries else None,
        seconds=host.settings.join_timeout,
    )
    verify = rolling.verifying(turn.member, rolling.as_working(node), inputs)
    return Reconfigure(host.name, rolling.conditions(node), work, [verify])
