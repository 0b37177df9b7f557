"""The planner of a join, which may also found a cluster or replace nodes. Read `plan` from the top to follow a host."""

from collections.abc import Mapping
from dataclasses import replace

from ...module_utils.errors import JoinError, Problem, collecting
from ...module_utils.protocol import ReadyCheck
from ..deliveries import DELIVERIES, ssh
from ..deliveries.script import Join
from ..model import Host, Payload
from ..model.lazy import Lazy
from ..model.ledger import Reservation
from ..model.plan import Action, HostPlan, Plan
from . import diagnosis, etcd, founding, join_steps, membership, node_spec, removal, removal_steps, requests
from .credentials import TokenPlanner, reservations
from .plan_input import Outside, PlanInput

_KEPT_BYTES = 200_000


def read_settings(inputs: PlanInput) -> PlanInput:
    """Once the distribution is known, it has its say on each host's settings."""
    selection = inputs.selection
    hosts, notes, problems = [], {}, dict(selection.problems)
    for host in selection.hosts:
        try:
            if host.name not in problems:
                host, notes[host.name] = inputs.distribution.read_settings(host)
        except JoinError as error:
            problems[host.name] = list(error.problems)
        hosts.append(host)
    return replace(inputs, selection=replace(selection, hosts=hosts, problems=problems), notes=notes)


def plan(inputs: PlanInput, outside: Outside) -> Plan:
    if inputs.cluster.founder:
        founding.settle(inputs)
    rows = membership.classify(inputs)
    if inputs.cluster.mixed_versions and any(row.joins for row in rows):
        cause = f"the cluster is half upgraded: its control planes have {' and '.join(inputs.cluster.mixed_versions)}"
        return Plan(rows, [Problem(cause, "finish that first, with update_nodes and kubejoin_upgrade")])
    reserved = reservations(inputs)
    control_planes = [row.host for row in rows if row.joins and row.host.is_control_plane]
    for row in rows:
        if row.joins and inputs.is_replaced(row.host):
            removal.for_replacement(row, inputs)
            if row.removal and row.removal.node:
                # The old token is in the old machine's user-data.
                reserved.pop(row.host.name, None)
        if row.joins:
            node_spec.specify(row, inputs, reserved.get(row.host.name, {}))
    membership.check_names(rows, inputs)
    diagnosis.between_hosts(rows, inputs)

    tokens = TokenPlanner(inputs, outside)
    problems = [*inputs.problems, *etcd.problems(rows, inputs), *removal.problems_of_leaving(rows, inputs)]
    problems += tokens.share(control_planes)
    for row in rows:
        if row.joins:
            _pack(row, inputs, outside, tokens, reserved.get(row.host.name, {}))
        elif row.action is Action.NEW_TOKEN:
            _pack_new_token(row, inputs, tokens)
        if any(problem.host == row.host.name for problem in problems):
            row.action = Action.BLOCKED
    if not_read := ", ".join(sorted(inputs.selection.not_read)):
        for row in (row for row in rows if row.joins):
            row.notes.append(f"these settings of another tool are not read: {not_read}; see docs/moving.md")
    tokens.keep_founding_token()

    result = Plan(rows, problems, lease_wait=_lease_wait(rows, inputs))
    if not result.stopped:
        result.stages = [*removal_steps.stages(rows, inputs), *join_steps.stages(rows, inputs, tokens, outside.now)]
    return result


def _lease_wait(rows: list[HostPlan], inputs: PlanInput) -> int:
    """etcd takes one new member at a time, so two runs' control planes would make each other fail."""
    has_api = inputs.cluster.live and not any(row.joins_now and row.host.founds for row in rows)
    waits = [row.host.settings.join_timeout for row in rows if has_api and row.joins_now and row.host.is_control_plane]
    return max([removal_steps.lease_wait(rows), *waits])


def _pack(row: HostPlan, inputs: PlanInput, outside: Outside, tokens: TokenPlanner, reserved: Reservation) -> None:
    cluster, distribution, host = inputs.cluster, inputs.distribution, row.host
    problems: list[Problem] = []
    with collecting(problems):
        credentials = tokens.credentials_for(row, reserved)
        if row.spec:
            required = distribution.required_address(host, cluster)
            join = Join(row.spec, cluster, distribution.bootstrap(row.spec, cluster, credentials), required)
            row.payload = payload = DELIVERIES[host.settings.via].pack(join)
            row.notes += [payload.note] if payload.note else []
            if payload.job and not cluster.live:
                payload.job["ready_check"] = _ready_check(host, inputs)
            if payload.files and not inputs.problems and outside.has_files(host.name, payload.files):
                row.action = Action.WAIT
            if sum(map(len, payload.files.values())) > _KEPT_BYTES:
                row.payload = replace(payload, files=_made_again(join, payload))
    if problems:
        row.payload = None
        row.block(*problems)


def _made_again(join: Join, payload: Payload) -> Mapping[str, bytes]:
    """Hundreds of hosts with one large file would not fit in memory."""
    small = {name: content for name, content in payload.files.items() if len(content) < _KEPT_BYTES}
    delivery = DELIVERIES[join.spec.settings.via]
    return Lazy([*payload.files], lambda name: small[name] if name in small else delivery.pack(join).files[name])


def _pack_new_token(row: HostPlan, inputs: PlanInput, tokens: TokenPlanner) -> None:
    host, cluster, part = row.host, inputs.cluster, inputs.distribution.credentials
    problems: list[Problem] = []
    with collecting(problems):
        [chosen], _ = node_spec.registration_of(host, inputs.facts_of(host), inputs, {})
        row.address, row.why = str(chosen.endpoint), "its certificate is gone or refused, and its token has served"
        renewal = inputs.distribution.require(part.new_token if part else None, "new tokens")
        work = renewal(host, cluster, tokens.credentials_for(row, {}).token)
        row.payload = Payload(script=ssh.member_job(host, row.name, cluster, work, chosen.endpoint))
    row.block(*problems)


def _ready_check(host: Host, inputs: PlanInput) -> ReadyCheck:
    """With no way to the API from here, the host watches its own Node."""
    probe = requests.probe_request(host, inputs)
    return ReadyCheck(
        layout=probe["layout"],
        ca_cert=probe["ca_cert"],
        api_servers=probe["api_servers"],
        seconds=host.settings.join_timeout,
    )
