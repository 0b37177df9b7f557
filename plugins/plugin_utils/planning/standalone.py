"""Planning for one host and a declared cluster: what the filter and the modules for users' own plays do."""

from __future__ import annotations

import random
from collections.abc import Callable, Mapping
from typing import Any

from ...module_utils.calls import Json
from ...module_utils.errors import Problem, raise_all, refuse
from ..inputs import readers
from ..inputs.provisioning import ReadFile
from ..inputs.settings import SettingsReader
from ..inputs.variables import CONSENTS
from ..model import Host, Role
from . import finding, planner, questions, report
from .plan import HostPlan, Situation
from .selection import Selection


def role(value: Any, path: str) -> Role:
    return Role(readers.one_of("worker", "control_plane")(readers.text(value, path).replace("-", "_"), path))


def plan_host(
    name: str,
    own_role: Role,
    raw: Mapping[str, Any],
    read_file: ReadFile,
    probe: Callable[[Json], Json] | None = None,
    list_folder: Callable[[str], tuple[str, ...]] = lambda name: (),
) -> tuple[HostPlan, finding.Sighting]:
    """With a `probe`, the host is joined over SSH. Without a `name`, the machine uses its host name."""
    settings = SettingsReader(read_file).settings(raw)
    host = Host(name, own_role, settings)
    if host.over_ssh != bool(probe):
        raise refuse(f"{settings.via} cannot be used here", "remove it", "kubejoin_via")
    if not name and settings.node_name_from == "inventory" and not settings.node_name:
        raise refuse("there is no inventory here", "set node_name", "kubejoin_node_name_from")

    raise_all(
        Problem("cannot be used here", "use a playbook or a role", f"kubejoin_{n}")
        for n in ("kubeconfig", *CONSENTS)
        if getattr(settings, n)
    )
    selection = Selection([host], [], settings)
    situation = planner.survey(Situation(selection, finding.Sighting(finding.as_declared(selection)), tracked=False))
    situation.folders = {settings.airgap_dir: list_folder(settings.airgap_dir)} if settings.airgap_dir else {}
    if probe and not situation.selection.problems:
        situation.facts = {host.name: probe(questions.probe_request(situation.selection.hosts[0], situation))}
    # A declared cluster mints nothing, so neither the time nor chance plays a part.
    plan = planner.plan(situation, read_file, 0, random.SystemRandom())
    raise_all(Problem(p.cause, p.fix, p.setting, name) for p in report.blockers(plan))
    return plan.hosts[0], situation.seen


def user_data(raw: Mapping[str, Any], own_role: Role, read_file: ReadFile) -> str:
    row, _ = plan_host("", own_role, {"via": "cloud-init", **raw}, read_file)
    content = next(iter(row.parcel.files.values())) if row.parcel else b""
    if not content.isascii():
        raise refuse(
            "this user-data fits only as binary gzip", "write it with the module user_data", "kubejoin_platform"
        )
    return content.decode()
