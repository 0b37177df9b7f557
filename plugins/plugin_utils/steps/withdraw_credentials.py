"""Once no host waits on them, delete the shared credentials, and forget those that have been used."""

from dataclasses import dataclass, replace
from typing import ClassVar

from ..model import host_id
from ..model.ledger import Ledger
from ..model.step import Run, Step
from ..model.tokens import IssuedToken
from .revoke_tokens import revoke


@dataclass
class WithdrawCredentials(Step):
    shared: list[IssuedToken]
    finished_ids: set[str]  # the host labels of the Nodes that earlier runs have finished
    hosts: list[str]  # of this run
    waiting: set[str]  # the hosts that the ledger has a token for
    has_nonce: bool
    always_changes: ClassVar[bool] = False

    @property
    def sentence(self) -> str:
        return "shared credentials that no host waits on are revoked"

    async def act(self, run: Run) -> bool:
        done = {host for host in self.hosts if run.result_of(host).has_used_credentials}
        arrived = self.finished_ids | set(map(host_id, done))
        spent = [issued for issued in self.shared if arrived.issuperset(issued.holders)]
        await revoke(run, [issued.path for issued in spent])
        used, drops_nonce = done & self.waiting, self.has_nonce and any(issued.nonce for issued in spent)

        def close(ledger: Ledger) -> Ledger:
            joined = sorted({*ledger.joined, *used})
            return replace(ledger.without(used), joined=joined, nonce="" if drops_nonce else ledger.nonce)

        # Otherwise a later run would create those tokens again.
        has_closed = bool(used or drops_nonce) and run.folder.update(close)
        return bool(spent) or has_closed
