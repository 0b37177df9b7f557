from __future__ import annotations

from ..module_utils.calls import Json
from ..plugin_utils.controller.adapter.action import Action
from ..plugin_utils.controller.adapter.task_session import TaskSession
from ..plugin_utils.controller.modules import steps
from ..plugin_utils.inputs import readers


class ActionModule(Action):
    options = staticmethod(readers.record({"kubeconfig": readers.line}))

    def act(self, session: TaskSession, options: Json) -> Json:
        return steps.cluster_info(session, options.get("kubeconfig"))
