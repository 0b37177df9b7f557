"""The steps of a join, and their order."""

from dataclasses import replace

from ...module_utils.protocol import WantedNode
from ..distributions.parts import ApprovalPart, Requester
from ..model.plan import Action, HostPlan, Lane, Stage
from ..model.result import Outcome
from ..model.step import Step
from ..steps.check_ports import CheckPorts
from ..steps.check_sandbox_image import CheckSandboxImage
from ..steps.join import Join
from ..steps.label_pool import LabelPool
from ..steps.revoke_tokens import RevokeTokens
from ..steps.run_script import RunScript
from ..steps.save_cluster import SaveCluster
from ..steps.share_credentials import ShareCredentials
from ..steps.update_ledger import ForgetFoundingKeys
from ..steps.verify import Verify
from ..steps.withdraw_credentials import WithdrawCredentials
from ..steps.write_user_data import WriteUserData
from . import drift, founding, node_spec
from .credentials import TokenPlanner
from .plan_input import PlanInput


def stages(rows: list[HostPlan], inputs: PlanInput, tokens: TokenPlanner, now: int) -> list[Stage]:
    rows = [row for row in rows if row.action is not Action.BLOCKED]
    rendered = [row for row in rows if row.payload and row.payload.files]
    # An unfinished control plane may hold etcd's one place for a learner, so it goes first.
    joining = sorted((row for row in rows if row.joins_now), key=lambda row: row.action is not Action.RESUME)
    control_planes = [row for row in joining if row.host.is_control_plane and not row.host.founds]
    workers = [row for row in joining if not row.host.is_control_plane]
    workers += [row for row in rows if row.action is Action.NEW_TOKEN]
    shared = [Lane([ShareCredentials("", tokens.shared_writes)], stops_run=True)] if tokens.shared_writes else []
    waiting = [tokens.steps[row.host.name] for row in rendered if row.host.name in tokens.steps]
    finishing = [lane for row in rows for lane in _finishing(row, inputs, tokens)] if inputs.cluster.live else []
    return [
        Stage(_founding(rows, inputs, tokens, now)),
        # What is shared comes first, so that no token is made if another run has got ahead of us.
        Stage(shared),
        Stage([Lane([step], stops_run=True) for step in waiting]),
        Stage(_writing(rendered, inputs, tokens)),
        Stage([_joining(row, inputs, tokens, *_before_etcd(row, inputs, rows)) for row in control_planes], parallel=1),
        Stage([_joining(row, inputs, tokens) for row in workers], parallel=inputs.selection.common.parallel),
        Stage(finishing, always=True),
        Stage([Lane([_withdrawal(rows, inputs, tokens)])] if inputs.cluster.live else [], always=True),
    ]


def _founding(rows: list[HostPlan], inputs: PlanInput, tokens: TokenPlanner, now: int) -> list[Lane]:
    founder = next((row for row in rows if row.host.founds), None)
    if founder is None:
        return []
    name = founder.host.name
    save = SaveCluster(
        name, tokens.ledger, founding.admin_kubeconfig(tokens.ledger, inputs, now), _has_manifests(inputs)
    )
    steps: list[Step] = [save, *_join(founder), ForgetFoundingKeys(name)] if founder.joins_now else [save]
    return [Lane(steps, stops_run=True, on_success=Outcome.UNFINISHED if founder.joins_now else None)]


def _writing(rows: list[HostPlan], inputs: PlanInput, tokens: TokenPlanner) -> list[Lane]:
    ledger, names = tokens.ledger, {row.host.name for row in rows}
    ledger.joined = [name for name in ledger.joined if name not in names]
    if inputs.cluster.founder and inputs.cluster.live:
        ledger = replace(ledger, founding=None)
    return [
        Lane(
            [WriteUserData(row.host.name, row.payload.files, ledger, row.expiry, row.action is Action.WAIT)],
            stops_run=True,
        )
        for row in rows
        if row.payload
    ]


def _join(row: HostPlan) -> list[Step]:
    host, payload = row.host, row.payload
    if payload and payload.script:
        return [RunScript(host.name, payload.script, host.settings.join_timeout, "it is restarted with that token")]
    if not (payload and payload.job):
        return []
    return [Join(host.name, payload.job, payload.uploads, host.settings.join_timeout, host.founds)]


