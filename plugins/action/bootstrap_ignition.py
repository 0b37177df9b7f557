from ..module_utils.protocol import Json
from ..plugin_utils.inputs import readers
from ..plugin_utils.openshift.installer import load_balancers
from ..plugin_utils.run.adapter import notes
from ..plugin_utils.run.adapter.action import Action
from ..plugin_utils.run.adapter.task_session import TaskSession
from ..plugin_utils.run.modules import bootstrap_ignition


class ActionModule(Action):
    options = staticmethod(
        readers.record(
            {
                "path": readers.line,
                "public": load_balancers.addresses,
                "private": load_balancers.addresses,
                "gcp_cluster": readers.mapping,
                "root_ca_key": readers.line,
            },
            required=["path"],
        )
    )

    def act(self, session: TaskSession, options: Json) -> Json:
        addresses = options.get("public", []), options.get("private", [])
        with notes.one_host_at_a_time():
            return bootstrap_ignition.edit(
                session, options["path"], *addresses, options.get("gcp_cluster"), options.get("root_ca_key")
            )
