"""Taking members out of service in turn: for a reboot, a renewal, a taint that evicts, or an upgrade."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from ...module_utils import leaving_rules, quorum
from ...module_utils.errors import Problem
from ...module_utils.protocol import EtcdMember, NodeReference, Taint, WantedNode
from ..distributions import vip
from ..distributions.parts import DirectEtcd, ManagedEtcd
from ..model import Node
from ..model.member import Member
from ..model.plan import HostPlan, Lane, Stage
from ..model.step import Step
from ..steps.await_control_plane import AwaitControlPlane
from ..steps.drain import Drain
from ..steps.leaving import Conditions
from ..steps.make_way import EtcdWatch, MakeWay
from ..steps.pause import Pause, Resume
from ..steps.reconfigure import Reconfigure
from ..steps.verify import Verify
from . import endpoint, etcd, members
from .plan_input import PlanInput

_SETTINGS_SECONDS = 45  # in which a control plane must serve with new settings, before they are taken back


@dataclass
class Turn:
    """What happens to one Node. Each list in `running` and `drained` stops a control plane's components once."""

    row: HostPlan
    member: Member
    node: Node
    reconfigure: Reconfigure | None = None
    recording: list[Step] = field(default_factory=list)  # after that
    running: list[list[Step]] = field(default_factory=list)  # while its pods are still there
    drained: list[list[Step]] = field(default_factory=list)
    last: list[Step] = field(default_factory=list)  # they stop nothing
    drains_for: str = ""
    evicting: list[Taint] = field(default_factory=list)  # without `drains_for`, only their pods go
    is_resumed: bool = False  # an earlier run has left it to be verified, and uncordoned
    verified: WantedNode = field(init=False)

    def __post_init__(self) -> None:
        self.verified = as_working(self.node)

    @property
    def stops_components(self) -> bool:
        return self.node.serves_cluster and bool(self.running or self.drained)

    @property
    def is_needed(self) -> bool:
        return any((self.reconfigure, self.running, self.drained, self.drains_for, self.last, self.is_resumed))

    @property
    def taints_to_bear(self) -> list[Taint] | None:
        """Empty for a whole drain, and None for no drain."""
        return [] if self.drains_for else self.evicting or None


def as_working(node: Node) -> WantedNode:
    return WantedNode(
        name=node.name,
        host_id="",
        control_plane=node.is_control_plane,
        labels={},
        revoke=[],
        healthy_pod="",
        is_tested=True,
        awaited=True,
        hold="",
        record="",
        boot_id="",
        version="",
    )


def reference(node: Node) -> NodeReference:
    return {"name": node.name, "uid": node.uid}


def conditions(node: Node, api_port: int = 0) -> Conditions:
    return Conditions({**reference(node), "may_be_ready": True}, api_port, (node.name,))


def verifying(member: Member, wanted: WantedNode, inputs: PlanInput) -> Verify:
    host = member.host
    return Verify(host.name, wanted, inputs.cluster.has_ready_node, host.settings.join_timeout, is_member=True)


