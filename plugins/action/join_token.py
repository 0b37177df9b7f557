from ..module_utils.protocol import Json
from ..plugin_utils.inputs import formats, readers
from ..plugin_utils.run.adapter.action import Action
from ..plugin_utils.run.adapter.hosts import AnsibleHosts, run_to_end
from ..plugin_utils.run.adapter.task_session import TaskSession
from ..plugin_utils.run.modules import single_steps


class ActionModule(Action):
    options = staticmethod(
        readers.record(
            {
                "name": readers.line,
                "state": readers.one_of("present", "absent"),
                "ttl": formats.whole_seconds,
                "kubeconfig": readers.line,
            }
        )
    )

    def act(self, session: TaskSession, options: Json) -> Json:
        name, kubeconfig = options.get("name", session.host), options.get("kubeconfig")
        hosts = AnsibleHosts(session, own_connection=True)
        if options.get("state") == "absent":
            return run_to_end(single_steps.revoke_tokens(session, hosts, name, kubeconfig))
        session.require_no_log()
        return run_to_end(single_steps.ensure_token(session, hosts, name, options.get("ttl", 900), kubeconfig))
