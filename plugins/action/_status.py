"""Tells Ansible whether the run has changed this host, or failed on it."""

from ..module_utils.protocol import Json
from ..plugin_utils.run.adapter import notes
from ..plugin_utils.run.adapter.action import Action
from ..plugin_utils.run.adapter.task_session import TaskSession


class ActionModule(Action):
    def act(self, session: TaskSession, options: Json) -> Json:
        status = notes.statuses()[session.host]
        return {
            "changed": status["changed"],
            **({"failed": True, "msg": status["failure"]} if status["failure"] else {}),
        }
