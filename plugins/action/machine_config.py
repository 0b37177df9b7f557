from ..module_utils.protocol import Json
from ..plugin_utils.inputs import readers
from ..plugin_utils.run.adapter import notes
from ..plugin_utils.run.adapter.action import Action
from ..plugin_utils.run.adapter.task_session import TaskSession
from ..plugin_utils.run.modules import machine_config


class ActionModule(Action):
    options = staticmethod(
        readers.record(
            dict.fromkeys(("src", "dest", "templates", "pull_secret"), readers.line), required=("src", "dest")
        )
    )

    def act(self, session: TaskSession, options: Json) -> Json:
        src, dest, templates, pull_secret = (
            options["src"],
            options["dest"],
            options.get("templates"),
            options.get("pull_secret"),
        )
        with notes.one_host_at_a_time():
            return machine_config.render(session, src, dest, templates, pull_secret, session.diff_mode)
