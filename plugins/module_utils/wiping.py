"""Wiping a node, and making sure that it then holds no key to the cluster."""

from __future__ import annotations

import base64
import filecmp
import glob
import json
import os
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from . import identity, kubelet_settings, programs, scripts
from .calls import Json
from .errors import Problem, raise_all, refuse
from .files import read_record, read_text
from .layout import BOOT_SCRIPT, BOOT_UNIT, CLAIM, LOG, RECORD, SENTINEL, STAGE, WIPE_RECORD

_KUBELET_ROOT = "/var/lib/kubelet"
# By name, since a cert-dir or a root-dir may hold other things too.
_KUBELET_KEYS = ("kubelet-client*", "kubelet-server*", "kubelet.crt", "kubelet.key")
_KUBELET_STATE = ("pods", "cpu_manager_state", "memory_manager_state")
_USERS_KUBECONFIGS = ("/root/.kube/config", "/home/*/.kube/config")


def _matches(patterns: list[str] | tuple[str, ...]) -> list[str]:
    return sorted({path for pattern in patterns for path in glob.glob(pattern)})


def _named(folders: list[str], names: tuple[str, ...]) -> list[str]:
    return _matches([f"{glob.escape(folder)}/{name}" for folder in folders for name in names])


def _mounts_below(folders: list[str]) -> list[str]:
    """From the kernel's own list: a bind mount has the device number of the disk around it."""
    escaped = (line.split()[4] for line in read_text("/proc/self/mountinfo").splitlines())
    points = (re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), point) for point in escaped)
    parents = tuple(f"{os.path.realpath(folder)}/" for folder in folders)
    return [point for point in points if point.startswith(parents)]


def _kubelet_folders(layout: Json) -> Json:
    """A wipe deletes the files that name them, so one that was cut short has them on record."""
    earlier = read_record(WIPE_RECORD)
    roots = [_KUBELET_ROOT, *kubelet_settings.folders(layout, "root-dir"), *earlier.get("roots", ())]
    pair = identity.kubelet_pair(layout)
    certificates = [f"{_KUBELET_ROOT}/pki", *kubelet_settings.folders(layout, "cert-dir"), os.path.dirname(pair[1])]
    return {"roots": sorted(set(roots)), "certificates": sorted({*certificates, *earlier.get("certificates", ())})}


def survey(layout: Json, wipe: Json) -> Json:
    """The keys that are there to be wiped, and why a wipe could not go ahead."""
    own_mounts = set(map(os.path.realpath, wipe["own_mounts"]))
    mounts = [point for point in _mounts_below(_matches(wipe["folders"])) if point not in own_mounts]
    missing = [name for name in wipe["programs"] if not programs.find(name)]
    obstacles = [
        *(Problem(f"{point} is a mount in a folder that a wipe deletes", "unmount it first") for point in mounts),
        *(Problem(f"{name} is not installed, and a wipe runs it", "install it") for name in missing),
    ]
    keys = [*_matches([*wipe["keys"], STAGE]), *_named(_kubelet_folders(layout)["certificates"], _KUBELET_KEYS)]
    return {"keys": keys, "obstacles": list(map(vars, obstacles))}


def fence(script: str, seconds: int) -> Json:
    with scripts.locked(0):
        scripts.run(["bash", "-ec", script], seconds, None, "fence")
    return {}


def wipe(layout: Json, wipe: Json, machine: Json, record: Json, ca_cert: str, seconds: int) -> Json:
    """`machine` is what the plan saw. `kept` are the files that are the user's to delete, and may hold secrets."""
    # A join that the plan has not seen to its end may have made this host an etcd voter.
    with scripts.locked(0):
        _require_unchanged(machine, identity.fingerprint(layout))
        raise_all(Problem(**obstacle) for obstacle in survey(layout, wipe)["obstacles"])
        kubelet = _kubelet_folders(layout)
        Path(WIPE_RECORD).write_text(json.dumps({"format": 1, **record, **kubelet}))
        Path(LOG).unlink(missing_ok=True)
        for copy in _matches(_USERS_KUBECONFIGS):
            if any(filecmp.cmp(copy, admin, shallow=False) for admin in _matches(wipe["admin_kubeconfigs"])):
                os.unlink(copy)
        # Before the distribution's own reset, which would unmount a disk with the keys still on it.
        scripts.run(["bash", "-ec", wipe["stop"]], seconds, None, "stop")
        _delete(_named(kubelet["certificates"], _KUBELET_KEYS))
        scripts.run(["bash", "-ec", wipe["reset"]], seconds, None, "reset")
        if os.path.exists(BOOT_SCRIPT):
            scripts.run(["systemctl", "disable", BOOT_UNIT], seconds, None, "reset")

        state = _named(kubelet["roots"], _KUBELET_STATE)
        for point in reversed(_mounts_below(state)):
            subprocess.run([programs.find("umount") or "umount", "--lazy", point], capture_output=True)
        _delete([*state, *survey(layout, wipe)["keys"]])
        if left := [*survey(layout, wipe)["keys"], *_named(kubelet["roots"], _KUBELET_STATE)]:
            fix = "look for a read-only disk, a mount or an immutable file there, and run again"
            raise refuse(f"the host is not wiped: {', '.join(left)} cannot be deleted", fix)
        _delete([RECORD, CLAIM, BOOT_SCRIPT, SENTINEL])
    # A part, since a bundle or a last newline may differ.
    embedded = base64.b64encode(ca_cert.encode()).decode()[:400]
    return {
        "kept": [
            *(path for path in _matches(_USERS_KUBECONFIGS) if embedded in read_text(path)),
            *_matches(wipe["kept"]),
        ]
    }


def _require_unchanged(planned: Json, found: Json) -> None:
    if found["last_step"] != planned["last_step"]:
        raise refuse("a join has run on this host since the plan was made, so it is not wiped", "run again")
    if found != planned:
        raise refuse("the machine at its address is not the one that the plan saw, so it is not wiped", "run again")


def _delete(paths: list[str]) -> None:
    """As much as can be. The caller looks for what is left."""
    for path in paths:
        if os.path.isdir(path) and not os.path.islink(path):
            if not _mounts_below([path]):
                shutil.rmtree(path, ignore_errors=True)
        else:
            with suppress(OSError):
                os.unlink(path)
