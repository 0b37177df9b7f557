"""Changing members' Nodes: their labels and taints, our own cordon, and the notes of a roll."""

from __future__ import annotations

from . import api_servers, drain_costs
from .api import METADATA_ONLY, Api
from .api_paths import NODES
from .cluster_reads import labelled_nodes
from .errors import Problem, collecting, refuse
from .member_protocol import NodeChange, NodeChanges, NodeProblems, PauseRequest, RebootNotes, Survey, SurveyRequest
from .nodes import CONTROL_PLANE_LABEL, CORDON_ANNOTATION, FIELD_MANAGER, SETTINGS_ANNOTATION, summarise, taint_key
from .protocol import Changed, Json, NodeReference, Nothing
from .removal import as_planned

_CONFIG_MAPS = "/api/v1/namespaces/kube-system/configmaps"
_REBOOTS = "kubejoin-reboots"


def survey(api: Api, request: SurveyRequest) -> Survey:
    port = request["api_port"]
    control_planes = labelled_nodes(api, CONTROL_PLANE_LABEL) if port else []
    return Survey(
        api_servers=api_servers.working(api.kubectl, control_planes, port),
        versions=api_servers.versions(api.kubectl, control_planes if request["versions"] else [], port),
        drain_costs={name: drain_costs.of_node(api, name, taints) for name, taints in request["drains"].items()},
        present=[path for path in request["paths"] if api.get(path)],
        reboots=(api.get(f"{_CONFIG_MAPS}/{_REBOOTS}") or {}).get("data", {}),
    )


def change_nodes(api: Api, request: NodeChanges) -> NodeProblems:
    found: dict[str, list[Problem]] = {change["node"]["name"]: [] for change in request["changes"]}

    def change_one(own: Api, change: NodeChange) -> None:
        with collecting(found[change["node"]["name"]]):
            _change(own, change)

    api.for_each(change_one, request["changes"])
    return {"by_node": {name: [problem.data() for problem in problems] for name, problems in found.items()}}


def _change(api: Api, change: NodeChange) -> None:
    path, metadata = f"{NODES}/{change['node']['name']}", {"uid": change["node"]["uid"], "labels": change["labels"]}
    patch: Json = {"metadata": {**metadata, "annotations": {SETTINGS_ANNOTATION: change["record"]}}}
    if not (change["add_taints"] or change["remove_taints"]):
        api.send("PATCH", path, patch, accept=METADATA_ONLY)
        return
    # Taints are one list, which controllers write to as well.
    replaced = {*change["remove_taints"], *map(taint_key, change["add_taints"])}
    while True:
        node = _existing(api, change["node"])
        patch["metadata"]["resourceVersion"] = node["metadata"]["resourceVersion"]
        kept = [taint for taint in node["spec"].get("taints", ()) if taint_key(taint) not in replaced]
        if api.send("PATCH", path, {**patch, "spec": {"taints": kept + change["add_taints"]}}, tolerate=(409,)):
            return


def _existing(api: Api, planned: NodeReference) -> Json:
    node = as_planned(api, planned)
    if node is None:
        raise refuse(f"the Node {planned['name']} has been deleted since the plan was made", "run again")
    return node


def _set_cordon(api: Api, node: Json, reason: str | None) -> bool:
    """False where the Node has changed since it was read."""
    metadata = {"resourceVersion": node["metadata"]["resourceVersion"], "annotations": {CORDON_ANNOTATION: reason}}
    patch = {"metadata": metadata, "spec": {"unschedulable": bool(reason)}}
    return bool(
        api.send("PATCH", f"{NODES}/{node['metadata']['name']}?fieldManager={FIELD_MANAGER}", patch, tolerate=(409,))
    )


def pause(api: Api, request: PauseRequest) -> Changed:
    """Cordon it, and note that as ours. One that is cordoned already stays as it is."""
    while not (node := _existing(api, request["node"]))["spec"].get("unschedulable"):
        if _set_cordon(api, node, request["reason"]):
            return {"changed": True}
    return {"changed": False}


def resume(api: Api, request: NodeReference) -> Changed:
    """Take back our own cordon, and no other."""
    while summarise(node := _existing(api, request))["cordoned_for"]:
        if _set_cordon(api, node, None):
            return {"changed": True}
    return {"changed": False}


def note_reboots(api: Api, request: RebootNotes) -> Nothing:
    """In one object, so that a roll ends for all its Nodes at once."""
    path = f"{_CONFIG_MAPS}/{_REBOOTS}"
    api.send("POST", _CONFIG_MAPS, {"metadata": {"name": _REBOOTS}}, tolerate=(409,))
    if not (api.send("PATCH", path, {"data": request["notes"]}) or {}).get("data"):
        api.send("DELETE", path, tolerate=(404,))
    return {}
