"""The base of every action plugin."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

from ansible.plugins.action import ActionBase

from ....module_utils.calls import Json
from ....module_utils.errors import JoinError
from ...inputs import readers
from .task_session import TaskSession
from .values import plain


class Action(ActionBase):
    """An action that checks its options, runs `act`, and turns a JoinError into a failed result."""

    _supports_check_mode = True
    options: Callable[[Any, str], dict[str, Any]] = staticmethod(readers.record({}))

    @abstractmethod
    def act(self, session: TaskSession, options: Json) -> Json: ...

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> Json:
        result: Json = super().run(tmp, task_vars)
        session = TaskSession(self, task_vars or {})
        try:
            result.update(self.act(session, self.options(plain(self._task.args), "")))
        except JoinError as error:
            result.update(failed=True, msg=str(error))
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)
        if session.discovered:
            result["ansible_facts"] = session.discovered
        return {"changed": False, **result}
