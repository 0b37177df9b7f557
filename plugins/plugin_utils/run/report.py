"""A run's result, as text for people and as JSON for programs."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ...module_utils.errors import Problem, refuse, scrub, within
from ...module_utils.files import write_all
from ...module_utils.protocol import Json
from ..model.cluster import CONTROLLER
from ..model.plan import Action
from ..model.result import HostResult, Outcome, RunResult, Unaccounted

FORMAT = 1
_HOSTS_NAMED = 5
_NAMED_AT_BOOT = (Action.RENDER.value, Action.WAIT.value)


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    lines = [headings, *([" ".join(cell.split()) for cell in row] for row in rows)]
    # A column that is empty throughout is left out.
    lines = [*zip(*(column for column in zip(*lines, strict=True) if any(column[1:])), strict=True)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return ["", *("  ".join(map(str.ljust, line, widths, strict=False)).rstrip() for line in lines)] if rows else []


def grouped(problems: Iterable[Problem]) -> list[str]:
    """One line for a problem, however many hosts have it."""
    hosts = defaultdict(list)
    for problem in problems:
        hosts[replace(problem, host="")].append(problem.host)
    lines = []
    for problem, names in hosts.items():
        more = f" and {len(names) - _HOSTS_NAMED} more" if len(names) > _HOSTS_NAMED else ""
        lines.append(str(replace(problem, host=", ".join(filter(None, names[:_HOSTS_NAMED])) + more)))
    return lines


def _section(title: str, problems: Iterable[Problem]) -> list[str]:
    lines = [f"- {line}".replace("\n", "\n  ") for line in grouped(problems)]
    return ["", title, *lines] if lines else []


def _all(result: RunResult) -> list[HostResult]:
    return [result.cluster, *result.hosts.values()]


def _notes(result: RunResult) -> list[Problem]:
    of_hosts = (Problem(note, host=own.host) for own in result.hosts.values() for note in own.notes)
    return [*map(Problem, result.plan_notes), *of_hosts]


def _status_lines(result: RunResult, unaccounted: Unaccounted) -> list[str]:
    statuses = [(own, own.status) for own in result.hosts.values() if own.status]
    readiness = {True: "Ready", False: "NOT READY", None: "no Node"}
    rows = [
        [
            *(own.host, own.node, readiness[each.ready], each.version or "", each.runtime or "", each.etcd or ""),
            *((each.certificates_expire or "")[:10], str(len(each.drift) or ("" if own.problems else "none"))),
        ]
        for own, each in statuses
    ]
    kinds = {"Nodes": unaccounted.nodes, "etcd members": unaccounted.etcd_members, "tokens": unaccounted.tokens}
    return [
        *_table(("HOST", "NODE", "STATE", "KUBELET", "RUNTIME", "ETCD", "CERTIFICATES END", "DRIFT"), rows),
        *_section("Drift", (Problem(text, host=own.host) for own, each in statuses for text in each.drift)),
        *_section("No host accounts for", (Problem(f"the {k} {', '.join(v)}") for k, v in kinds.items() if v)),
        *_section("Notes", _notes(result)),
        *_section("Problems", (problem for own in _all(result) for problem in own.blockers)),
    ]


def plan_text(result: RunResult) -> str:
    if result.state is None:
        return ""
    cluster, source = result.state.cluster, result.state.source
    if cluster.founder:
        origin = f"to be founded on {cluster.founder}"
    elif source == CONTROLLER:
        origin = "read with the kubeconfig"
    else:
        origin = f"read from {source}" if source else "as declared"
    title = f"the {cluster.distribution} cluster {cluster.version} at {cluster.address}, {origin}"
    if result.unaccounted:
        return scrub("\n".join([f"Status of {title}", *_status_lines(result, result.unaccounted)]))
    rows = []
    for own in result.hosts.values():
        name = own.node or ("(at boot)" if own.action in _NAMED_AT_BOOT else "")
        rows.append([own.host, own.role.replace("_", " "), own.action, name, own.address, own.why])
    lines = [
        f"Plan for {title}",
        *_table(("HOST", "ROLE", "ACTION", "NAME", "ADDRESS", "WHY"), rows),
        *_section("Notes", _notes(result)),
        *_section("Blockers", (problem for own in _all(result) for problem in own.blockers)),
    ]
    return scrub("\n".join(lines))


def _detail(own: HostResult) -> str:
    if own.outcome is Outcome.PARTLY_REMOVED:
        return f"{'; '.join(own.steps)}. The same command finishes it"
    return "; ".join(own.steps) if own.outcome is Outcome.NOT_REMOVED else own.detail


def _counted(words: Iterable[str]) -> str:
    return ", ".join(f"{count} {word}" for word, count in Counter(words).items())


def summary_text(result: RunResult) -> str:
    """It does not repeat the blockers that the plan has shown."""
    hosts, table = result.hosts.values(), list[str]()
    if result.is_stopped:
        title = f"stopped, and nothing {'more ' * any(own.changed for own in hosts)}was changed"
    elif result.unaccounted:
        count = sum(len(own.problems) for own in _all(result))
        title = f"{count} problem{'s' * (count > 1)}" if count else "healthy"
    elif result.title and not result.cluster.problems:
        title = f"a check, so nothing was changed. Otherwise {result.title}" if result.check_mode else result.title
    elif not hosts:
        title = "no host of this run is a node"
    elif result.check_mode:
        title = f"a check, so nothing was changed. Planned: {_counted(own.action for own in hosts)}"
    else:
        title = _counted(own.outcome.value for own in hosts)
        rows = [[own.host, own.outcome.value, _detail(own)] for own in hosts if own.outcome is not Outcome.MEMBER]
        table = _table(("HOST", "RESULT", "DETAIL"), rows)
    problems = [problem for own in _all(result) for problem in (own.failures if result.is_planned else own.problems)]
    notes = [line for note in result.cluster.notes for line in ("", note)]
    return scrub("\n".join([f"Summary: {title}.", *table, *_section("Problems", problems), *notes]))


def _problem_data(problem: Problem, host: str) -> Json:
    about = (problem.host if problem.host != host else "", problem.setting, problem.cause)
    return {"cause": scrub(": ".join(filter(None, about))), "fix": scrub(problem.fix)}


def _host_data(own: HostResult) -> Json:
    return {
        "host": own.host,
        "role": own.role,
        "node": own.node,
        "action": own.action,
        "result": own.outcome.value,
        "steps": own.steps,
        "notes": [scrub(note) for note in (*own.notes, own.detail) if note and note != f"as {own.node}"],
        "problems": [_problem_data(problem, own.host) for problem in own.problems],
        **({**vars(own.status), "drift": list(map(scrub, own.status.drift))} if own.status else {}),
    }


def _own_data(result: RunResult) -> Json:
    cluster = result.state and result.state.cluster
    return {
        "format": FORMAT,
        "check_mode": result.check_mode,
        "problems": [_problem_data(problem, "") for problem in result.cluster.problems],
        "cluster": cluster
        and {"distribution": cluster.distribution, "version": str(cluster.version), "endpoint": str(cluster.address)},
        "hosts": [_host_data(own) for own in result.hosts.values()],
        **({"unaccounted": vars(result.unaccounted)} if result.unaccounted else {}),
    }


def with_latest(earlier: Sequence[Json], result: RunResult) -> list[Json]:
    """The results of one playbook's roles and batches on this cluster, less those that this one outdates."""
    latest = _own_data(result)

    def still_counts(each: Json) -> bool:
        is_elsewhere = each["cluster"] and latest["cluster"] and each["cluster"] != latest["cluster"]
        return not is_elsewhere and any(host["host"] not in result.hosts for host in each["hosts"])

    return [*filter(still_counts, earlier), latest]


def data(result: RunResult, earlier: Sequence[Json] = ()) -> Json:
    parts = with_latest(earlier, result)
    problems = {json.dumps(problem): problem for part in parts for problem in part["problems"]}
    return {
        **parts[-1],
        "problems": [*problems.values()],
        "cluster": next(filter(None, (part["cluster"] for part in reversed(parts))), None),
        "hosts": [*{host["host"]: host for part in parts for host in part["hosts"]}.values()],
    }


def write(path: str | None, result: RunResult, earlier: Sequence[Json]) -> None:
    if not path:
        return
    file = Path(path).expanduser()
    with within("kubejoin_report"):
        if os.path.isdir(file) or any(map(os.path.isfile, file.parents)):
            raise refuse(f"{file} cannot be a file", "name a file, in a folder that you may write")
        write_all({file: (json.dumps(data(result, earlier), indent=1) + "\n").encode()})


def write_unfinished(path: str | None, result: RunResult, earlier: Sequence[Json]) -> None:
    """So that a run which is killed leaves no earlier run's success, and a bad path is found before any change."""
    unfinished = Problem("the run has not ended, or was killed", "run again")
    write(path, replace(result, cluster=HostResult("", failures=[unfinished])), earlier)
