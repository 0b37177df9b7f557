"""Saying what a slow call is waiting for."""

import asyncio
from collections import defaultdict

from ...module_utils.protocol import Answer, ApiAccess, Call, Request
from .session import Hosts, Session

_SECONDS = 15
_NAMED = 5


class SlowCallsShown:
    """Hosts whose slow calls share one line for each kind, however many hosts there are."""

    def __init__(self, hosts: Hosts, session: Session) -> None:
        self._hosts, self._session = hosts, session
        self._open: dict[object, tuple[str, str, float]] = {}
        self._shown: dict[str, float] = defaultdict(float)

    async def call(
        self, host: str, call: Call[Request, Answer], request: Request, seconds: float, access: ApiAccess | None = None
    ) -> Answer:
        ticker = asyncio.create_task(self._tick(call.waits_for))
        self._open[ticker] = (host, call.waits_for, self._session.now())
        try:
            return await self._hosts.call(host, call, request, seconds, access)
        finally:
            del self._open[ticker]
            ticker.cancel()
            await asyncio.wait([ticker])

    async def _tick(self, waits_for: str) -> None:
        while waits_for:
            await asyncio.sleep(_SECONDS)
            self._show(waits_for)

    def _show(self, waits_for: str) -> None:
        now = self._session.now()
        if now - self._shown[waits_for] < _SECONDS - 1:
            return
        self._shown[waits_for] = now
        slow = [(host, now - since) for host, kind, since in self._open.values() if kind == waits_for]
        names = list(dict.fromkeys(host for host, spent in slow if spent >= _SECONDS - 1))
        listed = ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED} more" if names[_NAMED:] else "")
        self._session.show(f"Waiting for {listed}, {max(spent for _, spent in slow):.0f} s so far: {waits_for}")
