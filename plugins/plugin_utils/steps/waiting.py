"""Waiting for something that is expected to fail for a while."""

import asyncio
from collections.abc import Awaitable, Callable

from ...module_utils.errors import JoinError, refuse
from ..model.step import Run

_RETRY_SECONDS, _SHOWN_EVERY = 1, 10


async def until(run: Run, host: str, why_not: Callable[[], Awaitable[str]], timeout: int, fix: str) -> None:
    """A call that fails is one more reason to wait."""
    started = shown = run.now()
    while True:
        try:
            why = await why_not()
        except JoinError as error:
            why = error.problems[0].cause
        if not why:
            return
        if run.now() - started >= timeout:
            raise refuse(f"after {timeout} s: {why}", fix)
        if run.now() - shown >= _SHOWN_EVERY:
            shown = run.now()
            run.show(f"Waiting for {host or 'the cluster'}, {shown - started:.0f} s so far: {why}")
        await asyncio.sleep(_RETRY_SECONDS)