def batch_size(inputs: PlanInput) -> int:
    selection = inputs.selection
    given, workers = selection.common.batch, len(selection.inventory_ids) - len(selection.control_planes)
    return max(1, workers * int(given[:-1]) // 100) if given.endswith("%") else int(given)


class Roll:
    def __init__(self, turns: list[Turn], inputs: PlanInput) -> None:
        self._inputs = inputs
        # One that is out of service already is brought back before another goes.
        self._turns = sorted((turn for turn in turns if turn.is_needed), key=lambda turn: not turn.is_resumed)
        self._control_planes = members.control_planes(inputs) if any(t.node.serves_cluster for t in self._turns) else []
        self._etcd = members.etcd_members(self._control_planes, inputs)
        self._api_servers = inputs.survey["api_servers"]
        # It can spare neither member, but new settings stop one only by mistake.
        self._is_healthy_pair = [each["healthy"] for each in self._etcd or ()] == [True, True]

    def judge(self) -> None:
        """Gives each row its notes and its blockers."""
        for turn in self._turns:
            if turn.taints_to_bear is not None:
                self._judge_drain(turn)
            if turn.stops_components or (turn.reconfigure and turn.node.serves_cluster):
                self._judge_control_plane(turn)

    def _judge_drain(self, turn: Turn) -> None:
        costs, allowed = self._inputs.survey["drain_costs"][turn.node.name], turn.member.host.settings.drain_allow
        turn.row.notes += leaving_rules.drain_notes(costs, allowed)
        turn.row.block(*leaving_rules.drain_problems(costs, allowed))

    def _judge_control_plane(self, turn: Turn) -> None:
        others = {name: works for name, works in self._api_servers.items() if name != turn.node.name}
        if self._etcd is None:
            turn.row.block(Problem("etcd cannot be read on any control plane", "check its pods and its certificates"))
        elif (own := turn.member.among(self._etcd)) and (turn.stops_components or not self._is_healthy_pair):
            # One that an earlier run has left half done comes first, and is waited for.
            resumed = [each.member.among(self._etcd) for each in self._turns if each.is_resumed]
            by_then: list[EtcdMember] = [{**each, "healthy": each["healthy"] or each in resumed} for each in self._etcd]
            turn.row.block(*quorum.pause_problems(by_then, own["id"]))
        if others:
            turn.row.block(*leaving_rules.api_server_problems(others))
        address = self._inputs.cluster.address
        if not turn.stops_components:
            return
        if not others:
            turn.row.notes.append("it is the only control plane, so the API is down while it restarts. Pods go on")
        elif not self._inputs.cluster.vip and address.host in (*turn.node.ips, turn.node.name):
            turn.row.notes.append(f"the endpoint, {address}, is its own, so the API is down while it restarts")

    def stages(self, before_workers: list[Step]) -> list[Stage]:
        control_planes = [turn for turn in self._turns if turn.node.serves_cluster]
        workers = [turn for turn in self._turns if not turn.node.serves_cluster]
        return [
            Stage(self._lanes([*control_planes, *workers], self._reconfiguring), parallel=1),
            Stage(self._lanes(control_planes, self._steps), parallel=1),
            Stage([Lane(before_workers, stops_run=True)] if before_workers and workers else []),
            Stage(self._lanes(workers, self._steps), parallel=batch_size(self._inputs)),
        ]

    def _lanes(self, turns: list[Turn], steps_of: Callable[[Turn], list[Step]]) -> list[Lane]:
        """A pool's Nodes share their host's."""
        by_host: dict[str, list[Step]] = {}
        for turn in turns:
            if not turn.row.problems:
                by_host.setdefault(turn.member.host.name, []).extend(steps_of(turn))
        return [Lane(steps, stops_run=True) for steps in by_host.values() if steps]

    def _reconfiguring(self, turn: Turn) -> list[Step]:
        """A wrong setting can stop a control plane's pods, so it is guarded as if it would."""
        step = turn.reconfigure
        if not (step and turn.node.serves_cluster):
            return [step, *turn.recording] if step else []
        making_way, awaiting = self._making_way(turn), self._awaiting(turn)
        making_way.etcd = None if self._is_healthy_pair else making_way.etcd
        awaiting.timeout = min(awaiting.timeout, _SETTINGS_SECONDS)
        return [making_way, replace(step, checks=[awaiting, *step.checks]), *turn.recording]

    def _steps(self, turn: Turn) -> list[Step]:
        node, host = turn.node, turn.member.host
        steps = [step for group in turn.running for step in self._guarded(turn, group)]
        if (taints := turn.taints_to_bear) is not None:
            allowed, timeout = host.settings.drain_allow, host.settings.join_timeout
            steps.append(Pause(host.name, conditions(node), reference(node), turn.drains_for or "new taint"))
            steps.append(Drain(host.name, conditions(node), reference(node), allowed, timeout, taints))
        steps += [step for group in turn.drained for step in self._guarded(turn, group)]
        if turn.is_resumed and node.serves_cluster and not turn.stops_components:
            steps.append(self._awaiting(turn))
        if turn.running or turn.drained or (turn.is_resumed and turn.member.facts):
            steps.append(verifying(turn.member, turn.verified, self._inputs))
        steps += turn.last
        is_users = node.is_cordoned and not node.cordoned_for
        is_cordoned = taints is not None or (turn.is_resumed and node.cordoned_for)
        return steps + ([Resume(host.name, reference(node))] if is_cordoned and not is_users else [])

    def _guarded(self, turn: Turn, steps: list[Step]) -> list[Step]:
        return [self._making_way(turn), *steps, self._awaiting(turn)] if turn.node.serves_cluster else steps

    def _making_way(self, turn: Turn) -> MakeWay:
        node, cluster = turn.node, self._inputs.cluster
        has_others = bool(self._api_servers.keys() - {node.name})
        may_hand_over = has_others and cluster.vip and vip.LABEL in node.labels
        return MakeWay(
            turn.member.host.name,
            conditions(node, cluster.api_port * has_others),
            self._watch(turn),
            endpoint.handing_over(turn.row, cluster) if may_hand_over else None,
        )

    def _awaiting(self, turn: Turn) -> AwaitControlPlane:
        host = turn.member.host
        api_port = self._inputs.cluster.api_port * turn.node.is_control_plane
        return AwaitControlPlane(host.name, turn.node.name, api_port, self._watch(turn), host.settings.join_timeout)

    def _watch(self, turn: Turn) -> EtcdWatch | ManagedEtcd | None:
        access, own = etcd.access(self._inputs), turn.member.among(self._etcd or [])
        if not isinstance(access, DirectEtcd) or own is None:
            return access if own and isinstance(access, ManagedEtcd) else None
        # Its own member may be the one that is broken.
        name = turn.member.host.name
        readers = [each.host.name for each in self._control_planes if each.facts and each.facts["etcd"]]
        witness = name if name in readers or not readers else readers[0]
        return EtcdWatch(witness, {"etcd": access.files, "member_id": own["id"]})
