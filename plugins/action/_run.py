"""A whole run, for all its hosts, in one task."""

from ..module_utils.protocol import Json
from ..plugin_utils.inputs import readers
from ..plugin_utils.model.result import HostResult, RunResult
from ..plugin_utils.planning import standalone
from ..plugin_utils.run import operation, report
from ..plugin_utils.run.adapter import notes
from ..plugin_utils.run.adapter.action import Action
from ..plugin_utils.run.adapter.hosts import AnsibleHosts, run_to_end
from ..plugin_utils.run.adapter.task_session import TaskSession


class ActionModule(Action):
    options = staticmethod(
        readers.record(
            {
                "operation": readers.one_of(*operation.OPERATIONS),
                "role": lambda value, path: standalone.role(value, path) if value else None,
            },
            required=["operation"],
        )
    )

    def act(self, session: TaskSession, options: Json) -> Json:
        session.require_lockstep()
        # In a user's play, only the hosts that have reached the role take part: it may have a `when`.
        enrolled = notes.take_enrolled()
        batch = [name for name in session.batch if name in enrolled or not enrolled]
        result = run_to_end(
            operation.run(session, AnsibleHosts(session), batch, options["operation"], options.get("role"))
        )

        with_a_task = batch if enrolled else _worth_a_task(result) or [session.host]
        statuses = {name: _status(result, name, session) for name in with_a_task}
        notes.keep_statuses(statuses)
        # A change that no host of those shows counts for this task, so that the recap has it.
        has_change = any(own.changed for own in (result.cluster, *result.hosts.values()))
        changed = has_change and not any(status["changed"] for status in statuses.values())
        data = report.data(result, session.earlier_results)
        notes.keep_results(report.with_latest(session.earlier_results, result))
        stats = {"data": {"kubejoin_result": data}, "per_host": False, "aggregate": False}
        return {"changed": changed, "result": data, "ansible_stats": stats}


def _worth_a_task(result: RunResult) -> list[str]:
    """A task costs time for each host, and there may be thousands that only get user-data. One of those will do."""
    noted = [own for own in result.hosts.values() if own.changed or own.problems]
    # One that has failed stands for the others, unless none has.
    unreached = sorted((own for own in noted if not own.is_reached), key=lambda own: not own.problems)
    return [own.host for own in (*(own for own in noted if own.is_reached), *unreached[:1])]


def _status(result: RunResult, name: str, session: TaskSession) -> notes.HostStatus:
    own = result.hosts.get(name) or HostResult(name)
    problems = [*result.cluster.problems, *own.problems]
    if not (problems or result.is_stopped):
        return {"changed": own.changed, "failure": ""}
    if not session.shows_text and problems:
        return {"changed": own.changed, "failure": "\n".join(map(str, problems))}
    return {"changed": own.changed, "failure": "see the blockers and problems above, or in kubejoin_result"}
