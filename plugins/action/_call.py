"""One call of a run to one host. No playbook has this task: the run starts it."""

from ..module_utils.protocol import Json
from ..plugin_utils.run.adapter import calling, hosts
from ..plugin_utils.run.adapter.action import Action
from ..plugin_utils.run.adapter.task_session import TaskSession


class ActionModule(Action):
    def act(self, session: TaskSession, options: Json) -> Json:
        if order := hosts.inherited_order():
            hosts.end_with_parent()
            calling.over_connection(order, self, session.task_vars)
        return {}
