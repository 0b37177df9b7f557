"""Runs one phase of a join. The role `_join` puts them in order."""

from __future__ import annotations

from ..module_utils.calls import Json
from ..module_utils.errors import JoinError
from ..plugin_utils.controller.adapter.action import Action
from ..plugin_utils.controller.adapter.task_session import TaskSession
from ..plugin_utils.controller.phases import finishing, joining, reading, removing, summary
from ..plugin_utils.inputs import readers
from ..plugin_utils.planning import report, standalone

_PHASES = {
    phase.__name__: phase
    for phase in (
        reading.enrol,
        reading.observe,
        reading.survey,
        reading.probe,
        reading.inspect,
        reading.plan,
        joining.issue,
        finishing.finish,
        removing.fence,
        removing.evict,
        removing.drain,
        removing.wipe,
        removing.forget,
        summary.summarise,
    )
}


class ActionModule(Action):
    options = staticmethod(
        readers.record(
            {
                "name": readers.one_of("select", "join", *_PHASES),
                "removing": readers.boolean,
                "role": lambda value, path: standalone.role(value, path) if value else None,
            },
            required=["name"],
        )
    )

    def act(self, session: TaskSession, options: Json) -> Json:
        try:
            if options["name"] == "select":
                session.require_lockstep()
                return reading.select(session, options.get("role"), options.get("removing", False))
            if options["name"] == "join":
                return joining.join(session, options["role"])
            return _PHASES[options["name"]](session)
        except JoinError as error:
            # Only the phases that read let an error out.
            session.store.clear()
            return {"failed": True, "msg": report.stopped_text(error.problems)}
