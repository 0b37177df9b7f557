"""The single steps, for people who write their own plays."""

import random
from contextlib import nullcontext

from ....module_utils.errors import raise_all, refuse
from ....module_utils.protocol import INSPECT, OBSERVE, PROBE, InspectRequest, Json
from ...distributions import DISTRIBUTIONS
from ...inputs.variables import Settings
from ...model import ClusterState, Role, tokens
from ...model.cluster import CONTROLLER
from ...model.plan import Action, Lane, Plan, Stage
from ...model.result import HostResult, RunResult
from ...model.step import Step
from ...model.tokens import IssuedToken
from ...planning import discovery, requests, standalone
from ...steps.issue_token import IssueToken
from ...steps.revoke_tokens import RevokeTokens
from ..cluster_login import kubeconfig_access
from ..executor import Executor, call_cluster
from ..output_folder import OutputFolder
from ..session import Hosts, Session


async def _read_cluster(session: Session, hosts: Hosts, kubeconfig: str | None) -> ClusterState:
    source = CONTROLLER if kubeconfig else session.delegate
    request = discovery.observe_request([], kubeconfig_access(session, kubeconfig, "kubeconfig"))
    observation = (await hosts.call(source, OBSERVE, request, OBSERVE.seconds))["observation"]
    if observation is None:
        raise refuse(f"{source} is not a control plane", "delegate the task to one, or give it a kubeconfig")
    return discovery.cluster_state(observation, request, source, Settings())


async def _execute(session: Session, hosts: Hosts, state: ClusterState, steps: list[Step]) -> None:
    if steps and not session.check_mode:
        result = RunResult(False, state, {steps[0].host: HostResult(steps[0].host)})
        executor = Executor(session, hosts, state, OutputFolder(Settings().output_dir), result)
        await executor.execute(Plan([], stages=[Stage([Lane(steps)])]))
        raise_all(result.of(steps[0].host).failures)


async def cluster_info(session: Session, hosts: Hosts, kubeconfig: str | None) -> Json:
    cluster = (await _read_cluster(session, hosts, kubeconfig)).cluster
    return {
        "settings": {
            "distribution": cluster.distribution,
            "endpoint": str(cluster.address),
            "kubernetes_version": str(cluster.version),
            "ca_cert": cluster.authority.pem,
        },
        "ca_cert_hashes": list(cluster.authority.pins),
        "has_stable_endpoint": cluster.endpoint is not None,
        "control_planes": [
            {"name": m.name, "ready": m.ready, "addresses": [{"type": t, "address": a} for t, a in m.addresses]}
            for m in cluster.machines
        ],
    }


async def ensure_token(session: Session, hosts: Hosts, name: str, ttl: int, kubeconfig: str | None) -> Json:
    state, now = await _read_cluster(session, hosts, kubeconfig), int(session.now())
    distribution = DISTRIBUTIONS[state.cluster.distribution]
    credentials = distribution.require(distribution.credentials, "join tokens")
    own = [issued for issued in state.tokens if issued.host == name and not issued.first_boot]
    latest, token = max(own, key=lambda issued: issued.expires, default=None), ""
    if latest:
        secret = (await call_cluster(hosts, state, INSPECT, InspectRequest(paths=[latest.path])))["objects"][
            latest.path
        ]
        token = tokens.token_in(secret["data"]) if secret else ""
    if latest and token and not latest.needs_renewal(now, ttl):
        return {"token": token, "expires": tokens.timestamp(latest.expires)}
    token = token or (tokens.PLACEHOLDER if session.check_mode else tokens.mint(random.SystemRandom()))
    issued = IssuedToken(token.partition(".")[0], name, now + ttl)
    needs_signature = credentials.needs_signature(state.cluster, None)
    step = IssueToken(name, issued, token, credentials.token_group, needs_signature=needs_signature)
    await _execute(session, hosts, state, [step])
    return {"changed": True, "token": token, "expires": tokens.timestamp(issued.expires)}


async def revoke_tokens(session: Session, hosts: Hosts, name: str, kubeconfig: str | None) -> Json:
    state = await _read_cluster(session, hosts, kubeconfig)
    paths = [issued.path for issued in state.tokens if issued.host == name]
    await _execute(session, hosts, state, [RevokeTokens(name, paths)])
    return {"changed": bool(paths)}


def _variables(session: Session, overlay: Json) -> Json:
    own = session.variables(session.host)[0]
    # The steps are told about the cluster; they do not look for it.
    own.pop("kubeconfig", None)
    return {**own, **overlay}


async def node_join(session: Session, hosts: Hosts, role: Role, overlay: Json) -> Json:
    raw = _variables(session, overlay)
    inputs = standalone.plan_input(session.host, role, raw, session.read_file, reaches_host=True)
    for host in requests.hosts_to_probe(inputs):
        if folder := host.settings.airgap_dir:
            inputs.folders = {folder: session.list_folder(folder)}
        request = requests.probe_request(host, inputs)
        # In check mode, join_token has made no real token for the cluster to accept.
        if session.check_mode and raw.get("token") == tokens.PLACEHOLDER:
            request["token"] = ""
        inputs.facts = {host.name: await hosts.call(host.name, PROBE, request, PROBE.seconds)}
    plan = standalone.plan(inputs, session.read_file)
    await _execute(session, hosts, inputs.state, list(plan.steps))
    [row] = plan.hosts
    values = (row.host.name, str(row.host.role), row.action.value, row.name, row.address, row.why)
    node = dict(zip(("host", "role", "action", "name", "address", "why"), values, strict=True))
    return {"changed": row.action is not Action.MEMBER, "node": node, "notes": row.notes}


def user_data(session: Session, name: str, role: Role, overlay: Json) -> Json:
    raw = {"via": "cloud-init", **_variables(session, overlay)}
    inputs = standalone.plan_input(name, role, raw, session.read_file)
    [row] = standalone.plan(inputs, session.read_file).hosts
    folder, own_files = OutputFolder(row.host.settings.output_dir), row.payload.files if row.payload else {}
    files = folder.paths(name, own_files)
    with nullcontext() if session.check_mode else folder.locked():
        ledger = folder.ledger(inputs.cluster.authority)
        ledger.cluster = list(inputs.cluster.authority.pins)
        changed = name not in ledger.joined and not folder.has_files(name, own_files)
        if changed and not session.check_mode:
            folder.write_while_locked(ledger, files)
    return {"changed": changed, "paths": [str(path.absolute()) for path in files], "expires": row.expiry}
