"""A host's side of an upgrade that is no script: what it has, what kubeadm would make of it, and the new images."""

from __future__ import annotations

import glob
import os
import re
import shutil
import tempfile
from pathlib import Path

from . import control_plane, host_facts, kubelet_settings, programs, runtime, scripts
from .errors import refuse, scrub
from .files import read_text
from .layout import COMPONENTS, KUBELET_ROOT, RUNTIME_FOLDERS, STAGED
from .member_protocol import Disk, Program, Rehearsal, Staging, UpgradeFacts, UpgradeRequest

_VERSION_OPTIONS = {"kubeadm": ["version", "-o", "short"], "kubelet": ["--version"], "kubectl": ["version", "--client"]}
_OWNER_QUERIES = {"apt": ["dpkg", "--search"], "dnf": ["rpm", "--query", "--file"]}
_KUBELET_FILE = "config.yaml"


def look(request: UpgradeRequest) -> UpgradeFacts:
    sockets = list(filter(host_facts.listens, request["sockets"]))
    described, rehearsal = runtime.describe(sockets), request["rehearsal"]
    paths = [*map(control_plane.manifest, COMPONENTS), f"{KUBELET_ROOT}/{_KUBELET_FILE}"]
    files = {os.path.basename(path): text for path in paths if (text := read_text(path))}
    socket, has_patches = "".join(sockets[:1]), os.path.isdir(rehearsal["folder"])
    generated, fault = _rehearse(rehearsal, socket, has_patches, list(files))
    data = (path for path in Path(request["etcd_folder"], "member").rglob("*") if path.is_file())
    folders = filter(os.path.isdir, (control_plane.FOLDER, "/var/lib", *RUNTIME_FOLDERS))
    return UpgradeFacts(
        programs={name: found for name in _VERSION_OPTIONS if (found := _program(name))},
        disks={path: Disk(device=os.stat(path).st_dev, free=shutil.disk_usage(path).free) for path in folders},
        etcd_size=sum(path.stat().st_size for path in data),
        cgroup_v1=host_facts.has_cgroup_v1(),
        runtime=described["version"] if described and described["name"] == "containerd" else "",
        socket=socket,
        has_patches=has_patches,
        is_kubespray=os.path.exists(f"{control_plane.FOLDER}/kubelet.env"),
        staged=read_text(f"{STAGED}/version").strip(),
        files=files,
        twins=_twins(),
        generated=generated,
        rehearsal_fault=fault,
    )


def _twins() -> list[str]:
    """The kubelet reads every file there, whatever its name ends in."""
    own = set(map(control_plane.manifest, COMPONENTS))
    others = (path for path in sorted(glob.glob(f"{control_plane.FOLDER}/manifests/*")) if path not in own)
    return [
        path for path in others if re.search(rf"^  name: ({'|'.join(COMPONENTS)})\s*$", read_text(path), re.MULTILINE)
    ]


def _program(name: str) -> Program | None:
    # The kubelet that counts is the one that its unit runs.
    path = (kubelet_settings.unit_program() if name == "kubelet" else "") or programs.find(name)
    if not path:
        return None
    real = os.path.realpath(path)
    version = re.search(r"v\d+\.\d+\.\d+\S*", programs.output([path, *_VERSION_OPTIONS[name]]) or "")
    owners = (packager for packager, query in _OWNER_QUERIES.items() if programs.output([*query, real]))
    return Program(
        path=real,
        version=version[0] if version else "",
        packager=next(owners, ""),
        # A snap's command is a link to snap itself.
        is_writable=os.path.basename(real).startswith(name) and os.access(os.path.dirname(real), os.W_OK),
    )


def _rehearse(
    rehearsal: Rehearsal, socket: str, has_patches: bool, names: list[str]
) -> tuple[list[dict[str, str]], str]:
    phases = [["kubelet-start"]] + [["control-plane", "all"]] * ("kube-apiserver.yaml" in names)
    phases += [["etcd", "local"]] * ("etcd.yaml" in names)
    generated = []
    with tempfile.TemporaryDirectory(prefix="kubejoin-") as scratch:
        new = Path(scratch, "patches")
        new.mkdir()
        for name, text in rehearsal["patches"].items():
            (new / name).write_text(text)
        present = rehearsal["folder"] if has_patches else tempfile.mkdtemp(dir=scratch)
        folders = [present, str(new)] if rehearsal["patches"] else [present]
        for number, folder in enumerate(folders):
            config, output = Path(scratch, "kubeadm.yaml"), Path(scratch, str(number))
            output.mkdir()
            config.write_text(rehearsal["configuration"].replace("@PATCHES@", folder).replace("@SOCKET@", socket))
            for phase in phases:
                command = ["kubeadm", "init", "phase", *phase, "--dry-run", "--config", str(config)]
                status, said = programs.attempt(["env", f"KUBEADM_INIT_DRYRUN_DIR={output}", *command])
                if status:
                    lines = [line for line in said.splitlines() if line and "stack trace" not in line]
                    return [], scrub(" ".join(lines[-1:]))[:400] or "kubeadm does not answer"
            generated.append({path.name: path.read_text() for path in output.rglob("*.yaml") if path.name in names})
    return generated, ""


def stage(work: Staging, uploads: str) -> list[str]:
    seconds = work["script"]["seconds"]
    try:
        with scripts.locked(seconds) as lock:
            scripts.run_staged(work["script"], lock, uploads)
            for image in read_text(f"{STAGED}/images").split():
                is_wanted = image.rpartition("/")[2].partition(":")[0] not in work["unwanted_images"]
                if is_wanted and not runtime.has_or_pulls(work["socket"], image, seconds):
                    fix = "add it to the registry or to the air-gap folder; `journalctl -u containerd` gives the reason"
                    raise refuse(f"its runtime cannot pull {image}", fix)
            Path(STAGED, "version").write_text(work["version"])
    finally:
        shutil.rmtree(uploads, ignore_errors=True)
    return []
