"""The plan and the summary, as text for people."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from ...module_utils.calls import Json
from ...module_utils.errors import Problem, scrub
from .finding import CONTROLLER, Sighting
from .plan import Action, HostPlan, Plan

_HOSTS_NAMED = 5


def row_data(row: HostPlan) -> Json:
    name = row.name or ("(at boot)" if row.joins else "")
    values = (row.host.name, str(row.host.role), row.action.value, name, row.address, row.why)
    return dict(zip(("host", "role", "action", "name", "address", "why"), values, strict=True))


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    lines = [headings, *([" ".join(cell.split()) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines] if rows else []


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


def _section(title: str, lines: Sequence[str]) -> list[str]:
    return ["", title, *(f"- {line}".replace("\n", "\n  ") for line in lines)] if lines else []


def blockers(plan: Plan) -> list[Problem]:
    return [*plan.problems, *(replace(problem, host=row.host.name) for row in plan.hosts for problem in row.problems)]


def plan_text(plan: Plan, seen: Sighting) -> str:
    cluster = seen.cluster
    origin = {"": "as declared", CONTROLLER: "read with the kubeconfig"}.get(seen.source, f"read from {seen.source}")
    origin = f"to be founded on {cluster.founder}" if cluster.founder else origin
    title = f"Plan for the {cluster.distribution} cluster {cluster.version} at {cluster.address}, {origin}"
    table = _table(("HOST", "ROLE", "ACTION", "NAME", "ADDRESS", "WHY"), [[*row_data(r).values()] for r in plan.hosts])
    notes = grouped(Problem(note, host=row.host.name) for row in plan.hosts for note in row.notes)
    return scrub(
        "\n".join([title, "", *table, *_section("Notes", notes), *_section("Blockers", grouped(blockers(plan)))])
    )


def stopped_text(problems: Iterable[Problem]) -> str:
    return "\n".join(["Summary: stopped, and nothing was changed.", *(f"- {line}" for line in grouped(problems))])


def check_text(plan: Plan) -> str:
    counts = Counter(row.action.value for row in plan.hosts)
    return f"Summary: a check, so nothing was changed. Planned: {_counted(counts)}."


def summary_text(plan: Plan, outcomes: Mapping[str, tuple[str, str]], problems: Iterable[Problem]) -> str:
    """`outcomes` has a word and a detail for each host."""
    rows = [[row.host.name, *outcomes[row.host.name]] for row in plan.hosts if row.action is not Action.MEMBER]
    counts = Counter(word for word, _ in outcomes.values())
    table = _table(("HOST", "RESULT", "DETAIL"), rows)
    lines = [
        f"Summary: {_counted(counts)}.",
        *([""] if table else []),
        *table,
        *_section("Problems", grouped(problems)),
    ]
    return scrub("\n".join(lines))


def _counted(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {word}" for word, count in counts.items()) or "no hosts"
