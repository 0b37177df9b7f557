"""The planner that changes nothing: how each member is, and what nothing in the inventory accounts for."""

from ...module_utils.errors import Problem, collecting
from ...module_utils.protocol import EtcdMember
from ..distributions.parts import DirectEtcd
from ..model import Node, host_id, tokens
from ..model.member import Member
from ..model.plan import Action, HostPlan, Plan
from ..model.result import HostStatus, Unaccounted
from . import drift, etcd, expiry, members
from .plan_input import Outside, PlanInput


def plan(inputs: PlanInput, outside: Outside) -> Plan:
    found = members.find(inputs.selection.hosts, inputs)
    etcd_members = members.etcd_members(found, inputs)
    rows = [_row(member, etcd_members, inputs, outside.now) for member in found]
    unaccounted = _unaccounted(found, etcd_members or [], inputs)
    problems = [*inputs.problems, *_of_cluster(found, etcd_members, inputs)]
    problems += [p for name in unaccounted.nodes for p in _of_readiness(inputs.state.nodes[name])]
    if mixed := inputs.cluster.mixed_versions:
        problems.append(Problem(f"the control planes have {' and '.join(mixed)}", "finish their upgrade"))
    return Plan(rows, problems, unaccounted=unaccounted)


def _row(member: Member, etcd_members: list[EtcdMember] | None, inputs: PlanInput, now: int) -> HostPlan:
    host, nodes, status = member.host, member.nodes, HostStatus()
    row = HostPlan(host, Action.MEMBER if nodes else Action.ABSENT, member.node.name if member.node else "")
    row.status, row.problems = status, list(member.problems)
    if not nodes:
        status.drift = ["it is not in the cluster"] * (not host.settings.pool)
        return row
    status.ready = all(node.ready for node in nodes)
    status.version = ", ".join(sorted({node.version for node in nodes}))
    status.runtime = ", ".join(sorted({node.runtime for node in nodes}))
    row.notes += [f"the pool has {len(nodes)} Nodes"] * host.settings.pool
    for node in nodes:
        row.problems += _of_readiness(node) + _unfinished(node, member)
        row.notes += _notes(node, member)
        with collecting(row.problems):
            if host.name not in inputs.selection.problems:
                status.drift += map(str, drift.of(host, node, member.facts, inputs.distribution))
    status.drift = list(dict.fromkeys(status.drift))
    if member.is_control_plane:
        row.problems += _of_control_plane(member, status, etcd_members, inputs)
    if member.facts and (ends := expiry.of_host(member.facts)):
        status.certificates_expire = tokens.timestamp(ends[0].at)
        row.problems += [_ending(ends[0], now, inputs)] * (ends[0].at < now + expiry.SOON)
    return row


def _of_readiness(node: Node) -> list[Problem]:
    cause = f"the Node {node.name} is not Ready: {node.not_ready_because}"
    return [] if node.ready else [Problem(cause, "check the machine, and its kubelet's journal")]


def _unfinished(node: Node, member: Member) -> list[Problem]:
    what = "upgrade" if member.facts and member.facts["upgrade"] else node.cordoned_for
    how = f"with kubejoin_{what} as before" if what in ("upgrade", "reboot") else "again"
    return [Problem(f"its {what} is under way, or has stopped half way", f"run update_nodes {how}")] if what else []


def _notes(node: Node, member: Member) -> list[str]:
    if node.leaving:
        return ["its removal was begun and not finished"]
    if node.joined_as and not node.finished:
        return ["its join is not finished: run join_cluster"]
    return ["it is cordoned"] * node.is_cordoned


def _ending(end: expiry.Expiry, now: int, inputs: PlanInput) -> Problem:
    if end.user == "authority":
        fix = "rotate that CA, as Kubernetes' manual describes"
    elif end.user == "serving":
        fix = "approve its kubelet's request, which `kubectl get csr` shows"
    elif inputs.distribution.upkeep:
        fix = "run update_nodes with -e kubejoin_renew=<hosts>"
    else:
        fix = f"restart {inputs.distribution.name} there, which renews it"
    return Problem(f"{end.path} {'ended' if end.at < now else 'ends'} on {tokens.timestamp(end.at)[:10]}", fix)


def _of_control_plane(
    member: Member, status: HostStatus, etcd_members: list[EtcdMember] | None, inputs: PlanInput
) -> list[Problem]:
    problems = []
    if own := member.among(etcd_members or []):
        state = "learner" if own["learner"] else "leader" if own["leads"] else "member"
        status.etcd = state if own["healthy"] else "unhealthy"
    elif etcd_members and isinstance(etcd.access(inputs), DirectEtcd):
        status.etcd = "missing"
        problems.append(Problem("it has no etcd member", "remove it with remove_nodes, and join it again"))
    if member.node and inputs.survey["api_servers"].get(member.node.name) is False:
        problems.append(Problem("its API server does not answer, or is not ready", "read /var/log/pods there"))
    return problems


def _of_cluster(found: list[Member], etcd_members: list[EtcdMember] | None, inputs: PlanInput) -> list[Problem]:
    if etcd_members is None and any(member.facts and member.is_control_plane for member in found):
        return [Problem("etcd cannot be read on any control plane", "check its pods and its certificates")]
    fix = "bring it back, or replace or remove its host"
    return [
        Problem(f"etcd is degraded: {etcd.title(each)} {'does not vote' if each['healthy'] else 'is down'}", fix)
        for each in etcd_members or ()
        if each["learner"] or not each["healthy"]
    ]


def _unaccounted(found: list[Member], etcd_members: list[EtcdMember], inputs: PlanInput) -> Unaccounted:
    """Under --limit, a host outside the run may be any Node."""
    selection = inputs.selection
    joined = {member.host.id for member in found if member.node and member.node.finished}
    stale = [
        issued.path.rpartition("/")[2]
        for issued in inputs.state.tokens
        if all(
            each in joined or each not in selection.inventory_ids for each in issued.holders or [host_id(issued.host)]
        )
    ]
    if not selection.is_whole:
        return Unaccounted(tokens=stale)
    names = {node.name for member in found for node in member.nodes}
    ids = {own["id"] for member in found if (own := member.among(etcd_members))}
    return Unaccounted(
        nodes=sorted(inputs.state.nodes.keys() - names),
        etcd_members=[each["name"] or each["id"] for each in etcd_members if each["id"] not in ids],
        tokens=stale,
    )
