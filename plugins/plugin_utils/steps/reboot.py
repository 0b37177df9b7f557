"""Reboot a host, and wait until it has another boot id."""

import json
from dataclasses import dataclass
from typing import ClassVar

from ...module_utils.errors import refuse
from ...module_utils.member_protocol import NOTE_REBOOTS, REBOOT, Boot, RebootAnswer, RebootNotes
from ...module_utils.protocol import Json, WantedNode
from ..model.step import Run, Step
from . import waiting
from .leaving import LeavingStep


@dataclass
class Reboot(LeavingStep):
    note: Json  # with the boot that is to end
    verified: WantedNode  # it gets the new boot id, which the Node must then report
    timeout: int

    @property
    def sentence(self) -> str:
        return "it is rebooted"

    async def act(self, run: Run) -> bool:
        note, result = json.dumps({**self.note, "at": int(run.now())}), run.result_of(self.host)
        entry: tuple[str, str | None] = (self.verified["name"], note)
        await run.batched(_note_all, entry)
        result.is_past_undoing = result.changed = True
        answer = RebootAnswer(boot_id=self.note["boot_id"], refusal="")

        async def why_not() -> str:
            nonlocal answer
            answer = await run.on_host(self.host, REBOOT, Boot(boot_id=self.note["boot_id"]))
            return "it has not gone down yet" * (answer["boot_id"] == self.note["boot_id"] and not answer["refusal"])

        await waiting.until(run, self.host, why_not, self.timeout, "look at the machine's console, and run again")
        if answer["refusal"]:
            raise refuse(f"systemd does not reboot it: {answer['refusal']}", "end what holds it back, and run again")
        self.verified["boot_id"] = answer["boot_id"]
        return True


async def _note_all(run: Run, notes: list[tuple[str, str | None]]) -> list[None]:
    await run.in_cluster(NOTE_REBOOTS, RebootNotes(notes=dict(notes)))
    return [None] * len(notes)


@dataclass
class ForgetReboots(Step):
    nodes: list[str]

    always_changes: ClassVar[bool] = False

    @property
    def sentence(self) -> str:
        return "the roll is noted as finished"

    async def act(self, run: Run) -> bool:
        await _note_all(run, [(name, None) for name in self.nodes])
        return False
