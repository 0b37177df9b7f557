from __future__ import annotations

from ..module_utils.calls import Json
from ..plugin_utils.controller.adapter.action import Action
from ..plugin_utils.controller.adapter.task_session import TaskSession
from ..plugin_utils.controller.modules import steps
from ..plugin_utils.inputs import readers
from ..plugin_utils.model import Role
from ..plugin_utils.planning import standalone


class ActionModule(Action):
    options = staticmethod(readers.record({"role": standalone.role, "settings": readers.mapping}))

    def act(self, session: TaskSession, options: Json) -> Json:
        return steps.node_join(session, options.get("role", Role.WORKER), options.get("settings", {}))
