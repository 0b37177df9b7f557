"""A host's reboot, and the notes by which a roll that was cut short reboots no host twice."""

import json
from contextlib import suppress

from ..deliveries import script, ssh
from ..model import Bootstrap, record, tokens
from ..model.plan import HostPlan, Lane, Stage
from ..model.step import Step
from ..steps.reboot import ForgetReboots, Reboot
from ..steps.run_script import RunScript
from . import rolling
from .plan_input import PlanInput
from .rolling import Turn

FORMAT = 1
# A roll that was given up longer ago than this is not the one that the user means.
_RESUMABLE_SECONDS = 24 * 3600


def maintenance(turn: Turn, inputs: PlanInput) -> list[Step]:
    host, facts = turn.member.host, turn.member.facts
    if not (facts and host.settings.maintenance_commands):
        return []
    steps = script.command_steps("maintenance_commands", host.settings.maintenance_commands)
    job = ssh.member_job(host, turn.node.name, inputs.cluster, Bootstrap(steps=tuple(steps)), boot_id=facts["boot_id"])
    return [RunScript(host.name, job, host.settings.join_timeout, "its maintenance commands are run", is_lasting=True)]


def _command_digest(turn: Turn, inputs: PlanInput) -> str:
    """Only the same command goes on with a roll. Any other asks for a reboot of its own."""
    lines = [command.run for command in turn.member.host.settings.maintenance_commands]
    return record.digest([inputs.selection.as_named, lines])


def _earlier_note(turn: Turn, inputs: PlanInput, now: int) -> tuple[str, int] | None:
    """The boot that an unfinished roll has ended or was about to end, and when."""
    with suppress(KeyError, ValueError, TypeError):
        note = json.loads(inputs.survey["reboots"][turn.node.name])
        is_same = [note["format"], note["uid"], note["command"]] == [
            FORMAT,
            turn.node.uid,
            _command_digest(turn, inputs),
        ]
        if is_same and now - note["at"] < _RESUMABLE_SECONDS:
            return note["boot_id"], note["at"]
    return None


def add(turn: Turn, inputs: PlanInput, now: int) -> None:
    host, node, facts = turn.member.host, turn.node, turn.member.facts
    if not (facts and host.name in (inputs.selection.common.reboot or ())):
        return
    earlier = _earlier_note(turn, inputs, now)
    turn.is_resumed |= bool(node.cordoned_for)
    if earlier and earlier[0] != facts["boot_id"]:
        turn.row.notes.append(f"an unfinished roll has rebooted it at {tokens.timestamp(earlier[1])}, so not again")
        # The user's own cordon hides whether it has been verified.
        turn.is_resumed |= node.is_cordoned
        turn.row.changes += ["finish its reboot"] * turn.is_resumed
        turn.verified["boot_id"] = facts["boot_id"]
        return
    note = {"format": FORMAT, "uid": node.uid, "boot_id": facts["boot_id"], "command": _command_digest(turn, inputs)}
    before = [] if earlier else maintenance(turn, inputs)
    turn.drains_for = "reboot"
    turn.drained += [before] * bool(before)
    turn.drained.append([Reboot(host.name, rolling.conditions(node), note, turn.verified, host.settings.join_timeout)])
    turn.row.changes.append(f"drain, {'run its maintenance commands, ' * bool(before)}reboot")


def last_stage(turns: list[Turn], rows: list[HostPlan], inputs: PlanInput) -> list[Stage]:
    """While a named host is blocked, the roll is not finished."""
    named = set(inputs.selection.common.reboot or ())
    nodes = [turn.node.name for turn in turns if turn.member.host.name in named]
    is_whole = not any(row.problems for row in rows if row.host.name in named)
    return [Stage([Lane([ForgetReboots("", nodes)])])] if nodes and is_whole else []
