"""Which hosts a run is about, and their settings."""

import difflib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from ...module_utils.errors import JoinError, Problem, raise_all, refuse
from ..deliveries import DELIVERIES
from ..inputs import other_tools
from ..inputs.provisioning import ReadFile
from ..inputs.settings import SettingsReader, conflicts
from ..inputs.variables import CONSENTS, PREFIX, VARIABLES, Settings
from ..model import Host, Role, host_id

CLUSTER_WIDE = frozenset(name for name, variable in VARIABLES.items() if variable.cluster_wide)
_PLAYBOOKS = {"join": "join_cluster", "remove": "remove_nodes", "update": "update_nodes"}
_GROUP_NAMES = ("control_plane_group", "worker_group")
# A consent may be a template such as "{{ inventory_hostname }}", which says nothing for a host outside the run.
_OF_OTHER_CONTROL_PLANES = CLUSTER_WIDE.difference(CONSENTS) | {"via", "node_name", "node_ip", "network", "external_ip"}


class Inventory(Protocol):
    @property
    def groups(self) -> Mapping[str, Sequence[str]]: ...

    @property
    def play_variables(self) -> frozenset[str]:
        """The `kubejoin_*` variables, without their prefix, that the play, a role or -e gives."""

    def variables(self, host: str, only: Collection[str] | None = None) -> tuple[dict[str, Any], str]:
        """The host's `kubejoin_*` variables without their prefix, and the address that SSH dials."""

    def other_variables(self, host: str) -> Mapping[str, Any]:
        """All of the host's, by their whole names."""


@dataclass(frozen=True)
class Selection:
    hosts: list[Host]
    control_planes: list[Host]  # all of the inventory's, whatever --limit says
    common: Settings  # the cluster-wide variables alone
    problems: dict[str, list[Problem]] = field(default_factory=dict)
    inventory_ids: frozenset[str] = frozenset()  # of every host in either group
    not_read: frozenset[str] = frozenset()  # the variables of other tools that these hosts have
    as_named: tuple[str, ...] = ()  # the hosts and groups to reboot or renew, in the user's own words
    is_of_members: bool = False  # the run is about the hosts' Nodes

    @property
    def is_whole(self) -> bool:
        return len(self.hosts) == len(self.inventory_ids)

    @property
    def all_problems(self) -> list[Problem]:
        return [replace(problem, host=host) for host, found in self.problems.items() for problem in found]


def report_path(inventory: Inventory, host: str, read_file: ReadFile) -> str | None:
    """Read on its own, so that the report can tell of mistakes in the other variables."""
    return _setting(inventory, host, "report", SettingsReader(read_file)).report


def select(
    inventory: Inventory,
    batch: Sequence[str],
    play_hosts: Collection[str],
    role: Role | None,
    read_file: ReadFile,
    operation: str,
) -> Selection:
    """With a `role`, every host of the batch takes it. Without one, the groups decide."""
    reader, removing = SettingsReader(read_file), operation == "remove"
    control_plane_names, workers = _groups(inventory, batch, role, reader)
    in_control_plane = set(control_plane_names)
    if removing:
        names = _to_remove(inventory, batch, play_hosts, reader)
        # A pool's label is on many Nodes, and claims none of them.
        workers -= {name for name in workers.difference(names) if _setting(inventory, name, "pool", reader).pool}
    elif role is Role.WORKER:
        # Such a host is for the other role to join.
        names = [name for name in batch if name not in in_control_plane]
    else:
        names = [name for name in batch if name in in_control_plane or name in workers]

    hosts: dict[str, Host] = {}
    problems: dict[str, list[Problem]] = {}
    agreed = _Agreement()
    chosen, not_read = set(names), set[str]()
    for name in [*names, *(name for name in control_plane_names if name not in chosen)]:
        values, address, networks = {}, name, {}
        try:
            raw, address = inventory.variables(name, None if name in chosen else _OF_OTHER_CONTROL_PLANES)
            values = reader.values(raw)
            if name in chosen:
                theirs = inventory.other_variables(name)
                not_read |= other_tools.not_read(theirs)
                networks = other_tools.networks(theirs) if values.get("create") == [name] else {}
        except JoinError as error:
            if name not in chosen:
                raise error.about(name) from None
            problems[name] = list(error.problems)
        agreed.add(name, values)
        own_role = Role.CONTROL_PLANE if name in in_control_plane else Role.WORKER
        settings, also_worker = Settings(**values), name in in_control_plane and name in workers
        hosts[name] = Host(
            name,
            own_role,
            settings,
            DELIVERIES[settings.via],
            also_worker,
            address,
            networks=networks,
            play_variables=inventory.play_variables,
        )
    common = replace(agreed.settings(), remove=names) if removing else agreed.settings()
    common = _with_own_consents(common, operation, role)
    # With a role, the host may be for another play.
    if not role and (strays := [name for name in common.replace or () if name not in chosen]):
        raise refuse(
            f"{strays[0]} is not a node of this run", "check the name, its group and --limit", "kubejoin_replace"
        )
    nodes, as_named = in_control_plane | workers, tuple(sorted({*(common.reboot or ()), *(common.renew or ())}))
    common = replace(
        common,
        reboot=_members_of(common.reboot, inventory, nodes.intersection(play_hosts), "kubejoin_reboot"),
        renew=_members_of(common.renew, inventory, nodes.intersection(play_hosts), "kubejoin_renew"),
    )
    return Selection(
        [hosts[name] for name in names],
        [hosts[name] for name in control_plane_names],
        common,
        problems,
        frozenset(map(host_id, nodes)),
        frozenset(map(str, not_read)),
        as_named,
        is_of_members=operation in ("status", "update"),
    )


