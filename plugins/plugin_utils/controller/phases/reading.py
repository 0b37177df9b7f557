"""The phases that change nothing: select, observe, survey, probe, inspect and plan."""

from __future__ import annotations

import random
import time

from ....module_utils.calls import Json
from ....module_utils.errors import JoinError, Problem, collecting, raise_all, refuse, within
from ...model import Node, Role
from ...planning import finding, founding, planner, questions, report, selection
from ...planning.finding import Sighting
from ...planning.plan import Action, Plan, Situation
from ..cluster_login import kubeconfig_way
from ..output_folder import OutputFolder, differs
from ..session import Session, call_cluster
from .handover import (
    ENROLLED,
    FACTS,
    HOSTS,
    INSPECTION,
    JOB,
    PROBE_REQUEST,
    SEARCH,
    SITUATION,
    SKIPPED,
    WORK,
    Search,
    Work,
)


def enrol(session: Session) -> Json:
    """In a user's play, only the hosts that reach this task take part: the role may have a `when`."""
    session.store.put(ENROLLED.of(session.host), True)
    return {}


def select(session: Session, role: Role | None, removing: bool) -> Json:
    store, in_users_play = session.store, session.store.get(ENROLLED.of(session.host))
    batch = [name for name in session.batch if not in_users_play or store.get(ENROLLED.of(name))]
    store.clear()
    chosen = selection.select(session, batch, role, session.read_file, removing)
    if not chosen.hosts:
        session.show("Summary: no host of this run is a node to join.")
        return {}
    if len(chosen.problems) == len(chosen.hosts):
        raise JoinError(*chosen.all_problems)
    kubeconfig = kubeconfig_way(session, chosen.common.kubeconfig, "kubejoin_kubeconfig")
    declared = None if removing else finding.declared(chosen)
    store.put(
        SEARCH,
        Search(chosen, kubeconfig, OutputFolder(chosen.common.output_dir), Sighting(declared) if declared else None),
    )
    store.put(HOSTS.of("sources"), [] if declared else ["localhost"] if kubeconfig else finding.sources(chosen))
    # Tasks that run once need some host to run for.
    store.put(HOSTS.of("probe"), [host.name for host in chosen.hosts if host.over_ssh] or [chosen.hosts[0].name])
    return {}


def observe(session: Session) -> Json:
    """Called for each source in turn. The first that answers is read; a later one is asked only if in doubt."""
    search = session.store.get(SEARCH)
    if search is None:
        return SKIPPED
    source = finding.CONTROLLER if search.kubeconfig else session.delegate
    if search.seen and not finding.needs_second_opinion(source, search.selection, search.seen):
        return SKIPPED
    request = finding.observe_request(search.selection.hosts, search.kubeconfig, search.selection.common.leaving)
    call, arguments = ("trusted_ca", {"ways": request["ways"]}) if search.seen else ("observe", request)
    try:
        answer = call_cluster(session, source, call, arguments)
    except JoinError as error:
        search.answers[source] = error
    else:
        search.answers[source] = None
        try:
            if search.seen:
                finding.check_second_opinion(answer["ca_cert"], search.seen)
            elif answer["way"]:
                search.seen = finding.sighting(answer, request, source, search.selection.common)
            elif answer["traces"]:
                search.answers[source] = refuse(f"has no admin kubeconfig, but is not empty: {answer['traces'][0]}")
        except JoinError as error:
            search.answers[source] = error
            # What our own unfinished founding has left need not be readable yet.
            search.problems += error.about(source).problems if search.selection.common.create != [source] else ()
    session.store.put(SEARCH, search)
    return {}


def survey(session: Session) -> Json:
    store = session.store
    search = store.get(SEARCH)
    if search is None:
        return SKIPPED
    situation = planner.survey(_found_or_founded(search))
    with within("kubejoin_airgap_dir"):
        folders = {host.settings.airgap_dir for host in situation.selection.hosts}
        situation.folders = {name: session.list_folder(name) for name in folders if name}
    for host in situation.selection.hosts:
        if host.over_ssh and host.name not in situation.selection.problems:
            store.put(PROBE_REQUEST.of(host.name), questions.probe_request(host, situation))
    store.put(SEARCH, search)
    store.put(SITUATION, situation)
    store.put(
        HOSTS.of("source"),
        [situation.seen.source] if situation.seen.source and not search.kubeconfig else ["localhost"],
    )
    return {}


