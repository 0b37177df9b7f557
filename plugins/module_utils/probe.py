"""One read-only look at a host: who it is, what it has, and what it can reach."""

from __future__ import annotations

import json
import os
import socket
from concurrent.futures import ThreadPoolExecutor

from . import direct, programs
from .calls import Json
from .errors import refuse
from .identity import prove, read_text


def probe(
    layout: Json,
    claim: str,
    ca_cert: str,
    servers: list[list[str | int]],
    api_servers: list[list[str | int]],
    peers: list[str],
    name: str,
    token: str,
) -> Json:
    if os.geteuid() != 0:
        raise refuse("the task does not run as root", "connect as root, or as a user who may sudo")
    facts: Json = {
        "hostname": socket.gethostname(),
        "identity": prove(layout, ca_cert, api_servers),
        "claim": read_text(claim).strip(),
    }
    if facts["identity"]["status"] == 200 and not facts["claim"]:
        return facts

    context = direct.trusting(ca_cert)
    with ThreadPoolExecutor() as pool:
        handshakes = [pool.submit(direct.handshake, context, str(host), int(port)) for host, port in servers]
        versions = {program: pool.submit(programs.output, command) for program, command in layout["versions"].items()}
        facts.update(
            addresses=_addresses(),
            route_source=next(filter(None, map(_route_source, peers)), ""),
            runtimes=[path for path in layout["runtimes"] if _listens(path)],
            leftovers=[path for path in layout["leftovers"] if os.path.lexists(path)],
            machine=os.uname().machine,
            paths=[path for path in layout["paths"] if os.path.lexists(path)],
            missing_programs=[program for program in layout["programs"] if not programs.find(program)],
            reach=[handshake.result() for handshake in handshakes],
            versions={program: version.result() for program, version in versions.items()},
        )
    if token:
        # A join token may read Nodes, so one request tests the token and the name.
        answering = [server for server, reach in zip(api_servers, facts["reach"]) if not reach["fault"]]
        facts["token_check"] = direct.get_node(context, answering, name or facts["hostname"].lower(), token)
    return facts


def _addresses() -> list[Json]:
    links = json.loads(programs.output(["ip", "-json", "address", "show"]) or "[]")
    return [
        {"interface": link["ifname"], "address": entry["local"]}
        for link in links
        for entry in link.get("addr_info", ())
        if entry.get("scope") == "global"
    ]


def _route_source(peer: str) -> str:
    # Connecting a datagram socket picks the route and sends nothing.
    try:
        with socket.socket(socket.AF_INET6 if ":" in peer else socket.AF_INET, socket.SOCK_DGRAM) as route:
            route.connect((peer, 9))
            source: str = route.getsockname()[0]
            return "" if source.startswith(("127.", "::1")) else source
    except OSError:
        return ""


def _listens(path: str) -> bool:
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(direct.TIMEOUT)
        return client.connect_ex(path) == 0
