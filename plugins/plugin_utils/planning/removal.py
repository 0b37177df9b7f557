"""The planner of a removal, and what goes with a replaced host. Only the hosts that the user has named get here."""

from collections import defaultdict
from fnmatch import fnmatchcase

from ...module_utils import leaving_rules
from ...module_utils.api_paths import NODES
from ...module_utils.errors import JoinError, Problem, collecting, raise_all, refuse
from ...module_utils.layout import KUBELET_ROOT
from ...module_utils.protocol import DrainCosts, HostFacts, Wipe, WipeJob
from ..distributions import vip
from ..model import Host
from ..model.plan import Action, HostPlan, Plan, Removal
from . import endpoint, etcd, membership, removal_steps
from .identification import Identity, identify
from .plan_input import Outside, PlanInput


def _wipe_job(host: Host, identity: Identity, facts: HostFacts, inputs: PlanInput) -> WipeJob:
    raise_all(Problem(**obstacle) for obstacle in facts["leaving"]["obstacles"])
    if not identity.member and (facts["claim"] or facts["identity"]["status"] != 404):
        etcd.require_room_for_an_unseen_voter(facts["leftovers"], inputs)
    cluster, part = inputs.cluster, inputs.distribution.require(inputs.distribution.hosts, "wipe")
    wipe = part.wipe(host, cluster, _is_control_plane(host, identity, inputs))
    wipe["stop"] = vip.REMOVAL + wipe["stop"]
    raise_all(_volumes_in_the_way(wipe, identity, inputs))
    return WipeJob(
        layout=part.layout(host, cluster),
        wipe=wipe,
        machine=facts["leaving"]["fingerprint"],
        cluster=cluster.authority.pins[0],
        node_uid=identity.node.uid if identity.node else "",
        ca_cert=cluster.authority.pem,
        seconds=host.settings.join_timeout,
    )


def _is_control_plane(host: Host, identity: Identity, inputs: PlanInput) -> bool:
    """The inventory's word counts only where there is no Node to go by."""
    facts = inputs.facts_of(host)
    if identity.member or (facts and facts["leaving"]["is_control_plane"]):
        return True
    return identity.node.is_control_plane if identity.node else host.is_control_plane


def _volumes_in_the_way(wipe: Wipe, identity: Identity, inputs: PlanInput) -> list[Problem]:
    own = {identity.name, *(identity.node.labels.values() if identity.node else ())}
    emptied = [f"{folder}/*" for folder in (KUBELET_ROOT, *wipe["folders"])]
    return [
        Problem(
            f"the wipe would delete {volume['path']}, the data of the PersistentVolume {volume['name']}",
            "move the data, and delete that PersistentVolume",
        )
        for volume in inputs.inspection["local_volumes"]
        if (not volume["nodes"] or own.intersection(volume["nodes"]))
        and any(fnmatchcase(f"{volume['path']}/", pattern) for pattern in emptied)
    ]


def _removal(host: Host, identity: Identity, inputs: PlanInput) -> Removal:
    part, node, member = inputs.distribution.hosts, identity.node, identity.member
    facts = inputs.facts_of(host) if identity.has_traces else None
    records = {path: inputs.inspection["objects"].get(path) for path in inputs.name_records(identity.name)}
    uids = {f"{NODES}/{node.name}": node.uid} if node else {}
    uids |= {path: record["metadata"]["uid"] for path, record in records.items() if record}
    is_alive = bool(facts or (node and node.ready) or (member and member["healthy"]))
    return Removal(
        node={"name": node.name, "uid": node.uid} if node else None,
        member=member,
        uids=uids,
        wipe=_wipe_job(host, identity, facts, inputs) if facts else None,
        fence=part.fence_script(host) if part and facts and member else "",
        may_be_ready=identity.may_be_ready and not inputs.is_replaced(host),
        takes_api_server=is_alive and _is_control_plane(host, identity, inputs),
    )


def _costs(removal: Removal, inputs: PlanInput) -> DrainCosts:
    return inputs.inspection["drain_costs"].get(removal.node_name, {"pods": {}, "budgets": []})


def for_replacement(row: HostPlan, inputs: PlanInput) -> None:
    problems: list[Problem] = []
    with collecting(problems):
        if not inputs.cluster.live:
            raise refuse(
                "a declared cluster cannot be changed", "reach it over SSH or with a kubeconfig", "kubejoin_replace"
            )
        identity = identify(row.host, inputs)
        if identity.node and identity.node.ready:
            fix = "leave it out if it has been replaced already; if it has just died, give the cluster a minute"
            raise refuse(f"its Node {identity.node.name} is Ready", fix, "kubejoin_replace")
        row.removal = _removal(row.host, identity, inputs)
        row.notes += [] if row.removal.is_empty else [f"first: {removal_steps.sentence(row, row.removal, inputs)}"]
        row.notes += _replacement_notes(row.host, identity, row.removal, inputs)
    row.block(*problems, about_identity=True)


