"""The single steps, for people who write their own plays."""

from __future__ import annotations

import random
import time
from contextlib import nullcontext

from ....module_utils.calls import Json
from ....module_utils.errors import refuse
from ... import tokens
from ...inputs.variables import Settings
from ...model import Role
from ...planning import finding, report, standalone
from ...planning.finding import Sighting
from ...planning.plan import Action
from ...tokens import Grant
from ..cluster_login import kubeconfig_way
from ..output_folder import OutputFolder, differs
from ..session import Session, apply, call_cluster, revoke_credentials


def _look(session: Session, kubeconfig: str | None) -> Sighting:
    source = finding.CONTROLLER if kubeconfig else session.delegate
    request = finding.observe_request([], kubeconfig_way(session, kubeconfig, "kubeconfig"))
    observation = call_cluster(session, source, "observe", request)
    if not observation["way"]:
        raise refuse(f"{source} is not a control plane", "delegate the task to one, or give it a kubeconfig")
    return finding.sighting(observation, request, source, Settings())


def cluster_info(session: Session, kubeconfig: str | None) -> Json:
    cluster = _look(session, kubeconfig).cluster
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


def ensure_token(session: Session, name: str, ttl: int, kubeconfig: str | None) -> Json:
    session.require_no_log()
    seen, now = _look(session, kubeconfig), int(time.time())
    own = [grant for grant in seen.grants if grant.host == name and not grant.first_boot]
    grant, token = max(own, key=lambda grant: grant.expires, default=None), None
    if grant:
        request = {"way": seen.way, "paths": [grant.path]}
        secret = call_cluster(session, seen.source, "inspect", request)["objects"][grant.path]
        token = secret and tokens.token_in(secret["data"])
    if grant and token and not grant.needs_rearming(now, ttl):
        return {"token": token, "expires": tokens.timestamp(grant.expires)}
    if not session.check_mode:
        token = token or tokens.mint(random.SystemRandom())
        grant = Grant(token.partition(".")[0], name, now + ttl)
        distribution = seen.distribution
        write = tokens.write(grant, token, distribution.token_group)
        signed = [grant.token_id] if distribution.needs_signature(seen.cluster) else []
        call_cluster(session, seen.source, "write", {"way": seen.way, "writes": [vars(write)], "signed": signed})
    return {"changed": True, "token": token or tokens.PLACEHOLDER, "expires": tokens.timestamp(now + ttl)}


def revoke_tokens(session: Session, name: str, kubeconfig: str | None) -> Json:
    seen = _look(session, kubeconfig)
    paths = [grant.path for grant in seen.grants if grant.host == name]
    if not session.check_mode:
        revoke_credentials(session, seen, paths)
    return {"changed": bool(paths)}


def _variables(session: Session, overlay: Json) -> Json:
    own = session.variables(session.host)[0]
    # The steps are told about the cluster; they do not look for it.
    own.pop("kubeconfig", None)
    return {**own, **overlay}


def node_join(session: Session, role: Role, overlay: Json) -> Json:
    raw = _variables(session, overlay)
    # In check mode, join_token has made no real token for the cluster to accept.
    pretended = session.check_mode and raw.get("token") == tokens.PLACEHOLDER

    def probe(request: Json) -> Json:
        return session.run_module("_probe", "probe", {**request, "token": ""} if pretended else request)

    row, _ = standalone.plan_host(session.host, role, raw, session.read_file, probe, session.list_folder)
    if row.parcel and row.parcel.request and not session.check_mode:
        apply(session, row.parcel.request)
    return {"changed": row.action is not Action.MEMBER, "node": report.row_data(row), "notes": row.notes}


def user_data(session: Session, name: str, role: Role, overlay: Json) -> Json:
    raw = {"via": "cloud-init", **_variables(session, overlay)}
    row, seen = standalone.plan_host(name, role, raw, session.read_file)
    folder = OutputFolder(row.host.settings.output_dir)
    with nullcontext() if session.check_mode else folder.locked():
        ledger = folder.ledger(seen.cluster.authority)
        ledger.cluster = list(seen.cluster.authority.pins)
        files = folder.paths(name, row.parcel.files if row.parcel else {})
        changed = name not in ledger.joined and any(differs(path, content) for path, content in files.items())
        if changed and not session.check_mode:
            folder.write_while_locked(ledger, files)
    return {"changed": changed, "paths": [str(path.absolute()) for path in files], "expires": row.expiry}
