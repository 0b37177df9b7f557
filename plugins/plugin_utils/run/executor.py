"""Runs a plan's steps: stage by stage, hosts side by side, under the cluster's Lease, with their clean-ups."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ...module_utils.errors import ConnectionLost, JoinError, Unreachable, problems_of, refuse
from ...module_utils.protocol import Answer, ClusterCall, HostCall, Request
from ..model import ClusterState
from ..model.plan import Lane, Plan, Stage
from ..model.result import HostResult, Outcome, RunResult
from ..model.step import Folder, Run, Step
from . import lease
from .session import Hosts, Session

_OUTAGE_SECONDS, _RETRY_SECONDS = 60, 10
_Batched = Callable[[Run, list[Any]], Awaitable[Sequence[Any]]]


class Executor:
    """It is also the `Run` that the steps are given."""

    def __init__(self, session: Session, hosts: Hosts, state: ClusterState, folder: Folder, result: RunResult) -> None:
        self.name, self.folder = session.run_name, folder
        self._session, self._hosts, self._state, self._result = session, hosts, state, result
        self._is_halted = self._is_cut_off = False
        self._given_up: set[str] = set()  # the hosts that have had a step fail or left out
        self.hosts_at_work: set[str] = set()
        self._away: set[str] = set()
        self._begun: dict[str, list[Step]] = defaultdict(list)  # by host: the steps whose clean-up may be due
        self._batches: dict[_Batched, tuple[list[Any], asyncio.Task[Sequence[Any]]]] = {}
        self._next_batch: dict[_Batched, float] = defaultdict(float)
        self._turns: dict[_Batched, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def execute(self, plan: Plan) -> None:
        """Every failure ends up in the result."""
        with self._noting_failure(""):
            async with lease.held(self, plan.lease_wait):
                for stage in plan.stages:
                    await self._run_stage(stage)

    async def _run_stage(self, stage: Stage) -> None:
        slots = asyncio.Semaphore(stage.parallel or len(stage.lanes))

        async def take_turn(lane: Lane) -> None:
            async with slots:
                if lane.host in self._given_up:
                    return
                if (self._is_halted and not stage.always) or not await self._run_lane(lane):
                    await self._give_up(lane.host)

        await asyncio.gather(*map(take_turn, stage.lanes))

    async def _run_lane(self, lane: Lane) -> bool:
        result = self.result_of(lane.host)
        with self._noting_failure(lane.host):
            for step in lane.steps:
                await step.guard(self)
                self._begun[lane.host].append(step)
                changed = await step.act(self)
                result.changed |= changed
                result.steps.append(step.sentence)
            result.outcome = lane.on_success or result.outcome
            return True
        # A join that has ended has not failed, whatever becomes of the steps after it.
        if result.outcome is not Outcome.UNFINISHED:
            result.outcome = lane.on_failure or result.outcome
        self._is_halted |= lane.stops_run
        return False

    async def _give_up(self, host: str) -> None:
        # The cluster's own lanes do not build on each other.
        if host:
            self._given_up.add(host)
        for step in reversed(self._begun.pop(host, [])):
            with self._noting_failure(host):
                await step.clean_up(self)

    @contextmanager
    def _noting_failure(self, host: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # a bug too must not keep a token from being revoked
            failures = self.result_of(host).failures
            failures += [each for each in (replace(p, host=host) for p in problems_of(error)) if each not in failures]

    def now(self) -> float:
        return self._session.now()

    def result_of(self, host: str) -> HostResult:
        return self._result.of(host)

    def show(self, text: str) -> None:
        self._session.show(text)

    def is_halted(self) -> bool:
        return self._is_halted

    def set_away(self, host: str, is_away: bool) -> None:
        (self._away.add if is_away else self._away.discard)(host)

    async def on_host(self, host: str, call: HostCall[Request, Answer], request: Request, seconds: float = 0) -> Answer:
        return await self._hosts.call(host, call, request, seconds or call.seconds)

    async def in_cluster(self, call: ClusterCall[Request, Answer], request: Request) -> Answer:
        """A control plane that reboots is waited for, once. If it stays away, nothing more is started."""
        sources, lost_at = (self._state.source, *self._state.standbys), None
        source = next((each for each in sources if each not in self._away), self._state.source)
        while True:
            try:
                return await self._hosts.call(source, call, request, call.seconds, self._state.access)
            except JoinError as error:
                # After a reboot, sshd is back before the API server.
                if lost_at is None and not isinstance(error, ConnectionLost | Unreachable):
                    raise
                lost_at, outage = lost_at or self.now(), _outage(source, error)
                if not call.is_repeatable:
                    raise outage from None
                if self._is_cut_off or self.now() - lost_at >= _OUTAGE_SECONDS:
                    self._result.cluster.failures += () if self._is_cut_off else outage.problems
                    self._is_halted = self._is_cut_off = True
                    raise refuse("the cluster is out of reach") from None
                self.show(f"Waiting for {source}, {self.now() - lost_at:.0f} s so far: {error.problems[0].cause}")
                await asyncio.sleep(_RETRY_SECONDS)

    async def batched[Item, Result](
        self, action: Callable[[Run, list[Item]], Awaitable[Sequence[Result]]], item: Item, interval: float = 0
    ) -> Result:
        if action not in self._batches:
            self._batches[action] = ([], asyncio.create_task(self._run_batch(action, interval)))
        items, task = self._batches[action]
        index = len(items)
        items.append(item)
        result: Result = (await task)[index]
        return result

    async def _run_batch(self, action: _Batched, interval: float) -> Sequence[Any]:
        """While one batch is on its way, the next one fills."""
        async with self._turns[action]:
            await asyncio.sleep(max(self._next_batch[action] - self.now(), 0))
            self._next_batch[action] = self.now() + interval
            items, _ = self._batches.pop(action)
            return await action(self, items)


async def call_cluster(
    hosts: Hosts, state: ClusterState, call: ClusterCall[Request, Answer], request: Request
) -> Answer:
    try:
        return await hosts.call(state.source, call, request, call.seconds, state.access)
    except (ConnectionLost, Unreachable) as error:
        raise _outage(state.source, error) from None


def _outage(source: str, error: JoinError) -> JoinError:
    """Otherwise it would read as if the step's own host were lost."""
    cause = f"the cluster is reached through {source}, which fails: {error.problems[0].cause}"
    return refuse(cause, f"bring {source} back, unless the inventory has another control plane, and run again")
