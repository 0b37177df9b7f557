"""Holding the cluster's Lease for as long as a run lives that must be the only one."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from ...module_utils import lease
from ...module_utils.errors import JoinError, refuse
from ...module_utils.protocol import RELEASE_LEASE, TAKE_LEASE, LeaseHolder
from ..model.step import Run

_RETRY_SECONDS = 2
_SHOWN_EVERY = 12


@asynccontextmanager
async def held(run: Run, wait: int) -> AsyncIterator[None]:
    """With no `wait`, the run needs no Lease."""
    if not wait:
        yield
        return
    await _take(run, wait)
    ended = asyncio.Event()
    renewing = asyncio.create_task(_renew(run, ended))
    yield
    ended.set()
    await renewing
    # If this fails, it expires by itself.
    with suppress(JoinError):
        await run.in_cluster(RELEASE_LEASE, LeaseHolder(holder=run.name))


async def _take(run: Run, wait: int) -> None:
    deadline, shown = run.now() + wait, 0.0
    while (holder := (await run.in_cluster(TAKE_LEASE, LeaseHolder(holder=run.name)))["holder"]) != run.name:
        if run.now() > deadline:
            raise refuse(f"another run, {holder}, is changing nodes of this cluster", "run again when it has ended")
        if run.now() - shown >= _SHOWN_EVERY:
            shown = run.now()
            run.show(
                f"Waiting for another run, {holder}, to end. If it is dead, its Lease expires within {lease.SECONDS} s"
            )
        await asyncio.sleep(_RETRY_SECONDS)


async def _renew(run: Run, ended: asyncio.Event) -> None:
    while True:
        with suppress(TimeoutError):
            await asyncio.wait_for(ended.wait(), lease.SECONDS / 3)
            return
        # Each step that needs the Lease checks it for itself.
        with suppress(JoinError):
            await run.in_cluster(TAKE_LEASE, LeaseHolder(holder=run.name))
