"""Carrying out one call, in the process that was forked for it, over the connection that Ansible has set up there."""

import base64
import json
import os
import re
import zlib
from dataclasses import dataclass
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import ActionBase

from ....module_utils import calls, cluster_calls
from ....module_utils.errors import ConnectionLost, JoinError, Problem, Unreachable, problems_of, refuse, scrub
from ....module_utils.protocol import ApiAccess, Call, Json
from .input_files import InputFiles
from .values import plain

_NO_ANSWER = re.compile(
    r"port \d+: (?:Connection|Operation) timed out|connect failed|No route to host|Connection refused|Host is down"
    r"|Network is unreachable|Could not resolve|Name or service not known|Unable to connect to port|^timed out"
)
_LOGIN = re.compile(r"Permission denied|[Hh]ost [Kk]ey|[Aa]uthenticat|(?i:invalid/incorrect) (?:username/)?password")
_SSH_CHATTER = re.compile(r"debug\d|OpenSSH_|(?:Shared c|C)onnection to \S+ closed|Warning: Permanently added")
_BECOME = re.compile(r"\bsudo\b|\bsu\b|become|privilege escalation")


@dataclass(frozen=True)
class Order:
    call: Call[Any, Any]
    request: Any
    access: ApiAccess | None
    reply_to: Connection


@dataclass(frozen=True)
class Reply:
    answer: str | JoinError
    facts: Json  # what Ansible has found out about the host's Python


@cache
def code_for_hosts() -> str:
    sources = {path.stem: path.read_text("utf-8") for path in Path(calls.__file__).parent.glob("*.py")}
    return base64.b64encode(zlib.compress(json.dumps(sources).encode())).decode()


def on_controller(order: Order) -> None:
    encoded = calls.encode_request(order.call.name, order.request, order.access)
    order.reply_to.send(Reply(calls.answer(cluster_calls.CALLS, encoded), {}))


def over_connection(order: Order, action: ActionBase, task_vars: dict[str, Any]) -> None:
    result: Json = {}
    answer: str | JoinError
    try:
        if action._task.check_mode and order.call.table == "apply_calls":
            raise refuse(f"the call {order.call.name} would change the host in check mode", "report this as a bug")
        request = order.request
        if "uploads" in request:
            files = InputFiles(action._loader, task_vars)
            request = {**request, "uploads": [_upload(action, files.find(name)) for name in request["uploads"]]}
        encoded = calls.encode_request(order.call.name, request, order.access)
        arguments = {"code": code_for_hosts(), "table": order.call.table, "request": encoded}
        result = action._execute_module("kubejoin.nodes._serve", arguments, task_vars=task_vars)
        answer = plain(result["answer"]) if "answer" in result else _module_failure(result)
        action._remove_tmp_path(action._connection._shell.tmpdir)
    except AnsibleError as error:
        answer = failure_of(str(error.message), isinstance(error, AnsibleConnectionFailure))
    except Exception as error:
        answer = JoinError(*problems_of(error))
    order.reply_to.send(Reply(answer, plain(result.get("ansible_facts") or {})))


def _upload(action: ActionBase, path: str) -> str:
    shell = action._connection._shell
    target: str = shell.join_path(shell.tmpdir or action._make_tmp_path(), os.path.basename(path))
    action._transfer_file(path, target)
    return target


def _last_words(message: str) -> str:
    lines = [line.strip() for line in scrub(message).splitlines() if line.strip() and not _SSH_CHATTER.match(line)]
    return (lines or [message])[-1].rpartition("ssh: ")[2].strip().removesuffix(":")[-300:]


def failure_of(message: str, of_connection: bool) -> JoinError:
    """Only silence may be taken for a dead host. Any other failure means that some machine has answered."""
    reason = _last_words(message)
    said = "\n".join(line for line in message.splitlines() if "debug" not in line)
    if of_connection and _LOGIN.search(said):
        return refuse(f"the login failed: {reason}", "check the SSH user, its key and the host's key")
    if of_connection and _NO_ANSWER.search(said):
        return Unreachable(Problem(f"unreachable: {reason}", "bring it up, or leave it out with --limit"))
    if _BECOME.search(reason):
        fix = "check the user's sudo rights, and give the right password with --ask-become-pass"
        return refuse(f"cannot become root: {reason}", fix)
    if of_connection:
        return ConnectionLost(Problem(f"the connection failed: {reason}", "check the host's sshd and the network"))
    return refuse(f"Ansible cannot run a module there: {reason}", "check the host's ansible_* variables")


def _module_failure(result: Json) -> JoinError:
    said = f"{result.get('module_stdout', '')}\n{result.get('module_stderr', '')}".splitlines()
    lines = [line for line in said if line.strip() and not _SSH_CHATTER.match(line)] or [str(result.get("msg"))]
    reason = _last_words(next(filter(_BECOME.search, lines), lines[-1]))
    if _BECOME.search(reason):
        return failure_of(reason, False)
    return refuse(
        f"the module did not run: {reason}", "check that the host has Python 3.9 or later, and room on its disk"
    )
