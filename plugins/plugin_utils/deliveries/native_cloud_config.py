"""Merging the user's own cloud-config in, so that it adds to the join and takes the place of nothing."""

from typing import Any

from ...module_utils.errors import Problem, raise_all, refuse
from ...module_utils.layout import HOME
from ...module_utils.protocol import Json
from .. import shell
from ..inputs import provisioning, readers
from ..model import ScriptStep
from . import script

SETTING = "kubejoin_cloud_config"
_CAN_SWITCH_THE_JOIN_OFF = (
    "cloud_init_modules",
    "cloud_config_modules",
    "cloud_final_modules",
    "merge_how",
    "merge_type",
)


def command_steps(native: Json) -> list[ScriptStep]:
    """Its runcmd, as steps before the join. Left in runcmd, an `exit` would skip the join, and a failure go unseen."""

    def line(value: Any, path: str) -> provisioning.Command:
        words = readers.list_of(readers.scalar_text)(value, path) if isinstance(value, list) else None
        return provisioning.command(shell.call(*words) if words else value, path)

    return script.command_steps(
        "cloud_config.runcmd", readers.list_of(line)(native.get("runcmd") or [], f"{SETTING}.runcmd"), True
    )


def merged(ours: Json, native: Json) -> Json:
    problems = [
        Problem("could keep the join from running", "remove it", f"{SETTING}.{key}")
        for key in _CAN_SWITCH_THE_JOIN_OFF
        if key in native
    ]
    taken = {entry["path"] for entry in ours["write_files"]}
    for entry in readers.list_of(readers.mapping)(native.get("write_files") or [], f"{SETTING}.write_files"):
        path = str(entry.get("path"))
        if "path" not in entry:
            problems.append(Problem("an entry has no path", "add it", f"{SETTING}.write_files"))
        if isinstance(mode := entry.get("permissions"), int) and mode > 0o777:
            problems.append(
                Problem(f"{path} would get the mode {mode:o}", f'write "0{mode}"', f"{SETTING}.write_files")
            )
        if path.startswith(f"{HOME}/") or (path in taken and not entry.get("append")):
            problems.append(Problem(f"{path} is also written by the join or kubejoin_files", "keep one", SETTING))
    raise_all(problems)
    result: Json = _merge(ours, {key: value for key, value in native.items() if key != "runcmd"}, SETTING)
    return result


def _merge(ours: Any, theirs: Any, path: str) -> Any:
    if theirs is None or ours == theirs:
        return ours
    if isinstance(ours, dict) and isinstance(theirs, dict):
        added = {key: value for key, value in theirs.items() if value not in (None, [])}
        return {**ours, **{k: _merge(ours[k], v, f"{path}.{k}") if k in ours else v for k, v in added.items()}}
    if isinstance(ours, list) and isinstance(theirs, list):
        return [*ours, *(item for item in theirs if item not in ours)]
    raise refuse("conflicts with what the other variables ask for", "keep one of the two", path)
