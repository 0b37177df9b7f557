"""Following a job that goes on by itself on a host, through short calls that each have a deadline."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Sequence

from ...module_utils.errors import ConnectionLost, Unreachable, refuse
from ...module_utils.protocol import COLLECT, HostCall, JobRequest, JobState, Request
from ..model.step import Run

_WAIT_SECONDS = 11  # of one call on the host
# A call ends as soon as its job does. Asking many hosts more often would only take time from their work.
_WAIT_SECONDS_A_HOST, _LONGEST_WAIT_SECONDS = 3, 60
_CALL_SECONDS = 20  # more, for Ansible to connect and start a module
_RETRY_SECONDS = 2
_UPLOAD_SECONDS = 3600


async def run(
    run: Run,
    host: str,
    call: HostCall[Request, JobState],
    request: Callable[[JobRequest], Request],
    patience: int,
    seconds: int = 0,
    uploads: Sequence[str] = (),
) -> list[str]:
    """`seconds` is the job's own deadline, if that is not `patience`."""

    async def start(job: JobRequest, deadline: float) -> JobState:
        return await run.on_host(host, call, request(job), deadline + _UPLOAD_SECONDS * bool(uploads))

    # One that fails has still changed the host.
    run.result_of(host).changed = True
    run.hosts_at_work.add(host)
    try:
        # It may first wait for another run's job, and may have several parts, each with that deadline.
        return await _follow(run, host, start, patience, 4 * (seconds or patience) + 60)
    finally:
        run.hosts_at_work.discard(host)


async def _follow(
    run: Run, host: str, start: Callable[[JobRequest, float], Awaitable[JobState]], patience: int, longest: int
) -> list[str]:
    """Gives the job's notes. We give up after `patience` of silence, or once the host has let it run past `longest`."""
    job = secrets.token_hex(8)
    started = heard = shown = run.now()
    has_tried = False
    while True:
        shared = min(_WAIT_SECONDS_A_HOST * len(run.hosts_at_work), _LONGEST_WAIT_SECONDS) if has_tried else 0
        request = JobRequest(job=job, wait=min(max(_WAIT_SECONDS, shared), patience))
        deadline = request["wait"] + _CALL_SECONDS
        try:
            state = await (run.on_host(host, COLLECT, request, deadline) if has_tried else start(request, deadline))
        except (ConnectionLost, Unreachable) as error:
            if isinstance(error, Unreachable) and not has_tried:
                raise
            silence, reason = run.now() - heard, error.problems[0].cause
            if silence >= patience:
                cause = f"it has not answered for {silence:.0f} s, which is past kubejoin_join_timeout ({reason})"
                raise refuse(cause, "check the host and its network, and run again") from None
            if run.now() - shown >= _WAIT_SECONDS:
                shown = run.now()
                run.show(f"Waiting for {host}, {shown - started:.0f} s so far: {reason}")
            await asyncio.sleep(_RETRY_SECONDS)
        else:
            if state["is_done"]:
                return state["notes"]
            heard = shown = run.now()
            if heard - started > longest:
                raise refuse(
                    f"the work on the host hangs, after {longest} s", "look for a stuck mount there, and run again"
                )
            run.show(f"Waiting for {host}, {heard - started:.0f} s so far: {state['step'] or 'it is still working'}")
        has_tried = True
