"""How the private modules are called: one opaque request in, one JSON answer or a list of problems out."""

from __future__ import annotations

import base64
import json
import traceback
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .errors import JoinError, Problem, scrub

Json = dict[str, Any]
Calls = Mapping[str, Callable[..., Json]]

# One string, because Ansible masks every leaf of a no_log mapping in the result, "worker" and 6443 included.
ARGUMENT_SPEC = {"request": {"type": "str", "required": True, "no_log": True}}


def encode_request(call: str, arguments: Json) -> str:
    return base64.b64encode(json.dumps([call, arguments]).encode()).decode()


def remove_own_file(folder: str | None) -> None:
    """Without pipelining the request lies in a file, which Ansible removes only if its run lives to do so."""
    for path in Path(folder).glob("AnsiballZ_*") if folder else ():
        path.unlink()


def answer(calls: Calls, request: str) -> str:
    """Run a request. Nothing escapes as an exception, since Ansible prints those unmasked."""
    call, arguments = json.loads(base64.b64decode(request))
    try:
        return json.dumps({"value": calls[call](**arguments)})
    except JoinError as error:
        problems = error.problems
    except OSError as error:
        problems = (Problem(str(error), "check that the task runs as root and that the disk has room"),)
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        problems = (Problem(f"unexpected {type(error).__name__} in {frame.name}: {error}", "report this as a bug"),)
    return json.dumps({"problems": [{key: scrub(text) for key, text in asdict(p).items()} for p in problems]})


def decode_answer(text: str) -> Json:
    reply = json.loads(text)
    if "problems" in reply:
        raise JoinError(*(Problem(**problem) for problem in reply["problems"]))
    value: Json = reply["value"]
    return value
