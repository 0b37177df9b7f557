"""Gathering what the planner needs. Nothing here changes anything, and nothing here decides."""

import asyncio
import random

from ...module_utils.errors import JoinError, collecting, refuse, within
from ...module_utils.protocol import INSPECT, OBSERVE, PROBE, TRUSTED_CA, HostFacts, InspectRequest
from ..model import Host, Node
from ..planning import discovery, founding, join, requests
from ..planning.plan_input import Outside, PlanInput
from ..planning.selection import Selection
from .cluster_login import kubeconfig_access
from .executor import call_cluster
from .output_folder import OutputFolder
from .session import Hosts, Session


async def read(session: Session, hosts: Hosts, selection: Selection, folder: OutputFolder) -> PlanInput:
    search = await _find_cluster(session, hosts, selection, may_be_declared=not selection.common.remove)
    ledger = folder.ledger(None) if selection.common.create else None
    inputs = join.read_settings(founding.found_or_new(search, ledger, int(session.now()), random.SystemRandom()))
    inputs.folders = airgap_folders(session, inputs.selection)

    async def probe(host: Host) -> tuple[str, HostFacts | JoinError]:
        try:
            return host.name, await hosts.call(host.name, PROBE, requests.probe_request(host, inputs), PROBE.seconds)
        except JoinError as error:
            return host.name, error

    inputs.facts = dict(await asyncio.gather(*map(probe, requests.hosts_to_probe(inputs))))
    if request := requests.inspect_request(inputs):
        try:
            inputs.inspection = await call_cluster(hosts, inputs.state, INSPECT, request)
        except JoinError as error:
            raise error.about(inputs.state.source) from None
        inputs.state.nodes.update({node["name"]: Node(**node) for node in inputs.inspection["nodes"]})
    if requests.needs_ledger(inputs):
        with collecting(inputs.problems):
            inputs.ledger = folder.ledger(inputs.cluster.authority)
    return inputs


def airgap_folders(session: Session, selection: Selection) -> dict[str, tuple[str, ...]]:
    with within("kubejoin_airgap_dir"):
        names = {host.settings.airgap_dir for host in selection.hosts}
        return {name: session.list_folder(name) for name in names if name}


def outside(session: Session, folder: OutputFolder) -> Outside:
    return Outside(session.read_file, folder.has_files, int(session.now()), random.SystemRandom())


async def read_kubeconfig(session: Session, hosts: Hosts, selection: Selection, folder: OutputFolder) -> PlanInput:
    if selection.common.kubeconfig:
        raise refuse("the admin kubeconfig is read from a control plane, over SSH", "remove it", "kubejoin_kubeconfig")
    inputs = await find_live_cluster(session, hosts, selection, visits_hosts=False)
    inputs.ledger = folder.ledger(inputs.cluster.authority)
    inputs.inspection = await call_cluster(hosts, inputs.state, INSPECT, InspectRequest(kubeconfig=True))
    return inputs


async def find_live_cluster(
    session: Session, hosts: Hosts, selection: Selection, visits_hosts: bool = True
) -> PlanInput:
    search = await _find_cluster(session, hosts, selection, may_be_declared=False, visits_hosts=visits_hosts)
    return founding.found_or_new(search, None, 0, random.SystemRandom())


async def _find_cluster(
    session: Session, hosts: Hosts, selection: Selection, may_be_declared: bool, visits_hosts: bool = True
) -> discovery.Search:
    """The first source that answers is read. A later one is asked only if it might belong to another cluster."""
    kubeconfig = kubeconfig_access(session, selection.common.kubeconfig, "kubejoin_kubeconfig")
    search = discovery.Search(selection, kubeconfig, may_be_declared, visits_hosts)
    for source in search.sources:
        try:
            if search.state is None:
                search.note_answer(source, await hosts.call(source, OBSERVE, search.request, OBSERVE.seconds))
            elif search.needs_second_opinion(source):
                answer = await hosts.call(source, TRUSTED_CA, search.request, TRUSTED_CA.seconds)
                search.note_second_opinion(source, answer["ca_cert"])
        except JoinError as error:
            search.answers[source] = error
    return search
