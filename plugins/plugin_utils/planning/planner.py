"""The only place that decides. Pure: the time and the source of randomness are passed in."""

from __future__ import annotations

import copy
import random
from dataclasses import replace

from ...module_utils.calls import Json
from ...module_utils.errors import JoinError, Problem, collecting
from ..deliveries import DELIVERIES
from ..deliveries.script import Join
from ..distributions.base import Applicant
from ..inputs.provisioning import ReadFile
from ..model import Host
from . import credentials, diagnosis, etcd, eviction, founding, membership, node_spec, questions
from .credentials import Issuer
from .plan import Action, HostPlan, Plan, Situation


def survey(situation: Situation) -> Situation:
    """Once the distribution is known, it has its say on each host's settings."""
    selection, distribution = situation.selection, situation.distribution
    hosts, notes, problems = [], {}, dict(selection.problems)
    for host in selection.hosts:
        try:
            if host.name not in problems:
                host, notes[host.name] = distribution.absorb(host)
        except JoinError as error:
            problems[host.name] = list(error.problems)
        hosts.append(host)
    return replace(situation, selection=replace(selection, hosts=hosts, problems=problems), notes=notes)


def plan(situation: Situation, read_file: ReadFile, now: int, chance: random.Random) -> Plan:
    if situation.selection.common.remove:
        return eviction.plan_removal(situation)
    if situation.cluster.founder:
        founding.settle(situation)
    rows = membership.classify(situation)
    reserved = credentials.reservations(situation)
    control_planes = [row.host for row in rows if row.joins and row.host.is_control_plane]
    for row in rows:
        if row.joins and row.host.name in (situation.selection.common.replace or ()):
            eviction.for_replacement(row, situation)
            if row.eviction and row.eviction.node:
                # The old token is in the old machine's user-data.
                reserved.pop(row.host.name, None)
        if row.joins:
            node_spec.specify(row, situation, {} if row.host.over_ssh else reserved.get(row.host.name, {}))
    membership.check_names(rows, situation)

    diagnosis.between_hosts(rows, situation)
    result = Plan(rows, copy.deepcopy(situation.ledger), etcd.problems(rows, situation))
    if any(row.eviction for row in rows):
        result.problems += eviction.problems_of_leaving(rows, situation)
    result.ledger.cluster = list(situation.cluster.authority.pins)
    issuer = Issuer(result, situation, now, chance)
    issuer.share(control_planes, read_file)
    for row in sorted(rows, key=lambda row: not row.host.is_control_plane):
        if row.joins:
            _pack(row, result, situation, issuer, reserved.get(row.host.name, {}))
        if situation.cluster.live and row.action is not Action.BLOCKED:
            _arrange_finish(row, result, situation, issuer)
        if any(problem.host == row.host.name for problem in result.problems):
            row.action = Action.BLOCKED
    issuer.keep_founding_token()
    if situation.cluster.founder:
        founding.complete(result, situation.cluster, now)
    return result


def _pack(row: HostPlan, result: Plan, situation: Situation, issuer: Issuer, reserved: Json) -> None:
    cluster, host, spec = situation.cluster, row.host, row.spec
    distribution = situation.distribution
    problems: list[Problem] = []
    writes_before = len(result.writes)
    with collecting(problems):
        issued = issuer.issue(row, reserved)
        if spec:
            required = tuple(distribution.required_addresses(host, cluster))
            join = Join(spec, cluster, distribution.bootstrap(spec, cluster, issued), required)
            row.parcel = DELIVERIES[host.settings.via].pack(join)
            row.notes += filter(None, [row.parcel.note])
            if row.parcel.request:
                row.parcel.request["await_ready"] = None if cluster.live else _readiness_check(host, situation)
    if problems:
        del result.writes[writes_before:]
        row.grant = None
        row.block(*problems)


def _readiness_check(host: Host, situation: Situation) -> Json:
    """With no way to the API from here, the host watches its own Node."""
    probe = questions.probe_request(host, situation)
    return {**{key: probe[key] for key in ("layout", "ca_cert", "api_servers")}, "seconds": host.settings.join_timeout}


def _arrange_finish(row: HostPlan, result: Plan, situation: Situation, issuer: Issuer) -> None:
    host, current = row.host, row.grant and row.grant.path
    distribution = situation.distribution
    earlier = [grant.path for grant in issuer.grants[host.name] if grant.path != current]
    if row.action in (Action.MEMBER, Action.RENDER):
        result.stale += earlier
    # A join over SSH has checked the API server on the host itself.
    pod = distribution.healthy_pod if host.is_control_plane and not host.over_ssh else ""
    finishing = {
        "host": host.name,
        "id": host.id,
        "name": row.name,
        "control_plane": host.is_control_plane,
        "labels": node_spec.late_labels(host, situation.cluster),
        "revoke": [*earlier, *filter(None, [current])],
        "healthy_pod": pod,
        "awaited": host.over_ssh or host.settings.wait_for_first_boot,
    }
    if host.settings.pool:
        new = [node.name for node in situation.seen.nodes.values() if node.joined_as == host.id and not node.finished]
        result.pool_nodes += [
            {**finishing, "host": f"{host.name}/{n}", "name": n, "revoke": [], "awaited": False} for n in new
        ]
    elif row.action is Action.MEMBER:
        return
    elif distribution.admits:
        grants = [row.grant] if row.grant else issuer.grants[host.name]
        known = (row.name, host.ssh_address.lower(), *(host.settings.node_ip or ()), host.settings.external_ip or "")
        row.applicant = Applicant(
            row.name, frozenset(filter(None, known)), min((grant.since for grant in grants), default=0)
        )
        row.finishing = finishing
    elif row.action is not Action.RENDER or finishing["awaited"]:
        row.finishing = finishing
