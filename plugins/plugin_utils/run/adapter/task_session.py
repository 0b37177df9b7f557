"""A `Session` on top of one Ansible task."""

import getpass
import os
import secrets
import socket
import time
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ....module_utils.errors import JoinError, Problem, collecting, raise_all, refuse, scrub
from ....module_utils.protocol import Json
from ...inputs import other_tools
from ...inputs.variables import CONSENTS, PREFIX
from ...model.lazy import Lazy
from . import notes
from .input_files import InputFiles
from .values import plain

_LOCKSTEP_STRATEGIES = ("linear", "debug", "mitogen_linear")
_RESULT = "kubejoin_result"
_TEMPLATE_STARTS = ("{{", "{%", "{#")


def _has_template(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_has_template, (*value, *value.values())))
    if isinstance(value, list):
        return any(map(_has_template, value))
    return isinstance(value, str) and any(start in value for start in _TEMPLATE_STARTS)


class TaskSession:
    """A run's view of one task."""

    def __init__(self, action: ActionBase, task_vars: dict[str, Any]) -> None:
        self.action, self._task, self.task_vars = action, action._task, task_vars
        self._literals: dict[int, tuple[Any, Any, bool]] = {}
        self.host: str = plain(task_vars["inventory_hostname"])
        self._last_scope = (self.host, task_vars)
        self.delegate: str = plain(self._task.delegate_to or self.host)
        self.check_mode = bool(self._task.check_mode)
        self.diff_mode = bool(self._task.diff)
        self.forks = int(task_vars.get("ansible_forks") or constants.DEFAULT_FORKS)
        # Anything printed beside a JSON callback would spoil its output, and the result has the same facts.
        self.shows_text = "json" not in constants.DEFAULT_STDOUT_CALLBACK

    @cached_property
    def run_name(self) -> str:
        return f"{getpass.getuser()}@{socket.gethostname()} ({secrets.token_hex(4)})"

    @cached_property
    def earlier_results(self) -> Sequence[Json]:
        return notes.results()

    def now(self) -> float:
        return time.time()

    @cached_property
    def play_hosts(self) -> Sequence[str]:
        return [plain(name) for name in self.task_vars["ansible_play_hosts_all"]]

    @cached_property
    def batch(self) -> Sequence[str]:
        return [plain(name) for name in self.task_vars["ansible_play_batch"]]

    @cached_property
    def groups(self) -> Mapping[str, Sequence[str]]:
        groups = self.task_vars["groups"]
        return Lazy(groups, lambda name: [plain(host) for host in groups[name]])

    @cached_property
    def play_variables(self) -> frozenset[str]:
        scope = self._task.get_variable_manager().get_vars(play=self._task.get_play(), task=self._task)
        return frozenset(plain(name)[len(PREFIX) :] for name in scope if name.startswith(PREFIX))

    @cached_property
    def _files(self) -> InputFiles:
        return InputFiles(self.action._loader, self.task_vars)

    def find_file(self, name: str) -> str:
        return self._files.find(name)

    def find_folder(self, name: str) -> str:
        return self._files.find(name, "folder")

    def read_file(self, name: str) -> bytes:
        return self._files.read(name)

    def variables(self, host: str, only: Collection[str] | None = None) -> tuple[dict[str, Any], str]:
        scope = self._scope(host)
        names = [name for name in scope if name.startswith(PREFIX) and name != _RESULT]
        values: dict[str, Any] = {}
        miswritten = (name for name in scope if name[: len(PREFIX)].lower() == PREFIX and not name.startswith(PREFIX))
        problems = [] if only else [Problem("unknown variable", f"write {n.lower()}", plain(n)) for n in miswritten]
        for name in names if only is None else [name for name in names if name[len(PREFIX) :] in only]:
            with collecting(problems):
                values[plain(name)[len(PREFIX) :]] = self._value(name, scope)
        lingering = [PREFIX + name for name in CONSENTS if values.get(name) and self._in_inventory(host, PREFIX + name)]
        fix = "remove it there, and give it with -e for the one run that needs it"
        raise_all([*problems, *(Problem("is set in the inventory", fix, name) for name in lingering)])
        address = host
        with collecting(problems):
            address = str(self._value("ansible_host", scope)) if "ansible_host" in scope else host
        if only is not None and "node_name" not in only:
            return values, address
        adopted = other_tools.adopted(values, self.other_variables(host), address)
        return {name: value for name, value in adopted.items() if only is None or name in only}, address

    def other_variables(self, host: str) -> Mapping[str, Any]:
        scope = self._scope(host)
        return Lazy(scope, lambda name: self._value(name, scope))

    def _scope(self, host: str) -> dict[str, Any]:
        if self._last_scope[0] != host:
            self._last_scope = (host, self.task_vars if host == self.host else self.variables_of(host))
        return self._last_scope[1]

    def _in_inventory(self, host: str, name: str) -> bool:
        manager = self._task.get_variable_manager()
        return name not in manager.extra_vars and name in manager.get_vars(host=manager._inventory.get_host(host))

    def variables_of(self, host: str) -> dict[str, Any]:
        # Unlike hostvars, this has the play's and the role's variables too, in Ansible's own precedence.
        manager = self._task.get_variable_manager()
        target = manager._inventory.get_host(host)
        scope = manager.get_vars(
            play=self._task.get_play(), host=target, task=self._task, _hosts=[host], _hosts_all=[host]
        )
        # Built anew for every host, these lists would make the run quadratic.
        lists = ("ansible_play_hosts_all", "ansible_play_hosts", "ansible_play_batch", "ansible_search_path")
        return {**scope, **{name: self.task_vars[name] for name in lists if name in self.task_vars}}

    def _value(self, name: str, scope: dict[str, Any]) -> Any:
        raw = scope[name]
        try:
            # Hosts of one group share the very same object, so it is converted once.
            if id(raw) not in self._literals:
                literal = plain(raw)
                self._literals[id(raw)] = (raw, literal, _has_template(literal))
            _, literal, has_template = self._literals[id(raw)]
            if not has_template:
                return literal
            return plain(self.action._templar.copy_with_new_env(available_variables=scope).template(raw))
        except JoinError as error:
            raise refuse(error.problems[0].cause, error.problems[0].fix, name) from None
        except AnsibleError as error:
            # Ansible may quote the whole text, which may be secret.
            reason = scrub(str(error.message)).partition(". String: ")[0].rpartition(": ")[2][:200]
            fix = "correct the template; if the text is for the node, tag that string !unsafe or put it in a file"
            if "decrypt" in reason:
                fix = "give its password, with --ask-vault-pass or --vault-password-file"
            elif "File not found" in reason:
                fix = "correct the lookup's path; for a file beside the inventory, write inventory_dir ~ '/NAME'"
            raise refuse(f"Ansible cannot work out its value ({reason})", fix, name) from None

    def keep_facts(self, host: str, facts: Json) -> None:
        """Or Ansible would look for the host's Python again in every call."""
        self._task.get_variable_manager().set_host_facts(host, facts)

    def list_folder(self, name: str) -> tuple[str, ...]:
        return tuple(sorted(os.listdir(self.find_folder(name))))

    def require_no_log(self) -> None:
        if not self._task.no_log:
            raise refuse("without no_log, Ansible prints this task's secrets at -vvv", "add `no_log: true` to the task")

    def require_lockstep(self) -> None:
        strategy = plain(self._task.get_play().strategy)
        if strategy.rpartition(".")[2] not in _LOCKSTEP_STRATEGIES:
            raise refuse(
                f"under the strategy {strategy}, each host would start a run of its own", "set `strategy: linear`"
            )

    def show(self, text: str) -> None:
        if self.shows_text:
            Display().display(f"\n{scrub(text)}\n" if "\n" in text else scrub(text))
