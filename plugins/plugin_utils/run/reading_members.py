"""Gathering what the planners of a status and an update need. Nothing here changes anything, or decides."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping

from ...module_utils.errors import JoinError
from ...module_utils.member_protocol import (
    LOOK_AT_CONTROL_PLANE,
    LOOK_AT_MEMBER,
    LOOK_FOR_UPGRADE,
    SURVEY,
    ControlPlaneAnswer,
    ControlPlaneFacts,
    MemberFacts,
    SurveyRequest,
)
from ...module_utils.protocol import INSPECT, HostCall, InspectRequest, Nothing, Request
from ..model import Node
from ..model.cluster import CONTROLLER
from ..planning import first_aid, join, members, update, upgrade
from ..planning.plan_input import PlanInput
from ..planning.selection import Selection
from . import reading
from .executor import call_cluster
from .output_folder import OutputFolder
from .session import Hosts, Session

_RETRY_SECONDS, _SHOWN_EVERY = 2, 10


async def _ask_all[Request, Answer](
    hosts: Hosts, call: HostCall[Request, Answer], requests: Mapping[str, Request]
) -> dict[str, Answer | JoinError]:
    async def ask(name: str) -> Answer | JoinError:
        try:
            return await hosts.call(name, call, requests[name], call.seconds)
        except JoinError as error:
            return error

    return dict(zip(requests, await asyncio.gather(*map(ask, requests)), strict=True))


async def _until_settled[Answer](
    session: Session,
    ask: Callable[[list[str]], Awaitable[Mapping[str, Answer | JoinError]]],
    timeouts: Mapping[str, int],
    why_unsettled: Callable[[str, Answer | JoinError], str],
) -> dict[str, Answer | JoinError]:
    """What a killed run has started goes on by itself. A plan made in the middle of that would be wrong."""
    found: dict[str, Answer | JoinError] = {}
    names, started, shown = list(timeouts), session.now(), 0.0
    while True:
        found |= await ask(names)
        spent = session.now() - started
        names = [name for name in names if why_unsettled(name, found[name]) and spent < timeouts[name]]
        if not names:
            return found
        if spent >= shown:
            shown = spent + _SHOWN_EVERY
            why = why_unsettled(names[0], found[names[0]])
            session.show(f"Waiting for an earlier run's work on {', '.join(names)}, {spent:.0f} s so far: {why}")
        await asyncio.sleep(_RETRY_SECONDS)


async def control_planes(session: Session, hosts: Hosts, selection: Selection) -> dict[str, ControlPlaneFacts]:
    """Those that answer, and are kubeadm's."""

    def busy_with(name: str, answer: ControlPlaneAnswer | JoinError) -> str:
        return "" if isinstance(answer, JoinError) or not answer["facts"] else answer["facts"]["busy_with"]

    found = await _until_settled(
        session,
        lambda names: _ask_all(hosts, LOOK_AT_CONTROL_PLANE, {name: Nothing() for name in names}),
        {host.name: host.settings.join_timeout for host in first_aid.hosts_to_look_at(selection)},
        busy_with,
    )
    return {name: each["facts"] for name, each in found.items() if not isinstance(each, JoinError) and each["facts"]}


async def _look(session: Session, hosts: Hosts, inputs: PlanInput, is_status: bool, stops_nodes: bool) -> None:
    selection, state = inputs.selection, inputs.state
    reached = members.hosts_to_look_at(inputs, stops_nodes) if inputs.distribution.hosts else []
    requests = {host.name: members.request(host, inputs, is_status or stops_nodes) for host in reached}
    named = [host for host in reached if host.name in (selection.common.reboot or ())]
    rebooting = {each.host.name for each in members.find(named, inputs) if each.node and each.node.cordoned_for}

    def why_unsettled(name: str, answer: MemberFacts | JoinError) -> str:
        if isinstance(answer, JoinError):
            return answer.problems[0].cause if name in rebooting else ""
        return "" if is_status else answer["busy_with"]

    started = session.now()
    inputs.member_facts = await _until_settled(
        session,
        lambda names: _ask_all(hosts, LOOK_AT_MEMBER, {name: requests[name] for name in names}),
        {host.name: host.settings.join_timeout for host in reached},
        why_unsettled,
    )
    names = {each["identity"]["name"] for each in inputs.member_facts.values() if not isinstance(each, JoinError)} - {
        ""
    }
    # After a wait, the Nodes may have changed too.
    is_stale = stops_nodes and session.now() - started > _RETRY_SECONDS
    if missing := names if is_stale else names - state.nodes.keys():
        found = await call_cluster(hosts, state, INSPECT, InspectRequest(names=sorted(missing)))
        state.nodes.update({node["name"]: Node(**node) for node in found["nodes"]})


async def for_status(session: Session, hosts: Hosts, selection: Selection, folder: OutputFolder) -> PlanInput:
    inputs = join.read_settings(await reading.find_live_cluster(session, hosts, selection))
    # OpenShift's own operators watch its API servers.
    port = inputs.cluster.api_port * bool(inputs.distribution.hosts)
    request = SurveyRequest(api_port=port, versions=False, drains={}, paths=[])
    inputs.survey, _ = await asyncio.gather(
        call_cluster(hosts, inputs.state, SURVEY, request),
        _look(session, hosts, inputs, is_status=True, stops_nodes=False),
    )
    return inputs


async def for_update(session: Session, hosts: Hosts, selection: Selection, folder: OutputFolder) -> PlanInput:
    inputs = join.read_settings(await reading.find_live_cluster(session, hosts, selection))
    await _look(session, hosts, inputs, is_status=False, stops_nodes=selection.common.stops_nodes)
    if request := update.survey_request(inputs, reading.outside(session, folder)):
        if request["api_port"] and not selection.common.stops_nodes:
            # Only now is it known that a control plane is concerned.
            await _look(session, hosts, inputs, is_status=False, stops_nodes=True)
            request = update.survey_request(inputs, reading.outside(session, folder)) or request
        if inputs.state.source != CONTROLLER:
            proved = members.control_planes(inputs)
            inputs.state.standbys = [each.host.name for each in proved if each.node and each.node.is_control_plane]
        inputs.survey = await call_cluster(hosts, inputs.state, SURVEY, request)
    if selection.common.upgrade:
        inputs.folders = reading.airgap_folders(session, selection)
        inputs.upgrade_facts = await _ask_all(hosts, LOOK_FOR_UPGRADE, upgrade.requests(inputs))
    return inputs
