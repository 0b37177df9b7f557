"""The user's own JoinConfiguration, as the base that the variables are laid over."""

from dataclasses import replace
from typing import Any

from ....module_utils.errors import Problem, raise_all, refuse, within
from ....module_utils.protocol import Json
from ...addresses import BY_ADDRESS
from ...inputs import formats, network
from ...inputs.variables import Settings
from ...model import Host
from .. import kubelet
from . import init_configuration, join_configuration, registries
from .schema import ANY_IPV6, KIND

_ALL_OF_IPV6 = ("::/0",)
# Scripts written for Cluster API know the first control plane by this file.
CLUSTER_API_INIT_FILE = "/run/kubeadm/kubeadm.yaml"


def _as_written(host: Host) -> Json:
    """In the shape of a JoinConfiguration, for a founder too: its InitConfiguration is laid over what it can use."""
    with within(kubelet.base_setting(host.settings)):
        kinds = join_configuration.by_kind(host.settings.base_documents or [])
        base = join_configuration.read(kinds[KIND]) if KIND in kinds else {}
        if not host.founds:
            return base
        usable = {key: value for key, value in base.items() if key not in ("discovery", "skipPhases")}
        return {**usable, **init_configuration.read_init(kinds.get(init_configuration.INIT, {}))[0]}


def _local_endpoint(base: Json) -> Json:
    endpoint: Json = base.get("controlPlane", {}).get("localAPIEndpoint", {})
    return endpoint


def _advertises_any_ipv6(host: Host) -> bool:
    return _local_endpoint(_as_written(host)).get("advertiseAddress") == ANY_IPV6


def base_of(host: Host) -> Json:
    """`::` is left out, and found as the node's address instead: the script must know where etcd will listen."""
    base = _as_written(host)
    if _local_endpoint(base).get("advertiseAddress") == ANY_IPV6:
        del _local_endpoint(base)["advertiseAddress"]
    return base


def finds_address_only_to_advertise(host: Host) -> bool:
    return host.settings.node_cidr == _ALL_OF_IPV6 and _advertises_any_ipv6(host)


def _with_ipv6_address(settings: Settings) -> Settings:
    if settings.node_ip and ":" not in settings.node_ip[0]:
        cause = f"advertiseAddress {ANY_IPV6} asks for IPv6, but the node's address is {settings.node_ip[0]}"
        raise refuse(cause, "write the address to advertise", kubelet.base_setting(settings))
    is_chosen = settings.node_ip or settings.node_cidr or settings.node_interface
    return settings if is_chosen else replace(settings, node_cidr=_ALL_OF_IPV6)


def _founder_notes(settings: Settings) -> list[str]:
    commands = (*settings.boot_commands, *settings.pre_commands, *settings.post_commands)
    scripts = [*(command.run.encode() for command in commands), *(file.content for file in settings.files)]
    if not any(CLUSTER_API_INIT_FILE.encode() in script for script in scripts):
        return []
    return [f"a file or command looks for Cluster API's {CLUSTER_API_INIT_FILE}, which this founder will not have"]


def read_settings(host: Host) -> tuple[Host, list[str]]:
    """Lift into the common settings whatever the planner must know, so that it reads one place only."""
    settings, base = host.settings, base_of(host)
    raise_all(_conflicts(host, base))
    registration, discovery = base.get("nodeRegistration", {}), base.get("discovery", {})
    by_token, control_plane = discovery.get("bootstrapToken", {}), base.get("controlPlane", {})

    arguments: dict[str, list[str]] = {}
    for argument in registration.get("kubeletExtraArgs", ()):
        arguments.setdefault(argument["name"], []).append(argument["value"])
    advertised = _local_endpoint(base).get("advertiseAddress")
    settings = kubelet.merge_base(settings, arguments, registration.get("name"), advertised)
    if _advertises_any_ipv6(host):
        settings = _with_ipv6_address(settings)
    token = settings.token or by_token.get("token") or discovery.get("tlsBootstrapToken")
    changes: dict[str, Any] = {
        "token": token and formats.token(token, "kubejoin_token"),
        "certificate_key": settings.certificate_key or control_plane.get("certificateKey"),
    }
    if "apiServerEndpoint" in by_token and not settings.registration_method:
        address = network.endpoint(by_token["apiServerEndpoint"], "")
        changes.update(registration_method=BY_ADDRESS, registration_address=settings.registration_address or address)

    notes = _founder_notes(settings) if host.founds else []
    return replace(host, settings=replace(settings, **changes)), notes


def _conflicts(host: Host, base: Json) -> list[Problem]:
    settings, source, problems = host.settings, kubelet.base_setting(host.settings), []
    if "controlPlane" in base and not host.is_control_plane:
        fix = "remove the section, or make it a control plane: by its group, or with `role`"
        problems.append(Problem("controlPlane is set, but this host is a worker", fix, source))
    if base.get("dryRun"):
        problems.append(Problem("dryRun would join nothing", "remove it, and use --check", source))
    if "file" in base.get("discovery", {}) and settings.registration_method:
        fix = "remove one of the two: with file discovery, the file names the server"
        problems.append(Problem(f"conflicts with discovery.file in {source}", fix, "kubejoin_registration_method"))
    problems += registries.problems(settings.registries or {})
    problems += kubelet.conflicts(settings)
    for index, patch in enumerate(settings.kubeadm_patches):
        where, wanted = f"kubejoin_kubeadm_patches[{index}]", list if patch.get("type") == "json" else dict
        if patch["target"] != "kubeletconfiguration" and not host.is_control_plane:
            problems.append(Problem(f"a worker has no {patch['target']}", "set it for control planes only", where))
        if not isinstance(patch["patch"], wanted):
            fix = "write a list of operations for the type json, and a mapping for the others"
            problems.append(Problem("the patch does not fit its type", fix, where))
    return problems
