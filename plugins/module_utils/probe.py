"""One read-only look at a host: who it is, what it has, and what it can reach."""

from __future__ import annotations

import os
import socket
from concurrent.futures import ThreadPoolExecutor

from . import direct, host_facts, kubelet_settings, programs, wiping
from .calls import Json
from .errors import refuse
from .files import read_record, read_text
from .identity import fingerprint, other_names, prove
from .layout import RECORD, WIPE_RECORD


def probe(
    layout: Json,
    claim: str,
    ca_cert: str,
    servers: direct.Servers,
    api_servers: direct.Servers,
    peers: list[str],
    name: str,
    token: str,
    wipe: Json | None,
) -> Json:
    """`wipe` is given for a host that is to leave the cluster."""
    if os.geteuid() != 0:
        raise refuse("the task does not run as root", "connect as root, or as a user who may sudo")
    facts: Json = {
        "hostname": socket.gethostname(),
        "identity": prove(layout, ca_cert, api_servers),
        "claim": read_text(claim).strip(),
        "addresses": host_facts.addresses(),
        "product_uuid": host_facts.product_uuid(),
    }
    if wipe:
        wiped = read_record(WIPE_RECORD)
        facts["leaving"] = {
            **wiping.survey(layout, wipe),
            "fingerprint": fingerprint(layout),
            "other_names": other_names(layout),
            "joined_as": kubelet_settings.joined_as(layout),
            "cluster": read_record(RECORD).get("cluster") or wiped.get("cluster", ""),
            "wiped_node": wiped.get("node", ""),
        }
    elif facts["identity"]["status"] == 200 and not facts["claim"]:
        return facts

    context, runtimes = direct.trusting(ca_cert), list(filter(host_facts.listens, layout["runtimes"]))
    with ThreadPoolExecutor(16) as pool:
        handshakes = [pool.submit(direct.handshake, context, str(host), int(port)) for host, port in servers]
        versions = {program: pool.submit(programs.output, command) for program, command in layout["versions"].items()}
        runtime, services = pool.submit(host_facts.runtime, runtimes), pool.submit(host_facts.services)
        facts.update(
            **host_facts.system(),
            **host_facts.kernel(),
            **services.result(),
            route_source=next(filter(None, map(host_facts.route_source, peers)), ""),
            runtimes=runtimes,
            runtime=runtime.result(),
            leftovers=list(filter(os.path.lexists, layout["leftovers"])),
            paths=list(filter(os.path.lexists, layout["paths"])),
            folders={path: sorted(os.listdir(path))[:5] for path in layout["folders"] if os.path.isdir(path)},
            missing_programs=[program for program in layout["programs"] if not programs.find(program)],
            reach=[handshake.result() for handshake in handshakes],
            versions={program: version.result() for program, version in versions.items()},
        )
    if token:
        # A join token may read Nodes, so one request tests the token and the name.
        answering = [server for server, reach in zip(api_servers, facts["reach"]) if not reach["fault"]]
        facts["token_check"] = direct.get_node(context, answering, name or facts["hostname"].lower(), token)
    return facts
