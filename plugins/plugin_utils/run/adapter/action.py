"""The base of every action plugin."""

import shlex
from abc import abstractmethod
from collections.abc import Callable
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase

from ....module_utils.errors import JoinError
from ....module_utils.protocol import Json
from ...inputs import readers
from .task_session import TaskSession
from .values import plain


class Action(ActionBase):
    """An action that checks its options, runs `act`, and turns a JoinError into a failed result."""

    _supports_check_mode = True
    _requires_connection = False
    options: Callable[[Any, str], dict[str, Any]] = staticmethod(readers.record({}))

    @abstractmethod
    def act(self, session: TaskSession, options: Json) -> Json: ...

    def _transfer_data(self, remote_path: str, data: bytes) -> str:
        """Without pipelining, Ansible would write the module, secrets and all, to the controller's disk first."""
        if not self._connection.has_pipelining:
            return str(super()._transfer_data(remote_path, data))
        command = f"umask 077 && cat >{shlex.quote(remote_path)}"
        sent = self._low_level_execute_command(command, sudoable=False, in_data=data)
        if sent["rc"]:
            raise AnsibleError(f"cannot write {remote_path}: {sent['stderr']}")
        return remote_path

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> Json:
        result: Json = super().run(tmp, task_vars)
        session = TaskSession(self, task_vars or {})
        try:
            result.update(self.act(session, self.options(plain(self._task.args), "")))
        except JoinError as error:
            result.update(failed=True, msg=str(error))
        return {"changed": False, **result}