def _replacement_notes(host: Host, identity: Identity, removal: Removal, inputs: PlanInput) -> list[str]:
    pods, node, facts = _costs(removal, inputs)["pods"], identity.node, inputs.facts_of(host)
    losses = {
        leaving_rules.EMPTY_DIR: "these pods lose their emptyDir data",
        leaving_rules.UNMANAGED_PODS: "no controller would create these pods again, should they be deleted",
    }
    notes = [f"{loss}: {', '.join(pods[kind])}" for kind, loss in losses.items() if kind in pods]
    if node and node.ips and (facts is None or membership.is_elsewhere(node, facts)):
        notes.append(
            f"the machine at {node.ips[0]} is not wiped: if it still exists, destroy it before it starts again"
        )
    return notes


def _for_removal(row: HostPlan, inputs: PlanInput) -> None:
    host, facts = row.host, inputs.facts_of(row.host)
    if host.settings.pool:
        fix = "list the one that is to go as a host of its own, with its Node's name in kubejoin_node_name"
        raise refuse("is a pool of many machines, not one", fix, "kubejoin_pool")
    if facts and (other := membership.other_cluster(host, facts, inputs)):
        raise JoinError(other)
    identity = identify(host, inputs)
    if facts and identity.has_traces and not (identity.node or membership.is_of_this_cluster(facts, inputs)):
        cause = f"holds files of a join, and nothing shows that it was to this cluster: {', '.join(facts['leftovers'])}"
        raise refuse(cause, "wipe it by hand, or wipe and join it with -e kubejoin_replace=<host>")
    row.removal = _removal(host, identity, inputs)
    row.action = Action.ABSENT if row.removal.is_empty else Action.REMOVE
    row.name = row.removal.node_name
    row.why = (
        removal_steps.sentence(row, row.removal, inputs) or "no Node or etcd member has its label, name or address"
    )
    if isinstance(failure := inputs.facts.get(host.name), JoinError):
        reason = failure.problems[0].cause.removeprefix("unreachable: ").rstrip(".")
        row.notes.append(f"it does not answer, so it is not reset: wipe it before it starts again ({reason})")
    elif row.action is Action.REMOVE and not host.delivery.reaches_host:
        row.notes.append("it is a first-boot host, so it is not reset: destroy the machine, which holds its keys")

    row.notes += leaving_rules.drain_notes(_costs(row.removal, inputs), host.settings.drain_allow)


def plan(inputs: PlanInput, outside: Outside) -> Plan:
    rows = [HostPlan(host, Action.REMOVE) for host in inputs.selection.hosts]
    for row in rows:
        problems = list(inputs.selection.problems.get(row.host.name, ()))
        with collecting(problems):
            if not problems:
                _for_removal(row, inputs)
        row.block(*problems, about_identity=True)
    about_cluster = [
        *problems_of_leaving(rows, inputs),
        *_endpoint_problems(rows, inputs),
        *endpoint.of_leaving(rows, inputs),
        *etcd.problems(rows, inputs),
    ]
    # Only now, so that a costly drain hides none of the cluster's own blockers.
    for row in rows:
        if row.removal:
            row.block(
                *leaving_rules.drain_problems(_costs(row.removal, inputs), row.host.settings.drain_allow),
                about_identity=True,
            )
    result = Plan(rows, [*inputs.problems, *about_cluster], lease_wait=removal_steps.lease_wait(rows))
    result.stages = [] if result.stopped else removal_steps.stages(rows, inputs)
    return result


def problems_of_leaving(rows: list[HostPlan], inputs: PlanInput) -> list[Problem]:
    removals = {row.host.name: row.removal for row in rows if row.removal}
    claimants = defaultdict(list)
    for name, removal in removals.items():
        for target in {removal.node_name, removal.member["name"] if removal.member else ""} - {""}:
            claimants[target].append(name)
    problems = [
        Problem(f"{' and '.join(names)} are both taken for {target}", "give kubejoin_node_name to one host at a time")
        for target, names in claimants.items()
        if len(names) > 1
    ]
    control_planes = [node for node in inputs.state.nodes.values() if node.is_control_plane]
    staying = [node for node in control_planes if node.name not in claimants and not node.leaving]
    if any(removal.takes_api_server for removal in removals.values()):
        working = inputs.inspection["api_servers"]
        problems += leaving_rules.api_server_problems({node.name: bool(working.get(node.name)) for node in staying})
    elif any(node.name in claimants for node in control_planes) and not staying:
        problems += leaving_rules.api_server_problems({})
    return problems


def _endpoint_problems(rows: list[HostPlan], inputs: PlanInput) -> list[Problem]:
    going = [inputs.state.nodes[row.removal.node_name] for row in rows if row.removal and row.removal.node]
    endpoint = inputs.endpoint
    targets = set(inputs.inspection["resolved"].get(endpoint.host) or [endpoint.host] if endpoint else ())
    wiped = [facts for row in rows if row.removal and row.removal.wipe and (facts := inputs.facts_of(row.host))]
    # Of a machine with no Node, only the first: a virtual address that it holds just now comes later in the list.
    addresses = {
        entry["address"] for facts in wiped if not facts["identity"]["node"] for entry in facts["addresses"][:1]
    }
    if (
        targets
        and not inputs.cluster.vip
        and targets <= addresses | {address for node in going for _, address in node.machine.addresses}
    ):
        fix = "point the endpoint at a load balancer or at another control plane first"
        return [Problem(f"the cluster's endpoint, {endpoint}, leads only to what is to go", fix)]
    return []
