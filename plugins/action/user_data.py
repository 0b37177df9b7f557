from ..module_utils.protocol import Json
from ..plugin_utils.inputs import readers
from ..plugin_utils.model import Role
from ..plugin_utils.planning import standalone
from ..plugin_utils.run.adapter.action import Action
from ..plugin_utils.run.adapter.task_session import TaskSession
from ..plugin_utils.run.modules import single_steps


class ActionModule(Action):
    options = staticmethod(readers.record({"name": readers.line, "role": standalone.role, "settings": readers.mapping}))

    def act(self, session: TaskSession, options: Json) -> Json:
        name, role = options.get("name", session.host), options.get("role", Role.WORKER)
        return single_steps.user_data(session, name, role, options.get("settings", {}))
