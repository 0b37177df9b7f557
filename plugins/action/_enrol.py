"""Notes that a host of a user's play has reached one of our roles."""

from ..module_utils.protocol import Json
from ..plugin_utils.run.adapter import notes
from ..plugin_utils.run.adapter.action import Action
from ..plugin_utils.run.adapter.task_session import TaskSession


class ActionModule(Action):
    def act(self, session: TaskSession, options: Json) -> Json:
        notes.enrol(session.host)
        return {}
