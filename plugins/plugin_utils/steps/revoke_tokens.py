"""Delete tokens that have served, or that nobody needs any more."""

from dataclasses import dataclass

from ...module_utils.protocol import REVOKE, DeleteRequest
from ..model.step import Run, Step

# Joins end one by one. A call for each would keep the control plane busy just as their pods start.
_INTERVAL_SECONDS = 2.5


@dataclass
class RevokeTokens(Step):
    paths: list[str]

    @property
    def sentence(self) -> str:
        return "its tokens are revoked"

    async def act(self, run: Run) -> bool:
        return await revoke(run, self.paths)


async def revoke(run: Run, paths: list[str]) -> bool:
    """Gives whether any of them was still there."""
    return bool(paths) and await run.batched(_revoke_all, paths, _INTERVAL_SECONDS)


async def _revoke_all(run: Run, lists: list[list[str]]) -> list[bool]:
    answer = await run.in_cluster(REVOKE, DeleteRequest(uids={path: "" for paths in lists for path in paths}))
    deleted = set(answer["paths"])
    return [not deleted.isdisjoint(paths) for paths in lists]
