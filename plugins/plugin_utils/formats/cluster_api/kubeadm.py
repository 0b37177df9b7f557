"""A KubeadmConfigSpec, as our settings."""

import re
from typing import Any

from ....module_utils.errors import Problem, raise_all, refuse, within
from ....module_utils.protocol import Json
from ...distributions.kubeadm import init_configuration, join_configuration
from ...distributions.kubeadm.base_config import CLUSTER_API_INIT_FILE
from ...distributions.kubeadm.init_configuration import CLUSTER, INIT
from ...distributions.kubeadm.schema import KIND, V1BETA4
from ...inputs.readers import anything, integer, list_of, mapping, one_of, record, text
from . import common
from .common import Secrets, literal, not_carried, snake_case

_RENAMED = {
    "bootCommands": "boot_commands",
    "preKubeadmCommands": "pre_commands",
    "postKubeadmCommands": "post_commands",
}
_DOCUMENTS = {"joinConfiguration": KIND, "initConfiguration": INIT, "clusterConfiguration": CLUSTER}
_JOIN_FILE, _IGNITION_FILE = "/run/kubeadm/kubeadm-join-config.yaml", "/etc/kubeadm.yml"
_THEIR_PATHS = ("/run/kubeadm/kubeadm", _IGNITION_FILE)
_TESTS_FOR_INIT = re.compile(rf"""(?:\[|\btest) +(?:! +)?-[efs] +["']?{re.escape(CLUSTER_API_INIT_FILE)}""")
_EXPRESSION = r"\{\{[^{}]*\}\}"
_QUOTED = re.compile(rf"({_EXPRESSION})|'((?:{_EXPRESSION}|[^'{{])*)'")
_UNITS = {"Seconds": (1, "s"), "Days": (24, "h")}

_disk = snake_case(
    "device", "tableType", "layout", "overwrite", diskLayout=list_of(snake_case("percentage", "partitionType"))
)
_filesystem = snake_case("device", "filesystem", "label", "partition", "overwrite", "replaceFS", "extraOpts")
_USER_FIELDS = (
    "name",
    "gecos",
    "groups",
    "homeDir",
    "inactive",
    "shell",
    "passwd",
    "primaryGroup",
    "lockPassword",
    "sudo",
)
_CONTAINER_LINUX = "move its units to ignition_config as Ignition, and name the node with node_name_from: metadata"


def settings(spec: Json, secrets: Secrets) -> Json:
    templated = spec.get("format") != "ignition"
    given = record(
        {
            "format": one_of("cloud-config", "ignition"),
            **dict.fromkeys(_DOCUMENTS, mapping),
            **dict.fromkeys(_RENAMED, common.commands(templated)),
            "files": common.files(secrets, templated),
            "users": list_of(snake_case(*_USER_FIELDS, sshAuthorizedKeys=_keys, passwdFrom=secrets.resolve)),
            "ntp": common.ntp,
            "diskSetup": record({"partitions": list_of(_disk), "filesystems": list_of(_filesystem)}),
            "mounts": list_of(list_of(literal)),
            "verbosity": integer(0, 2**31 - 1),  # changes only how much kubeadm prints
            "useExperimentalRetryJoin": anything,  # a join at first boot always retries
            "ignition": record(
                {
                    "containerLinuxConfig": record(
                        {"additionalConfig": not_carried(_CONTAINER_LINUX), "strict": anything}
                    )
                }
            ),
        }
    )(spec, "")
    _refuse_edits(given, _JOIN_FILE if templated else _IGNITION_FILE)
    disk_setup, mounts = given.get("diskSetup", {}), given.get("mounts", [])
    documents = [_document(given[field], field) for field in _DOCUMENTS if field in given]
    result = {
        "via": "cloud-init" if templated else "ignition",
        "distribution_config": documents,
        "node_name_from": _name_source(documents),
        **{ours: given.get(theirs) for theirs, ours in _RENAMED.items()},
        "files": given.get("files"),
        "users": [{key.removesuffix("_from"): value for key, value in user.items()} for user in given.get("users", ())],
        "ntp": given.get("ntp"),
        "disks": disk_setup.get("partitions"),
        "filesystems": disk_setup.get("filesystems"),
        "mounts": mounts if templated else [_as_fstab(mount) for mount in mounts],
    }
    return {name: value for name, value in result.items() if value}