def _with_own_consents(common: Settings, operation: str, role: Role | None) -> Settings:
    """One for another operation is a mistake, except where the same playbook may well run that too."""
    others = {name: own for name, own in CONSENTS.items() if own != operation and getattr(common, name)}
    for name, own in others.items():
        if operation in _PLAYBOOKS and not (role and own == "update"):
            cause = "a join removes nothing" if (operation, own) == ("join", "remove") else "is not for this playbook"
            raise refuse(cause, f"run the playbook {_PLAYBOOKS[own]}", PREFIX + name)
    unset: dict[str, Any] = dict.fromkeys(others)
    return replace(common, **unset)


def _members_of(names: list[str] | None, inventory: Inventory, in_run: set[str], setting: str) -> list[str] | None:
    """The hosts of this run that these hosts and groups stand for."""
    found: list[str] = []
    for name in names or ():
        own = [name] if name in in_run else [host for host in inventory.groups.get(name, ()) if host in in_run]
        if not own:
            fix = "give hosts or groups, such as all, and check --limit"
            raise refuse(f"{name} is neither a node of this run, nor a group that has one", fix, setting)
        found += own
    return found or None


def _to_remove(
    inventory: Inventory, batch: Sequence[str], play_hosts: Collection[str], reader: SettingsReader
) -> list[str]:
    """Those of this batch. Under `serial`, the others have their own turn."""
    named = dict.fromkeys(name for host in batch for name in _setting(inventory, host, "remove", reader).remove or ())
    if not named:
        raise refuse("names no host", "name the hosts to remove, with -e kubejoin_remove=<hosts>", "kubejoin_remove")
    if strays := [name for name in named if name not in play_hosts]:
        raise refuse(f"{strays[0]} is not a host of this run", "check the name and --limit", "kubejoin_remove")
    return [name for name in named if name in batch]


def _setting(inventory: Inventory, host: str, name: str, reader: SettingsReader) -> Settings:
    """With that one variable alone."""
    try:
        return reader.settings(inventory.variables(host, [name])[0])
    except JoinError as error:
        raise error.about(host) from None


def _groups(
    inventory: Inventory, batch: Sequence[str], role: Role | None, reader: SettingsReader
) -> tuple[list[str], set[str]]:
    first = batch[0]
    try:
        names = reader.settings(inventory.variables(first, _GROUP_NAMES)[0])
    except JoinError as error:
        raise error.about(first) from None
    control_planes, workers = (inventory.groups.get(getattr(names, setting)) for setting in _GROUP_NAMES)
    for setting, group in zip(_GROUP_NAMES, (control_planes, workers), strict=True):
        if group is None and getattr(names, setting) != VARIABLES[setting].default:
            raise refuse(f"the inventory has no group {getattr(names, setting)}", "correct the name", PREFIX + setting)
        if group is None and role is None and (close := _near_miss(getattr(names, setting), inventory)):
            fix = f"rename it, or set {PREFIX}{setting}"
            raise refuse(f"the inventory has no group {getattr(names, setting)}, but it has {close}", fix)
    if role is None and control_planes is None and workers is None:
        raise refuse(
            f"the inventory has neither the group {names.control_plane_group} nor {names.worker_group}",
            "check that Ansible could read it, and put the hosts in them; or name your groups, for all hosts, in "
            "kubejoin_control_plane_group and kubejoin_worker_group",
        )
    also = batch if role is Role.CONTROL_PLANE else ()
    if control_planes and (strays := sorted(set(also).intersection(workers or ()).difference(control_planes))):
        cause = f"is given the role control_plane, but the inventory has it in {names.worker_group} alone"
        raise refuse(cause, f"leave it out of the play, or add it to {names.control_plane_group}").about(strays[0])
    return list(dict.fromkeys([*(control_planes or ()), *also])), set(workers or ())


def _near_miss(group: str, inventory: Inventory) -> str:
    return "".join(difflib.get_close_matches(group, map(str, inventory.groups), n=1, cutoff=0.85))


class _Agreement:
    """A cluster-wide variable may be set on any hosts, as long as they agree."""

    def __init__(self) -> None:
        self._first: dict[str, tuple[str, Any]] = {}
        self._problems: dict[str, Problem] = {}

    def add(self, host: str, values: Mapping[str, Any]) -> None:
        for name in CLUSTER_WIDE.intersection(values):
            first_host, first_value = self._first.setdefault(name, (host, values[name]))
            if name in ("remove", "replace", "reboot", "renew") and isinstance(values[name], list):
                # Each host may name only itself.
                self._first[name] = (first_host, list(dict.fromkeys([*first_value, *values[name]])))
            elif first_value != values[name]:
                fix = "give it one value: a run is about one cluster"
                self._problems.setdefault(name, Problem(f"differs from that of {first_host}", fix, PREFIX + name, host))

    def settings(self) -> Settings:
        values = {name: value for name, (_, value) in self._first.items()}
        raise_all([*self._problems.values(), *conflicts(values)])
        return Settings(**values)
