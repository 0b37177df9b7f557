"""From a host's raw variables to checked Settings."""

from collections.abc import Mapping
from typing import Any

from ...module_utils.errors import JoinError, Problem, raise_all
from . import network_config, readers
from .provisioning import ReadFile
from .variables import EXCLUSIVE, PREFIX, VARIABLES, Settings


def conflicts(values: Mapping[str, Any]) -> list[Problem]:
    groups = ([PREFIX + name for name in group if name in values] for group in EXCLUSIVE)
    return [Problem(f"conflicts with {given[1]}", "keep one of them", given[0]) for given in groups if len(given) > 1]


class SettingsReader:
    """Reads many hosts' variables. A value that hosts share, by identity, is checked once."""

    def __init__(self, read_file: ReadFile) -> None:
        self._readers = {name: variable.reader(read_file) for name, variable in VARIABLES.items()}
        self._checked: dict[tuple[str, int], tuple[Any, Any]] = {}

    def values(self, raw: Mapping[str, Any]) -> dict[str, Any]:
        """The checked value of each variable that is set. `raw` has the names without their prefix."""
        problems: list[Problem] = []
        values = {}
        for name, value in raw.items():
            if str(name).startswith(PREFIX):
                problems.append(Problem("is written with its prefix", "leave the prefix out here", name))
            elif name not in VARIABLES:
                fix = readers.nearest(str(name), VARIABLES).replace("write ", f"write {PREFIX}")
                problems.append(Problem("unknown variable", fix, f"{PREFIX}{name}"))
            elif value is not None and value != "":
                values[name] = self._check(name, value)
                if isinstance(values[name], JoinError):
                    problems.extend(values[name].problems)
        raise_all([*problems, *conflicts(values)])
        if "network" in values and (own := network_config.node_ip(values)):
            values["node_ip"] = own
        return values

    def settings(self, raw: Mapping[str, Any]) -> Settings:
        return Settings(**self.values(raw))

    def _check(self, name: str, value: Any) -> Any:
        key = (name, id(value))
        if key not in self._checked:
            try:
                checked = self._readers[name](value, PREFIX + name)
            except JoinError as error:
                checked = error
            # The value is kept so that its id is not given to another.
            self._checked[key] = (value, checked)
        return self._checked[key][1]
