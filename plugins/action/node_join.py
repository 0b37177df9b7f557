from ..module_utils.protocol import Json
from ..plugin_utils.inputs import readers
from ..plugin_utils.model import Role
from ..plugin_utils.planning import standalone
from ..plugin_utils.run.adapter.action import Action
from ..plugin_utils.run.adapter.hosts import AnsibleHosts, run_to_end
from ..plugin_utils.run.adapter.task_session import TaskSession
from ..plugin_utils.run.modules import single_steps


class ActionModule(Action):
    options = staticmethod(readers.record({"role": standalone.role, "settings": readers.mapping}))

    def act(self, session: TaskSession, options: Json) -> Json:
        hosts, role = AnsibleHosts(session, own_connection=True), options.get("role", Role.WORKER)
        return run_to_end(single_steps.node_join(session, hosts, role, options.get("settings", {})))
