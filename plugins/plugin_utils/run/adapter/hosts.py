"""Reaching any host from one task. Each call has a process of its own, which is killed at the call's deadline.

Ansible gives a task one connection. For another host, we start one of Ansible's own workers on the private action
`_call`, so that the host's connection and become settings are worked out exactly as for any task.
"""

import asyncio
import gc
import inspect
import os
import signal
import threading
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

from ansible.executor.process import worker
from ansible.playbook.task import Task
from ansible.utils.multiprocessing import context

from ....module_utils import calls
from ....module_utils.errors import ConnectionLost, JoinError, Problem
from ....module_utils.protocol import Answer, ApiAccess, Call, ClusterCall, Request
from ...model.cluster import CONTROLLER
from . import calling
from .calling import Order, Reply
from .task_session import TaskSession

# A call counts against --forks only while it starts. After that it mostly waits. A host's first call also logs in.
_STARTING_SECONDS, _CONNECTING_SECONDS = 1, 10
_WATCH_SECONDS = 0.1
_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_order: Order | None = None  # set around the fork of a worker, which inherits it


def inherited_order() -> Order | None:
    return _order


def _die() -> None:
    """With ssh and kubectl, where they are in a process group of our own."""
    os.kill(0 if os.getpgrp() == os.getpid() else os.getpid(), signal.SIGKILL)


def end_with_parent() -> None:
    """A worker has a session of its own, and would go on when its run is killed."""
    parent = context.parent_process().pid

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_WATCH_SECONDS)
        _die()

    threading.Thread(target=watch, daemon=True).start()


def run_to_end[T](work: Coroutine[Any, Any, T]) -> T:
    """With no thread, since this process forks. An interrupt ends the run at once, as a kill does."""
    loop, parent = asyncio.new_event_loop(), context.parent_process().pid

    def watch() -> None:
        if os.getppid() != parent:
            _die()
        loop.call_later(_WATCH_SECONDS, watch)

    loop.call_soon(watch)
    # What Ansible has loaded stays anyway. Collecting would read it all, and copy it into every fork.
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        return loop.run_until_complete(work)
    finally:
        loop.close()


class _ResultsKeptBack:
    """Ansible's queue of results, for a worker that the strategy knows nothing of. What it displays still passes."""

    def __init__(self, queue: Any, order: Order) -> None:
        self._queue, self._order = queue, order

    def __getattr__(self, name: str) -> Any:
        return getattr(self._queue, name)

    def send_task_result(self, host: Any, task: Any, result: Any) -> None:
        """If the action has run, its own reply has gone first, and this one is never read."""
        with suppress(OSError):
            self._order.reply_to.send(Reply(calling.failure_of(str(result.msg), False), {}))


class AnsibleHosts:
    """With `own_connection`, every host is reached through the task's own, as `delegate_to` has chosen it."""

    def __init__(self, session: TaskSession, own_connection: bool = False) -> None:
        self._session, self._own_connection = session, own_connection
        self._starting = asyncio.Semaphore(session.forks)
        self._called: set[str] = set()

    async def call(
        self, host: str, call: Call[Request, Answer], request: Request, seconds: float, access: ApiAccess | None = None
    ) -> Answer:
        loop = asyncio.get_running_loop()
        # A queue of joins must not hold up the Lease's renewal.
        async with asyncio.Lock() if isinstance(call, ClusterCall) else self._starting:
            replies, reply_to = context.Pipe(duplex=False)
            with reply_to:
                process = self._start(host, Order(call, request, access, reply_to))
            deadline, has_replied = loop.time() + seconds, asyncio.Event()
            loop.add_reader(replies, has_replied.set)
            await _wait(has_replied, min(seconds, _STARTING_SECONDS if host in self._called else _CONNECTING_SECONDS))
            self._called.add(host)
        with replies:
            await _wait(has_replied, deadline - loop.time())
            loop.remove_reader(replies)
            reply = _receive(replies, process, seconds)
        if reply.facts and not self._own_connection:
            self._session.keep_facts(host, reply.facts)
        if isinstance(reply.answer, JoinError):
            raise reply.answer
        answer: Answer = calls.decode_answer(reply.answer)
        return answer

    def _start(self, host: str, order: Order) -> BaseProcess:
        global _order
        session = self._session
        calling.code_for_hosts()  # packed once, and not by each fork
        if host == CONTROLLER:
            process = _plain_process(lambda: calling.on_controller(order))
        elif self._own_connection:
            process = _plain_process(lambda: calling.over_connection(order, session.action, session.task_vars))
        else:
            process = self._worker_for(host, order)
        _order = order
        process.start()
        _order = None
        return process

    def _worker_for(self, host: str, order: Order) -> BaseProcess:
        ours, own_task = worker.current_worker, self._session.action._task
        manager = own_task.get_variable_manager()
        # Only no_log keeps the connection from printing a module's answer at -vvv.
        keywords = {"kubejoin.nodes._call": {}, "become": True, **({"no_log": True} if order.call.is_secret else {})}
        task = Task.load(keywords, own_task._parent, own_task._role, variable_manager=manager, loader=ours._loader)
        # It inherits what the play says about connecting, but not what chooses hosts.
        task.squash()
        task.when, task.delegate_to, task.run_once, task.timeout = [], None, False, 0
        given = {
            "final_q": _ResultsKeptBack(ours._final_q, order),
            "task_vars": self._session.variables_of(host),
            "host": manager._inventory.get_host(host),
            "task": task,
            "worker_id": ours.worker_id,
        }
        # The other parameters are the same as our own worker's. They are private, so any release may add one.
        names = inspect.signature(worker.WorkerProcess).parameters
        process: BaseProcess = worker.WorkerProcess(
            **{n: given[n] if n in given else getattr(ours, f"_{n}") for n in names}
        )
        return process


def _plain_process(work: Callable[[], None]) -> BaseProcess:
    def main() -> None:
        if os.getpgrp() == os.getppid():
            os.setpgid(0, 0)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        end_with_parent()
        work()

    process: BaseProcess = context.Process(target=main)
    return process


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), max(seconds, 0))


def _receive(replies: Connection, process: BaseProcess, seconds: float) -> Reply:
    if replies.poll():
        with suppress(EOFError):
            reply: Reply = replies.recv()
            return reply
        raise ConnectionLost(Problem("Ansible's worker has died", "check the controller's memory, and run again"))
    with suppress(ProcessLookupError):
        os.killpg(process.pid or 0, signal.SIGKILL)
    process.kill()
    raise ConnectionLost(Problem(f"no answer within {seconds:.0f} s", "check the host and its network, and run again"))
