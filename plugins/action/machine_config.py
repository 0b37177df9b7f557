from __future__ import annotations

from ..module_utils.calls import Json
from ..plugin_utils.controller.adapter.action import Action
from ..plugin_utils.controller.adapter.task_session import TaskSession
from ..plugin_utils.controller.modules import machine_config
from ..plugin_utils.inputs import readers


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
        with session.store.locked():
            return machine_config.render(session, src, dest, templates, pull_secret, session.diff_mode)
