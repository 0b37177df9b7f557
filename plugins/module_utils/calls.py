"""How a host is called: one opaque request in, one JSON answer or a list of problems out."""

from __future__ import annotations

import base64
import json
from collections.abc import Callable, Mapping
from typing import Any

from .errors import JoinError, Problem, problems_of
from .protocol import Answer, ApiAccess, HostCall, Request

Handler = Callable[[Any, Any], Any]  # given the request, and the access of a call to the cluster


def serving(call: HostCall[Request, Answer], function: Callable[[Request], Answer]) -> dict[str, Handler]:
    """An entry for a table of calls, by which mypy holds the function to the protocol."""
    return {call.name: lambda request, _: function(request)}


def encode_request(call: str, request: object, access: ApiAccess | None) -> str:
    return base64.b64encode(json.dumps([call, request, access]).encode()).decode()


def outcome_of(work: Callable[[], object]) -> str:
    """Nothing escapes as an exception, since Ansible prints those unmasked."""
    try:
        return json.dumps({"value": work()})
    except Exception as error:
        return json.dumps({"problems": [problem.data() for problem in problems_of(error)]})


def answer(handlers: Mapping[str, Handler], encoded: str) -> str:
    call, request, access = json.loads(base64.b64decode(encoded))
    return outcome_of(lambda: handlers[call](request, access))


def decode_answer(text: str) -> Any:
    reply = json.loads(text)
    if "problems" in reply:
        raise JoinError(*(Problem(**problem) for problem in reply["problems"]))
    return reply["value"]