def _before_etcd(row: HostPlan, inputs: PlanInput, rows: list[HostPlan]) -> list[Step]:
    """Not where the user's own commands, which come later, may be what opens the way."""
    spec, name, steps = row.spec, row.host.name, list[Step]()
    if not (spec and spec.facts) or spec.settings.has_own_setup:
        return []
    leaving = [each.removal.member for each in rows if each.removal]
    members = [member for member in inputs.inspection["etcd"] or () if member["healthy"] and member not in leaving]
    if members and spec.ips:
        others = sorted({address for member in members for address in member["addresses"]} - {*spec.ips})
        steps.append(CheckPorts(name, spec.ips[0], others, inputs.state.source))
    runtime = spec.facts["runtime"]
    # `prepare` sets the image that kubeadm pulls, and the registries are not configured yet.
    if runtime and runtime["sandbox"] and not (spec.settings.prepare or spec.settings.registries):
        steps.append(CheckSandboxImage(name, spec.facts["runtimes"][0], runtime["sandbox"]))
    return steps


def _joining(row: HostPlan, inputs: PlanInput, tokens: TokenPlanner, *checks: Step) -> Lane:
    name = row.host.name
    issuing = [tokens.steps[name]] if name in tokens.steps else []
    revoking = [RevokeTokens(name, paths)] if (paths := tokens.all_paths(name)) else []
    # Where the cluster is only declared, the host itself has waited until it was Ready.
    outcome = Outcome.UNFINISHED if inputs.cluster.live else Outcome.JOINED
    steps = [*checks, *issuing, *_join(row), *revoking]
    return Lane(steps, stops_run=row.host.is_control_plane, on_success=outcome)


def _finishing(row: HostPlan, inputs: PlanInput, tokens: TokenPlanner) -> list[Lane]:
    host, cluster, steps = row.host, inputs.cluster, list[Step]()
    if row.action in (Action.MEMBER, Action.RENDER, Action.WAIT) and (stale := tokens.earlier_paths(host.name)):
        steps.append(RevokeTokens(host.name, stale))
    node = WantedNode(
        name=row.name,
        host_id=host.id,
        control_plane=host.is_control_plane,
        labels=node_spec.late_labels(host, cluster),
        revoke=[] if row.joins_now else tokens.all_paths(host.name),
        # A join in this run has checked the API server on the host itself.
        healthy_pod=inputs.distribution.healthy_pod if host.is_control_plane and not row.joins_now else "",
        # Nobody waits for a pool, and on OpenShift the cluster's own operators watch the machine.
        is_tested=not (host.settings.pool or inputs.distribution.registers_by_approval),
        awaited=host.delivery.is_awaited(host.settings),
        hold="",
        record=str(drift.record_of(host, inputs.distribution)),
        boot_id="",
        version="",
    )
    is_expected = row.action is Action.FINISH or node["awaited"] or inputs.distribution.registers_by_approval
    if host.settings.pool:
        new = [each.name for each in inputs.state.nodes.values() if each.joined_as == host.id and not each.finished]
        nodes: list[WantedNode] = [{**node, "name": name, "revoke": [], "awaited": False} for name in new]
        steps += [LabelPool(host.name, nodes, cluster.has_ready_node)] if nodes else []
    elif row.action is not Action.MEMBER and is_expected:
        timeout, approval = host.settings.join_timeout, _approval(row, inputs, tokens)
        steps.append(
            Verify(
                host.name,
                node,
                cluster.has_ready_node or _has_manifests(inputs),
                timeout,
                approval,
                has_joined_now=row.joins_now,
            )
        )
    return [Lane(steps, on_failure=None)] if steps else []


def _has_manifests(inputs: PlanInput) -> bool:
    return bool(inputs.selection.common.create and inputs.selection.common.manifests)


def _approval(row: HostPlan, inputs: PlanInput, tokens: TokenPlanner) -> tuple[ApprovalPart, Requester] | None:
    host, facts = row.host, inputs.facts_of(row.host)
    part = inputs.distribution.approval(host, inputs.cluster)
    if not (part and row.name):
        return None
    known = [row.name, host.ssh_address.lower(), *(host.settings.node_ip or ()), host.settings.external_ip or ""]
    # Never what its Node says: the kubelet writes that itself.
    known += [entry["address"] for entry in facts["addresses"]] if facts else []
    return part, Requester(row.name, frozenset(filter(None, known)), tokens.waiting_since(host.name))


def _withdrawal(rows: list[HostPlan], inputs: PlanInput, tokens: TokenPlanner) -> Step:
    return WithdrawCredentials(
        host="",
        shared=list(tokens.shared.values()),
        finished_ids={node.joined_as for node in inputs.state.nodes.values() if node.finished and node.joined_as},
        hosts=[row.host.name for row in rows],
        waiting=set(tokens.ledger.waiting),
        has_nonce=bool(tokens.ledger.nonce),
    )
