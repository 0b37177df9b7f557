"""Reading the cluster. What the answers mean is decided on the controller."""

from __future__ import annotations

import base64
import socket
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from . import api_servers, drain_costs, etcd, programs
from .api import Api, connect
from .api_paths import CERTIFICATE_REQUESTS, NODES, SYSTEM_SECRETS
from .calls import Json
from .cluster_access import NotAControlPlane, locate, reach
from .nodes import CONTROL_PLANE_LABEL, HOST_LABEL, short_name, summarise

_NAMES_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
_TABLE = "application/json;as=Table;g=meta.k8s.io;v=v1"
_MANY = 50
_CA_OF_CONTEXT = "jsonpath={.clusters[0].cluster.certificate-authority-data}"


def observe(ways: list[Json], paths: list[str], traces: list[str], names: list[str], host_ids: list[str]) -> Json:
    """Everything a plan needs that is no secret. `way` is None on a host that is no control plane."""
    try:
        way, kubectl = locate(ways)
    except NotAControlPlane:
        return {"way": None, "traces": [path for path in traces if Path(path).exists()]}
    if way.get("etcd"):
        etcd.require_quorum(way["etcd"])
    with connect(kubectl) as api:
        version = (api.send("GET", "/version") or {})["gitVersion"]
        control_planes = [summarise(node) for node in api.items(NODES, labelSelector=CONTROL_PLANE_LABEL)]
        return {
            "way": way,
            "version": version,
            "objects": {path: api.get(path) for path in paths},
            "control_planes": control_planes,
            "etcd_names": way.get("etcd") and etcd.member_names(way["etcd"]),
            "has_ready_node": any(node["ready"] for node in control_planes) or _has_ready_node(api),
            "nodes": find_nodes(api, names, host_ids),
            "tokens": [secret["metadata"] for secret in _our_secrets(api, _NAMES_ONLY)],
        }


def trusted_ca(ways: list[Json]) -> Json:
    """The CA in a control plane's own kubeconfig. It needs no working API server."""
    try:
        _, kubectl = locate(ways)
    except NotAControlPlane:
        return {"ca_cert": ""}
    encoded = programs.output([*kubectl, "config", "view", "--raw", "--flatten", "--minify", "-o", _CA_OF_CONTEXT])
    return {"ca_cert": base64.b64decode(encoded or "").decode(errors="replace")}


def inspect(
    way: Json,
    paths: Sequence[str],
    names: Sequence[str] = (),
    files: Sequence[str] = (),
    tokens: bool = False,
    etcd_access: Json | None = None,
    resolve: str = "",
    leaving: Json | None = None,
) -> Json:
    """A closer look, for the hosts that turned out to need joining. The answer holds secrets."""
    with reach(way) as api:
        about_leaving = _about_leaving(api, way, **leaving) if leaving else {"nodes": []}
        return {
            **about_leaving,
            "etcd": etcd_access and etcd.members(etcd_access),
            "resolved": _resolved(resolve),
            "nodes": [*find_nodes(api, names, []), *about_leaving["nodes"]],
            "objects": {path: api.get(path) for path in paths},
            "files": {name: Path(name).read_text() for name in files if Path(name).is_file()},
            "tokens": {s["metadata"]["name"]: s.get("data", {}) for s in (_our_secrets(api) if tokens else ())},
        }


def _about_leaving(
    api: Api, way: Json, clues: list[str], known: list[str], dialled: list[str], api_port: int, has_control_plane: bool
) -> Json:
    """Every Node whose name or address is like one of the `clues`, and what each one's drain would cost."""
    resolved = {name: _resolved(name) for name in dialled}
    wanted = {*clues, *(address for addresses in resolved.values() for address in addresses)}
    short_names, names = set(map(short_name, wanted)), list(known)
    for page in api.pages(NODES, _TABLE, includeObject="None"):
        columns = [column["name"] for column in page["columnDefinitions"]]
        for row in (dict(zip(columns, each["cells"])) for each in page["rows"] or ()):
            if short_name(row["Name"]) in short_names or {row["Internal-IP"], row["External-IP"]} & wanted:
                names.append(row["Name"])
    nodes = find_nodes(api, names, [])
    is_needed = has_control_plane or any(CONTROL_PLANE_LABEL in node["labels"] for node in nodes)
    asked = list(map(summarise, api.items(NODES, labelSelector=CONTROL_PLANE_LABEL))) if is_needed else []
    return {
        "nodes": nodes,
        "dialled": resolved,
        "drain_costs": {name: drain_costs.of_node(api, name) for name in set(names)},
        "api_servers": api_servers.working(locate([way])[1], asked, api_port),
    }


def _resolved(host: str) -> list[str]:
    with suppress(OSError):
        return sorted({str(each[4][0]) for each in socket.getaddrinfo(host, None)}) if host else []
    return []


def certificate_requests(way: Json, names: list[str]) -> Json:
    with reach(way) as api:
        return {"requests": api.items(CERTIFICATE_REQUESTS), "nodes": find_nodes(api, names, [])}


def find_nodes(api: Api, names: Sequence[str], host_ids: list[str]) -> list[Json]:
    """The Nodes with these names or host labels, at a cost that follows their number and not the cluster's."""
    wanted, wanted_ids = set(names), set(host_ids)
    if len(wanted) > _MANY or len(wanted_ids) > _MANY:
        listed = [item["metadata"] for item in api.items(NODES, accept=_NAMES_ONLY)]
        wanted = {m["name"] for m in listed if m["name"] in wanted or m.get("labels", {}).get(HOST_LABEL) in wanted_ids}
        found = []
    else:
        found = api.items(NODES, labelSelector=f"{HOST_LABEL} in ({','.join(host_ids)})") if host_ids else []
    missing = sorted(wanted - {node["metadata"]["name"] for node in found})
    found.extend(filter(None, (api.get(f"{NODES}/{quote(name, safe='')}") for name in missing)))
    return [summarise(node) for node in found]


def _our_secrets(api: Api, accept: str = "application/json") -> list[Json]:
    return api.items(SYSTEM_SECRETS, accept=accept, labelSelector=HOST_LABEL)


def _has_ready_node(api: Api) -> bool:
    rows = (row for page in api.pages(NODES, _TABLE, includeObject="None") for row in page["rows"] or ())
    return any("Ready" in row["cells"][1].split(",") for row in rows)
