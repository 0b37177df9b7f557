from ..module_utils.protocol import Json
from ..plugin_utils.inputs import readers
from ..plugin_utils.run.adapter.action import Action
from ..plugin_utils.run.adapter.hosts import AnsibleHosts, run_to_end
from ..plugin_utils.run.adapter.task_session import TaskSession
from ..plugin_utils.run.modules import single_steps


class ActionModule(Action):
    options = staticmethod(readers.record({"kubeconfig": readers.line}))

    def act(self, session: TaskSession, options: Json) -> Json:
        hosts = AnsibleHosts(session, own_connection=True)
        return run_to_end(single_steps.cluster_info(session, hosts, options.get("kubeconfig")))
