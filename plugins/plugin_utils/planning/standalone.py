"""Planning for one host and a declared cluster: what the filter and the modules for users' own plays do."""

import random
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...module_utils.errors import Problem, raise_all, refuse
from ..deliveries import DELIVERIES
from ..inputs import readers
from ..inputs.provisioning import ReadFile
from ..inputs.settings import SettingsReader
from ..inputs.variables import CONSENTS
from ..model import ClusterState, Host, Role
from ..model.plan import Plan
from . import discovery, join
from .plan_input import Outside, PlanInput
from .selection import Selection


def role(value: Any, path: str) -> Role:
    return Role(readers.one_of("worker", "control_plane")(readers.text(value, path).replace("-", "_"), path))


def plan_input(
    name: str, own_role: Role, raw: Mapping[str, Any], read_file: ReadFile, reaches_host: bool = False
) -> PlanInput:
    """Without a `name`, the machine uses its host name."""
    settings = SettingsReader(read_file).settings(raw)
    host = Host(name, own_role, settings, DELIVERIES[settings.via])
    if host.delivery.reaches_host != reaches_host:
        raise refuse(f"{settings.via} cannot be used here", "remove it", "kubejoin_via")
    if not name and settings.node_name_from == "inventory" and not settings.node_name:
        raise refuse("there is no inventory here", "set node_name", "kubejoin_node_name_from")

    raise_all(
        Problem("cannot be used here", "use a playbook or a role", f"kubejoin_{n}")
        for n in ("kubeconfig", *CONSENTS)
        if getattr(settings, n)
    )
    selection = Selection([host], [], settings)
    return join.read_settings(PlanInput(selection, ClusterState(discovery.as_declared(selection)), tracked=False))


def plan(inputs: PlanInput, read_file: ReadFile) -> Plan:
    """Raises its blockers."""
    # A declared cluster gets no token, so neither the time nor randomness plays a part.
    result = join.plan(inputs, Outside(read_file, lambda host, files: False, 0, random.SystemRandom()))
    raise_all(replace(problem, host=inputs.selection.hosts[0].name) for problem in result.blockers)
    return result


def user_data(raw: Mapping[str, Any], own_role: Role, read_file: ReadFile) -> str:
    [row] = plan(plan_input("", own_role, {"via": "cloud-init", **raw}, read_file), read_file).hosts
    settings = row.host.settings
    if settings.network and settings.via == "cloud-init":
        raise refuse("is a file beside the user-data", "write both with the module user_data", "kubejoin_network")
    content = next(iter(row.payload.files.values())) if row.payload else b""
    if not content.isascii():
        raise refuse(
            "this user-data fits only as binary gzip", "write it with the module user_data", "kubejoin_platform"
        )
    return content.decode()
