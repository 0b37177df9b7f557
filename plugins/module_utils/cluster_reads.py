"""Reading the cluster. What the answers mean is decided on the controller."""

from __future__ import annotations

import re
import socket
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, urlencode

from . import api_servers, drain_costs, etcd, programs
from .api import Api
from .api_paths import CERTIFICATE_REQUESTS, INFRASTRUCTURE, NODES, SYSTEM_SECRETS
from .cluster_access import first_present, pem_in, reach, require_current_certificate
from .errors import JoinError
from .nodes import CONTROL_PLANE_LABEL, ETCD_LABEL, HOST_LABEL, short_name, summarise
from .protocol import (
    CertificateRequests,
    Inspection,
    InspectRequest,
    Json,
    NodeNames,
    NodeSummary,
    Observation,
    ObserveAnswer,
    ObserveRequest,
    StaticPod,
    TrustedCa,
)

_NAMES_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
_TABLE = "application/json;as=Table;g=meta.k8s.io;v=v1"
_MANY = 50
_WHOLE_KUBECONFIG = ("config", "view", "--raw", "--flatten", "--minify", "-o", "json")
_COMPONENTS = (
    "etcd",
    "cloud-controller-manager",
    *(f"kube-{n}" for n in ("apiserver", "controller-manager", "scheduler", "proxy")),
)


def observe(request: ObserveRequest) -> ObserveAnswer:
    index = first_present(request["accesses"])
    if index is None:
        return {"observation": None, "traces": [path for path in request["traces"] if Path(path).exists()]}
    try:
        return {"observation": _observation(request, index), "traces": []}
    except JoinError:
        # It shows as a refused login, or as a failure of TLS where the server's certificate has expired with it.
        require_current_certificate(request["accesses"][index])
        raise


def _observation(request: ObserveRequest, index: int) -> Observation:
    access = request["accesses"][index]
    if access["etcd"]:
        etcd.require_quorum(access["etcd"])
    with reach(access) as api:
        version = (api.send("GET", "/version") or {})["gitVersion"]
        control_planes = labelled_nodes(api, CONTROL_PLANE_LABEL)
        return Observation(
            access=index,
            version=version,
            objects={path: _observed(api, path) for path in request["paths"]},
            control_planes=control_planes,
            etcd_names=etcd.member_names(access["etcd"], control_planes) if access["etcd"] else None,
            has_ready_node=any(node["ready"] for node in control_planes) or _has_ready_node(api),
            components=_component_versions(api),
            nodes=_nodes_asked_for(api, request),
            tokens=[secret["metadata"] for secret in _our_secrets(api, _NAMES_ONLY)],
        )


def _nodes_asked_for(api: Api, request: ObserveRequest) -> list[NodeSummary]:
    if request["all_nodes"]:
        return labelled_nodes(api, f"!{CONTROL_PLANE_LABEL}")
    of_etcd = labelled_nodes(api, f"{ETCD_LABEL},!{CONTROL_PLANE_LABEL}")
    return find_nodes(api, request["names"], request["host_ids"]) + of_etcd


def _component_versions(api: Api) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    selector = "component in (kube-apiserver,kube-controller-manager,kube-scheduler)"
    path = f"/api/v1/namespaces/kube-system/pods?{urlencode({'labelSelector': selector})}"
    for pod in (api.send("GET", path, tolerate=(403,)) or {}).get("items") or ():
        if "kubernetes.io/config.mirror" in pod["metadata"].get("annotations", {}):
            tags = re.findall(r":(v\d+\.\d+\.\d+)", pod["spec"]["containers"][0]["image"])
            found.setdefault(pod["metadata"]["labels"]["component"], []).extend(tags)
    return found


def _observed(api: Api, path: str) -> Json | None:
    # Every cluster is asked for OpenShift's platform, and a join can do without it.
    return api.send("GET", path, tolerate=(403, 404)) if path == INFRASTRUCTURE else api.get(path)


