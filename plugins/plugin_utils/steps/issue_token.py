"""Create a host's join token."""

from dataclasses import dataclass, field, replace

from ...module_utils.errors import JoinError, refuse
from ...module_utils.protocol import WRITE, WriteRequest
from ..model import tokens
from ..model.step import Run, Step
from ..model.tokens import IssuedToken
from .revoke_tokens import revoke


@dataclass
class IssueToken(Step):
    issued: IssuedToken
    token: str = field(repr=False)
    group: str | None
    # For a join in this run: its life begins at the host's turn, and ends with a failure. Otherwise `issued` says.
    ttl: int = 0
    needs_signature: bool = False

    @property
    def sentence(self) -> str:
        return "a token is created" if self.token else "the cluster records that it awaits its boot"

    async def act(self, run: Run) -> bool:
        return await run.batched(_issue_all, self)

    async def clean_up(self, run: Run) -> None:
        try:
            await revoke(run, [self.issued.path] if self.ttl else [])
        except JoinError as error:
            cause = (
                f"its token could not be revoked, and may be valid for up to {self.ttl} s: {error.problems[0].cause}"
            )
            raise refuse(cause, "run again, which revokes it") from None


async def _issue_all(run: Run, steps: list[IssueToken]) -> list[bool]:
    writes = []
    for step in steps:
        issued = replace(step.issued, expires=int(run.now()) + step.ttl) if step.ttl else step.issued
        writes.append(tokens.write(issued, step.token, step.group))
    signed = [step.issued.token_id for step in steps if step.needs_signature]
    await run.in_cluster(WRITE, WriteRequest(writes=writes, signed=signed))
    return [True] * len(steps)
