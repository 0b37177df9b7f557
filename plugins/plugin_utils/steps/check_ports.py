"""Before etcd gets a new member, test that it and the others can reach each other."""

from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

from ...module_utils.errors import JoinError, refuse
from ...module_utils.protocol import DIAL, DialRequest, Server
from ..inputs.network import Endpoint
from ..model.step import Run, Step

_ETCD_PORTS = (2379, 2380)


@dataclass
class CheckPorts(Step):
    address: str
    members: list[str]  # their addresses
    control_plane: str  # the host that tests the way in
    always_changes: ClassVar[bool] = False

    @property
    def sentence(self) -> str:
        return "etcd's ports are tested in both directions"

    async def act(self, run: Run) -> bool:
        own = [(self.address, port) for port in _ETCD_PORTS]
        others = [(member, port) for member in self.members for port in _ETCD_PORTS]
        closed = await _closed(run, self.host, others, listen=own)
        closed += await _closed(run, self.control_plane, own, listen=[])
        if closed:
            # A connection of its own ends each listener that the other side has not reached.
            with suppress(JoinError):
                await _closed(run, self.host, own, listen=[])
            cause = "\n  ".join(["etcd's ports are closed, so etcd has been left as it was", *closed])
            raise refuse(cause, "open TCP 2379 and 2380 between all control planes, and run again")
        return False


async def _closed(run: Run, host: str, servers: list[Server], listen: list[Server]) -> list[str]:
    try:
        faults = (await run.on_host(host, DIAL, DialRequest(servers=servers, listen=listen)))["faults"]
    except JoinError as error:
        raise refuse(f"etcd's ports could not be tested from {host}: {error.problems[0].cause}", "run again") from None
    return [
        f"from {host} to {Endpoint(*server)}: {fault}" for server, fault in zip(servers, faults, strict=True) if fault
    ]
