"""Testing the way between two hosts, before anything listens there."""

from __future__ import annotations

import select
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from . import direct, jobs
from .protocol import DialAnswer, DialRequest, Server

_LISTENING_SECONDS = 30
# Tells the test from etcd, which keeps dialling the learner of an unfinished join.
_GREETING = b"kubejoin"


def dial(request: DialRequest) -> DialAnswer:
    listeners = []
    for server in request["listen"]:
        # A port that is taken has a listener already.
        with suppress(OSError):
            listeners.append(socket.create_server(tuple(server), family=direct.family_of(server[0])))
    if listeners:
        jobs.detach(lambda: _await_greetings(listeners))
    with ThreadPoolExecutor() as pool:
        return {"faults": list(pool.map(_fault, request["servers"]))}


def _await_greetings(listeners: list[socket.socket]) -> None:
    deadline = time.monotonic() + _LISTENING_SECONDS
    while listeners and (left := deadline - time.monotonic()) > 0:
        for listener in select.select(listeners, [], [], left)[0]:
            with suppress(OSError), listener.accept()[0] as connection:
                connection.settimeout(1)
                if connection.recv(len(_GREETING)) == _GREETING:
                    listeners.remove(listener)
                    listener.close()


def _fault(server: Server) -> str:
    try:
        with socket.create_connection((server[0], server[1]), direct.TIMEOUT) as connection, suppress(OSError):
            connection.sendall(_GREETING)
    except OSError as error:
        return (error.strerror or "no answer").lower()
    return ""
