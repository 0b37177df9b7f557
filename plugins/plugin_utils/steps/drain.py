"""Evict a Node's pods."""

from dataclasses import dataclass, field

from ...module_utils.errors import refuse
from ...module_utils.protocol import DRAIN, DrainRequest, NodeReference, Taint
from ..model.step import Run
from .leaving import LeavingStep

# A drain that its run has lost sight of goes on for no longer than this.
_SLICE_SECONDS = 10


@dataclass
class Drain(LeavingStep):
    node: NodeReference
    allowed: list[str]
    timeout: int
    taints: list[Taint] = field(default_factory=list)

    @property
    def sentence(self) -> str:
        return "the pods that do not tolerate its new taint are evicted" if self.taints else "its pods are evicted"

    async def act(self, run: Run) -> bool:
        name, started, shown = self.node["name"], run.now(), 0.0
        seconds = min(_SLICE_SECONDS, self.timeout)
        request = DrainRequest(
            holder=run.name, node=self.node, allowed=self.allowed, taints=self.taints, seconds=seconds, pods=None
        )
        while (state := await run.in_cluster(DRAIN, request))["waiting"]:
            request["pods"], waiting, spent = state["pods"], state["waiting"], run.now() - started
            if spent >= self.timeout:
                cause = f"{name} could not be drained within kubejoin_join_timeout\n  {waiting}"
                raise refuse(cause, "make room in any disruption budget named here, or allow more time")
            if spent - shown >= _SLICE_SECONDS:
                shown = spent
                run.show(f"Draining {name}, {spent:.0f} s so far: {waiting.splitlines()[-1].strip()}")
        return True
