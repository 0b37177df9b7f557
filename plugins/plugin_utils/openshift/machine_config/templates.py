"""Rendering a templates folder, laid out as upstream's is, into MachineConfigs."""

import traceback
from collections.abc import Mapping
from functools import reduce
from pathlib import PurePosixPath

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from ....module_utils.errors import refuse, within
from ....module_utils.protocol import Json
from ...formats.ignition import config, data_url, merge
from ...inputs import documents, readers
from ..go_template import evaluator
from .manifests import ROLE, MachineConfig
from .template_data import FUNCTIONS, RenderConfig

_EMPTY = {"ignition": {"version": "3.0.0"}}
type Tree = Mapping[PurePosixPath, bytes]


def machine_configs(tree: Tree, data: RenderConfig) -> list[MachineConfig]:
    """`tree` has each file by its path below the folder."""
    names = sorted({path.parts[:2] for path in tree if len(path.parts) > 2 and path.parts[0] != "common"})
    if not names:
        raise refuse("holds no <role>/<name>/<layer>/ folder", "give the folder that has master/ and worker/")
    configs: list[MachineConfig] = []
    for role, name in names:
        if role == "arbiter" and data.topology != "HighlyAvailableArbiter":
            continue
        is_first = not any(other.labels[ROLE] == role for other in configs)
        bases = [*([("common",)] if is_first else []), (role, name)]
        folders = [(*base, layer) for base in bases for layer in data.layers]
        files, units, extensions = (_layered(tree, folders, kind, data) for kind in ("files", "units", "extensions"))
        pieces = [
            *(_piece(*entry, "files") for entry in files.values()),
            *(_piece(*entry, "units") for entry in units.values()),
        ]
        spec = {"extensions": list(extensions)}
        configs.append(
            MachineConfig(name, f"{role}/{name}", {ROLE: role}, reduce(merge.merge, pieces, _EMPTY), spec, True)
        )
    return configs


def _layered(tree: Tree, folders: list[tuple[str, ...]], kind: str, data: RenderConfig) -> dict[str, tuple[str, str]]:
    """By file name, in order: each surviving template's path and rendered text."""
    found: dict[str, tuple[str, str]] = {}
    for folder in folders:
        for path in sorted(path for path in tree if path.parts[: len(folder) + 1] == (*folder, kind)):
            name = path.name.removesuffix(".j2")
            if not tree[path]:
                found.pop(name, None)
                continue
            with within(str(path)):
                source = documents.decode(tree[path])
                text = _jinja(source, data) if path.suffix == ".j2" else evaluator.render(source, data, FUNCTIONS)
            if text.strip():
                found[name] = (str(path), text)
    return dict(sorted(found.items()))


def _jinja(source: str, data: RenderConfig) -> str:
    environment = SandboxedEnvironment(undefined=jinja2.StrictUndefined, keep_trailing_newline=True)
    try:
        return environment.from_string(source).render(data.for_jinja)
    except jinja2.TemplateSyntaxError as error:
        raise refuse(f"line {error.lineno}: {error.message}", "correct the template") from None
    except Exception as error:  # a template can make Python raise anything
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == "<template>"]
        raise refuse(f"line {lines[-1] if lines else 1}: {error}", "correct the template") from None


def _piece(path: str, text: str, kind: str) -> Json:
    with within(f"{path}, once rendered"):
        # One of upstream's own templates repeats a key.
        entry = readers.mapping(documents.load_one(text, allow_repeats=True), "")
        if kind == "files":
            contents = dict(readers.mapping(entry.get("contents") or {}, "contents"))
            if (inline := contents.pop("inline", None)) is not None:
                contents["source"] = data_url.percent_encoded(readers.scalar_text(inline, "contents.inline").encode())
            entry = {**entry, "contents": contents, "overwrite": bool(contents.get("source"))}
        return config.read({**_EMPTY, "storage" if kind == "files" else "systemd": {kind: [entry]}})
