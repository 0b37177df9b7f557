from __future__ import annotations

from ..module_utils.calls import Json
from ..plugin_utils.controller.adapter.action import Action
from ..plugin_utils.controller.adapter.task_session import TaskSession
from ..plugin_utils.controller.modules import steps
from ..plugin_utils.inputs import formats, readers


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
        if options.get("state") == "absent":
            return steps.revoke_tokens(session, name, kubeconfig)
        return steps.ensure_token(session, name, options.get("ttl", 900), kubeconfig)