def _found_or_founded(search: Search) -> Situation:
    chosen = search.selection
    raise_all(search.problems)
    if chosen.common.create:
        ledger = search.folder.ledger(None)
        if founding.is_wanted(chosen, search.seen, ledger):
            return founding.begin(chosen, search.answers, ledger, int(time.time()), random.SystemRandom())
    if search.seen is None:
        raise JoinError(*finding.not_found(search.answers).problems, *chosen.all_problems)
    return Situation(chosen, search.seen)


def probe(session: Session) -> Json:
    request = session.store.get(PROBE_REQUEST.of(session.host))
    if request is None:
        return SKIPPED
    try:
        facts: Json | JoinError = session.run_module("_probe", "probe", request)
    except JoinError as error:
        facts = error
    session.store.put(FACTS.of(session.host), facts)
    return {}


def _situation(session: Session) -> Situation | None:
    situation = session.store.get(SITUATION)
    if situation is None:
        return None
    hosts, problems = situation.selection.hosts, situation.selection.problems
    lost = JoinError(Problem("the probe did not run on this host", "mend the error above, and run again"))
    probed = [host.name for host in hosts if host.over_ssh and host.name not in problems]
    situation.facts = {name: session.store.get(FACTS.of(name)) or lost for name in probed}
    situation.forks = session.forks
    return situation


def inspect(session: Session) -> Json:
    """Its task has no_log, which would hide an error too. So the plan reports it."""
    session.require_no_log()
    situation = _situation(session)
    request = situation and questions.inspect_request(situation)
    if not situation or not request:
        return SKIPPED
    try:
        session.store.put(INSPECTION, call_cluster(session, situation.seen.source, "inspect", request))
    except JoinError as error:
        session.store.put(INSPECTION, error.about(situation.seen.source))
    return {}


def plan(session: Session) -> Json:
    situation, search = _situation(session), session.store.get(SEARCH)
    if situation is None or search is None:
        return SKIPPED
    inspection = session.store.get(INSPECTION)
    if isinstance(inspection, JoinError):
        raise inspection
    if inspection:
        situation.inspection = inspection
        situation.seen.nodes.update({node["name"]: Node(**node) for node in inspection["nodes"]})
    folder, problems = search.folder, list[Problem]()
    if not situation.cluster.founder and any(not host.over_ssh for host in situation.selection.hosts):
        with collecting(problems):
            situation.ledger = folder.ledger(situation.cluster.authority)

    decided = planner.plan(situation, session.read_file, int(time.time()), random.SystemRandom())
    decided.problems += problems
    for row in decided.hosts:
        files = folder.paths(row.host.name, row.parcel.files) if row.parcel and not problems else {}
        if files and not any(differs(path, content) for path, content in files.items()):
            row.action = Action.WAIT
    session.show(report.plan_text(decided, situation.seen))
    if decided.stopped:
        raise JoinError(*report.blockers(decided))
    _hand_over(session, decided, situation, folder)
    has_work = (
        decided.writes or decided.stale or decided.pool_nodes or any(row.action not in _IDLE for row in decided.hosts)
    )
    return {"changed": bool(session.check_mode and has_work), "plan": [report.row_data(row) for row in decided.hosts]}


_IDLE = (Action.MEMBER, Action.WAIT, Action.ABSENT, Action.BLOCKED)


def _hand_over(session: Session, decided: Plan, situation: Situation, folder: OutputFolder) -> None:
    store, busy = session.store, list[str]()
    for row in decided.hosts:
        if row.host.over_ssh and (row.is_applied or row.problems or (row.eviction and row.eviction.wipe)):
            # An unfinished control plane may hold etcd's one place for a learner, so it goes first.
            busy.insert(0 if row.action is Action.RESUME else len(busy), row.host.name)
            store.put(JOB.of(row.host.name), row)
        # What is kept for the whole run need not carry these.
        row.spec = None
        if row.host.over_ssh:
            row.parcel = None
    store.put(WORK, Work(decided, situation.seen, folder))
    store.put(HOSTS.of("work"), busy or [session.host])
