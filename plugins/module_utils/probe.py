"""One read-only look at a host: who it is, what it has, and what it can reach."""

from __future__ import annotations

import glob
import os
import socket
from concurrent.futures import ThreadPoolExecutor

from . import direct, host_facts, identity, kubelet_settings, programs, rancher_folder, runtime, virtual_address, wiping
from .files import read_record, read_text
from .layout import CLAIM, RECORD, WIPE_RECORD
from .protocol import HostFacts, Layout, LeavingFacts, ProbeRequest, Wipe


def probe(request: ProbeRequest) -> HostFacts:
    host_facts.require_root()
    layout = request["layout"]
    rancher_folder.require_as_stated(layout)
    facts = HostFacts(
        hostname=socket.gethostname(),
        identity=identity.prove(layout, request["ca_cert"], request["api_servers"]),
        claim=read_text(CLAIM).strip(),
        addresses=host_facts.addresses(),
        product_uuid=host_facts.product_uuid(),
        machine_id=host_facts.machine_id(),
    )
    node = facts["identity"]["node"]
    if node and not node["ready"] and _is_refused(layout["service"]):
        facts["is_refused"] = True
    if request["wipe"]:
        facts["leaving"] = _leaving_facts(layout, request["wipe"])
    elif facts["identity"]["status"] == 200 and not (facts["claim"] or "is_refused" in facts):
        return facts

    context, runtimes = direct.trusting(request["ca_cert"]), list(filter(host_facts.listens, layout["runtimes"]))
    with ThreadPoolExecutor(16) as pool:
        handshakes = [pool.submit(direct.handshake, context, host, port) for host, port in request["servers"]]
        versions = {program: pool.submit(programs.output, command) for program, command in layout["versions"].items()}
        described, system = pool.submit(runtime.describe, runtimes), pool.submit(host_facts.system)
        facts = {
            **system.result(),
            **facts,
            "route_source": next(filter(None, map(host_facts.route_source, request["peers"])), ""),
            "recorded_cluster": read_record(RECORD).get("cluster", ""),
            "runtimes": runtimes,
            "runtime": described.result(),
            "leftovers": list(filter(os.path.lexists, layout["leftovers"])),
            "paths": list(filter(os.path.lexists, layout["paths"])),
            "folders": {path: sorted(os.listdir(path))[:20] for path in layout["folders"] if os.path.isdir(path)},
            "missing_programs": [program for program in layout["programs"] if not programs.find(program)],
            "reach": [handshake.result() for handshake in handshakes],
            "versions": {program: version.result() for program, version in versions.items()},
        }
    if request["virtual_address"]:
        facts["virtual_address"] = virtual_address.look(request["virtual_address"])
    if request["token"]:
        # A join token may read Nodes, so one request tests the token and the name.
        answering = [server for server, reach in zip(request["api_servers"], facts["reach"]) if not reach["fault"]]
        name = request["name"] or facts["hostname"].lower()
        facts["token_check"] = direct.get_node(context, answering, name, request["token"])
    return facts


def _is_refused(service: str) -> bool:
    said = programs.output(["journalctl", "--boot", "--unit", service, "--lines", "3", "--output", "cat"]) or ""
    return "401 Unauthorized" in said or "not authorized" in said


def _leaving_facts(layout: Layout, wipe: Wipe) -> LeavingFacts:
    wiped = read_record(WIPE_RECORD)
    return LeavingFacts(
        fingerprint=identity.fingerprint(layout),
        keys=wiping.keys_found(layout, wipe),
        obstacles=[obstacle.data() for obstacle in wiping.obstacles(wipe)],
        other_names=identity.other_names(layout),
        joined_as=kubelet_settings.joined_as(layout),
        is_control_plane=any(map(glob.glob, wipe["of_control_plane"])),
        cluster=read_record(RECORD).get("cluster") or wiped.get("cluster", ""),
        wiped_node=wiped.get("node", ""),
    )