def _name_source(documents: list[Json]) -> str | None:
    """With a cloud provider our default is the platform's name. kubeadm's is the host name, which commands may set."""
    nodes = [document.get("nodeRegistration") or {} for document in documents]
    flags = {argument["name"] for node in nodes for argument in node.get("kubeletExtraArgs") or ()}
    is_named = "hostname-override" in flags or any(node.get("name") for node in nodes)
    return "hostname" if "cloud-provider" in flags and not is_named else None


def _keys(value: Any, path: str) -> list[str]:
    """A template whose variable for the key is left empty still has the entry."""
    return [key for key in list_of(literal)(value, path) if key not in ("", None)]


def _refuse_edits(given: Json, join_file: str) -> None:
    def edits(command: str) -> bool:
        # Under Cluster API a joining node has no init file either, so a command that tests for it does the same here.
        rest = command.replace(CLUSTER_API_INIT_FILE, "") if _TESTS_FOR_INIT.search(command) else command
        return any(path in rest for path in _THEIR_PATHS)

    places = [
        f"{field}[{index}]"
        for field in _RENAMED
        for index, command in enumerate(given.get(field, ()))
        if edits(str(command.get("run") if isinstance(command, dict) else command))
    ]
    places += [f"files[{file['path']}]" for file in given.get("files", ()) if join_file in file["content"]]
    cause = "edits Cluster API's own kubeadm file, which is not there"
    raise_all(Problem(cause, "use the variables instead", place) for place in places)


def _unquoted(argument: Any) -> Any:
    """systemd takes pairs of single quotes off the kubelet's command line. Those inside an expression are Jinja's."""
    if not (isinstance(argument, dict) and isinstance(argument.get("value"), str)):
        return argument
    return {**argument, "value": _QUOTED.sub(lambda match: match[1] or match[2], argument["value"])}


def _as_fstab(mount: list[Any]) -> list[Any]:
    """With Ignition, Cluster API reads a mount as a label, a mount point and options."""
    if len(mount) < 2:
        raise refuse("needs a label and a mount point", "add them", "mounts")
    label, point, *options = mount
    return [f"LABEL={label}", point, "auto", ",".join(map(str, options)) or "defaults"]


def _with_durations(value: Any) -> Any:
    """v1beta2 writes durations as numbers, with the unit in the field's name."""
    if isinstance(value, list):
        return list(map(_with_durations, value))
    if not isinstance(value, dict):
        return value
    converted = {}
    for key, entry in value.items():
        unit = next((name for name in _UNITS if str(key).endswith(name) and type(entry) is int), None)
        factor, letter = _UNITS[unit] if unit else (0, "")
        converted[key.removesuffix(unit) if unit else key] = (
            f"{entry * factor}{letter}" if unit else _with_durations(entry)
        )
    return converted


def _document(given: Json, field: str) -> Json:
    document = {**_with_durations(given), "apiVersion": V1BETA4, "kind": _DOCUMENTS[field]}
    with within(field):
        if field == "clusterConfiguration":
            return literal(init_configuration.read_cluster(document, ""), "")  # type: ignore[no-any-return]
        registration = mapping(document.get("nodeRegistration") or {}, "nodeRegistration")
        if isinstance(arguments := registration.get("kubeletExtraArgs"), dict):
            registration["kubeletExtraArgs"] = [{"name": text(n, ""), "value": v} for n, v in arguments.items()]
        if isinstance(arguments := registration.get("kubeletExtraArgs"), list):
            registration["kubeletExtraArgs"] = list(map(_unquoted, arguments))
        control_plane = mapping(document.get("controlPlane") or document, "controlPlane")
        local = mapping(control_plane.get("localAPIEndpoint") or {}, "localAPIEndpoint")
        if local.get("advertiseAddress") == "0.0.0.0":  # to kubeadm, the same as none
            del local["advertiseAddress"]
        discovery = mapping(document.get("discovery") or {}, "discovery")
        if "timeout" in discovery:
            document["timeouts"] = {"discovery": discovery.pop("timeout")}
        if field == "initConfiguration":
            init_configuration.read_init(document)
        else:
            join_configuration.read(document)
    return document