def trusted_ca(request: ObserveRequest) -> TrustedCa:
    """The CA in a control plane's own kubeconfig. It needs no working API server."""
    index = first_present(request["accesses"])
    if index is None:
        return {"ca_cert": ""}
    return {"ca_cert": pem_in(request["accesses"][index], "clusters[0].cluster.certificate-authority-data")}


def inspect(api: Api, request: InspectRequest) -> Inspection:
    etcd_files, leaving = request.get("etcd"), request.get("leaving")
    secrets = _our_secrets(api) if request.get("tokens") else []
    found = Inspection(
        etcd=etcd.members(etcd_files) if etcd_files else None,
        resolved={name: _resolved(name) for name in request.get("resolve", ())},
        nodes=find_nodes(api, request.get("names", ()), request.get("host_ids", [])),
        objects={path: api.get(path) for path in request.get("paths", ())},
        files={name: Path(name).read_text() for name in request.get("files", ()) if Path(name).is_file()},
        tokens={secret["metadata"]["name"]: secret.get("data", {}) for secret in secrets},
        drain_costs={},
        local_volumes=[],
        api_servers={},
        static_pods={name: _static_pods(api, name) for name in request.get("static_pods", ())},
        kubeconfig=(request.get("kubeconfig") and programs.output([*api.kubectl, *_WHOLE_KUBECONFIG])) or "",
    )
    if "label" in request:
        found["nodes"] += labelled_nodes(api, request["label"])
    if leaving:
        clues = {*leaving["clues"], *(address for addresses in found["resolved"].values() for address in addresses)}
        nodes = find_nodes(api, [*leaving["known"], *_nodes_like(api, clues)], [])
        found["nodes"] += nodes
        found["drain_costs"] = {node["name"]: drain_costs.of_node(api, node["name"]) for node in nodes}
        found["local_volumes"] = drain_costs.local_volumes(api)
        if leaving["has_control_plane"] or any(CONTROL_PLANE_LABEL in node["labels"] for node in nodes):
            control_planes = labelled_nodes(api, CONTROL_PLANE_LABEL)
            found["api_servers"] = api_servers.working(api.kubectl, control_planes, leaving["api_port"])
    return found


def _static_pods(api: Api, node: str) -> list[StaticPod]:
    pods = api.items("/api/v1/pods", fieldSelector=f"spec.nodeName={node}")
    static = (pod for pod in pods if "kubernetes.io/config.mirror" in pod["metadata"].get("annotations", {}))
    names = {pod["metadata"]["name"].removesuffix(f"-{node}"): pod["spec"]["containers"] for pod in static}
    return [
        StaticPod(
            name=name,
            holds_endpoint=any(w in f"{name} {c['image']}" for c in containers for w in ("kube-vip", "keepalived")),
        )
        for name, containers in names.items()
        if name not in _COMPONENTS
    ]


def _nodes_like(api: Api, clues: set[str]) -> list[str]:
    """Those with one of these addresses, or one of these names but for its domain. A table spares the whole objects."""
    short_names, names = set(map(short_name, clues)), []
    for page in api.pages(NODES, _TABLE, includeObject="None"):
        columns = [column["name"] for column in page["columnDefinitions"]]
        for row in (dict(zip(columns, each["cells"])) for each in page["rows"] or ()):
            if short_name(row["Name"]) in short_names or {row["Internal-IP"], row["External-IP"]} & clues:
                names.append(row["Name"])
    return names


def _resolved(host: str) -> list[str]:
    with suppress(OSError, UnicodeError):
        return sorted({str(each[4][0]) for each in socket.getaddrinfo(host, None)})
    return []


def certificate_requests(api: Api, request: NodeNames) -> CertificateRequests:
    registered = [node["name"] for node in find_nodes(api, request["names"], [])]
    return {"requests": api.items(CERTIFICATE_REQUESTS), "registered": registered}


def labelled_nodes(api: Api, label: str) -> list[NodeSummary]:
    return [summarise(node) for node in api.items(NODES, labelSelector=label)]


def find_nodes(api: Api, names: Sequence[str], host_ids: list[str]) -> list[NodeSummary]:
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
