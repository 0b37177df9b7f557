"""The module machine_config: reading its folders and writing its output."""

import json
import os
from contextlib import suppress
from pathlib import Path, PurePosixPath

from ....module_utils.errors import JoinError, Problem, collecting, raise_all, refuse, within
from ....module_utils.files import differs, write_all
from ....module_utils.protocol import Json
from ...inputs import documents
from ...openshift.machine_config import diff, manifests, rendering, templates
from ...openshift.machine_config.manifests import part
from ...openshift.machine_config.template_data import RenderConfig
from ..session import Session

# The first line of every file that we write, by which a later run knows which stale ones are its own to remove.
HEADER = "# Written by kubejoin.nodes.machine_config, format 1.\n"
_POOLS, _CONFIGS = "machine-pools", "machine-configs"


def render(
    session: Session, src: str, dest: str, templates_folder: str | None, pull_secret: str | None, show_diff: bool
) -> Json:
    folder, out = Path(session.find_folder(src)), Path(dest).expanduser()
    found = manifests.read({path.name: session.read_file(str(path)) for path in folder.iterdir() if path.is_file()})
    for missing, kind in ((not found.controller, "ControllerConfig"), (not found.pools, "MachineConfigPool")):
        if missing:
            raise refuse(f"no file has a {kind} of the group {manifests.GROUP}", "add one", src)
    secret = _pull_secret(session, pull_secret, found)
    configs = list(found.configs)
    if templates_folder:
        with within(found.controller_origin):
            data = RenderConfig(part(found.controller, "spec"), secret, found.tls_profile)
        with within(templates_folder):
            configs += templates.machine_configs(_tree(session, Path(session.find_folder(templates_folder))), data)

    rendered: dict[str, rendering.Rendered] = {}
    problems: list[Problem] = []
    for name, pool in sorted(found.pools.items()):
        with collecting(problems):
            rendered[name] = rendering.render(pool, configs, found.controller, found.pool_selectors)
    raise_all(problems)

    # Configs first, so that a pool never names one that is not there.
    objects = {out / _CONFIGS / f"{each.name}.yaml": each.config for each in rendered.values()}
    objects |= {out / _POOLS / f"{name}.yaml": each.pool for name, each in rendered.items()}
    files = {path: (HEADER + documents.dump(manifest)).encode() for path, manifest in objects.items()}
    stale = [
        path
        for kind in (_POOLS, _CONFIGS)
        for path in out.glob(f"{kind}/*.yaml")
        if path not in files and _is_ours(path)
    ]
    result: Json = {
        "changed": bool(stale) or any(differs(path, content) for path, content in files.items()),
        "pools": {name: {"config": r.name, "sources": r.sources, "winners": r.winners} for name, r in rendered.items()},
        "not_rendered": found.not_rendered,
        "skipped_objects": found.skipped,
        "dropped_fields": found.dropped_fields,
    }
    if show_diff and result["changed"]:
        hidden = _long_strings(json.loads(secret or "{}"))
        result["diff"] = [
            d for n, r in rendered.items() for d in diff.between(n, _earlier(out, n), r.config["spec"], hidden)
        ]
    if not session.check_mode:
        write_all(files)
        for path in stale:
            path.unlink()
    return result


def _pull_secret(session: Session, name: str | None, found: manifests.Manifests) -> str | None:
    if name:
        with within(name):
            return manifests.pull_secret(documents.load_one(session.read_file(name)))
    if found.pull_secret is None:
        return None
    with within(found.pull_secret[0]):
        return manifests.pull_secret(found.pull_secret[1])


def _tree(session: Session, root: Path) -> templates.Tree:
    paths = [Path(folder, name) for folder, _, names in os.walk(root) for name in names]
    return {PurePosixPath(path.relative_to(root)): session.read_file(str(path)) for path in paths if path.is_file()}


def _is_ours(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as stream:
        return stream.readline(len(HEADER)) == HEADER.encode()
    return False


def _earlier(out: Path, pool: str) -> Json:
    with suppress(OSError, JoinError):
        name = part(documents.load_one((out / _POOLS / f"{pool}.yaml").read_bytes()), "spec", "configuration").get(
            "name"
        )
        return part(documents.load_one((out / _CONFIGS / f"{name}.yaml").read_bytes()), "spec")
    return {}


def _long_strings(value: object) -> list[str]:
    if isinstance(value, dict):
        return [text for entry in value.values() for text in _long_strings(entry)]
    return [value] if isinstance(value, str) and len(value) >= 8 else []
