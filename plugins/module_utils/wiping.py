"""Wiping a node, and making sure that it then holds no key to the cluster."""

from __future__ import annotations

import base64
import filecmp
import glob
import json
import os
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from . import identity, jobs, kubelet_settings, programs, scripts
from .errors import Problem, raise_all, refuse
from .files import read_record, read_text, write_all
from .layout import (
    BEFORE_UPGRADE,
    BOOT_SCRIPT,
    BOOT_UNIT,
    CLAIM,
    KUBELET_ROOT,
    LOG,
    RECORD,
    SENTINEL,
    STAGE,
    STAGED,
    USERS_KUBECONFIGS,
    WIPE_RECORD,
)
from .protocol import FenceRequest, Fingerprint, JobState, Layout, Nothing, Wipe, WipeJob, WipeRequest

_FENCE_SECONDS = 60
# By name, since a cert-dir or a root-dir may hold other things too.
_KUBELET_KEYS = ("kubelet-client*", "kubelet-server*", "kubelet.crt", "kubelet.key")
_KUBELET_STATE = ("pods", "cpu_manager_state", "memory_manager_state")
_IN_HOMES = ("/root/*", "/root/.kube/*", "/home/*/*", "/home/*/.kube/*")
_SMALL = 1 << 20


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


def _kubelet_folders(layout: Layout) -> dict[str, list[str]]:
    """A wipe deletes the files that name them, so one that was cut short has them on record."""
    earlier = read_record(WIPE_RECORD)
    roots = [KUBELET_ROOT, *kubelet_settings.folders(layout, "root-dir"), *earlier.get("roots", ())]
    pair = identity.kubelet_pair(layout)
    certificates = [f"{KUBELET_ROOT}/pki", *kubelet_settings.folders(layout, "cert-dir"), os.path.dirname(pair[1])]
    return {"roots": sorted(set(roots)), "certificates": sorted({*certificates, *earlier.get("certificates", ())})}


def keys_found(layout: Layout, wipe: Wipe) -> list[str]:
    return [*_matches([*wipe["keys"], STAGE]), *_named(_kubelet_folders(layout)["certificates"], _KUBELET_KEYS)]


def obstacles(wipe: Wipe) -> list[Problem]:
    own_mounts = set(map(os.path.realpath, wipe["own_mounts"]))
    mounts = [point for point in _mounts_below(_matches(wipe["folders"])) if point not in own_mounts]
    missing = [name for name in wipe["programs"] if not programs.find(name)]
    return [
        *(Problem(f"{point} is a mount in a folder that a wipe deletes", "unmount it first") for point in mounts),
        *(Problem(f"{name} is not installed, and a wipe runs it", "install it") for name in missing),
    ]


def fence(request: FenceRequest) -> Nothing:
    with scripts.locked(0):
        scripts.run(["bash", "-ec", request["script"]], _FENCE_SECONDS, None, "fence")
    return {}


def start(request: WipeRequest) -> JobState:
    return jobs.start(request, lambda: wipe_host(request["wipe"]))


def wipe_host(job: WipeJob) -> list[str]:
    """Gives the files that hold secrets, and are the user's to delete."""
    layout, wipe, seconds = job["layout"], job["wipe"], job["seconds"]
    # A join that the plan has not seen to its end may have made this host an etcd voter.
    with scripts.locked(0):
        _require_unchanged(job["machine"], identity.fingerprint(layout))
        raise_all(obstacles(wipe))
        kubelet = _kubelet_folders(layout)
        record = {"format": 1, "cluster": job["cluster"], "node": job["node_uid"], **kubelet}
        write_all({Path(WIPE_RECORD): json.dumps(record).encode()})
        Path(LOG).unlink(missing_ok=True)
        for copy in _matches(USERS_KUBECONFIGS):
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
            programs.output(["umount", "--lazy", point])
        _delete([*state, *keys_found(layout, wipe)])
        if left := [*keys_found(layout, wipe), *_named(kubelet["roots"], _KUBELET_STATE)]:
            fix = "look for a read-only disk, a mount or an immutable file there, and run again"
            raise refuse(f"the host is not wiped: {', '.join(left)} cannot be deleted", fix)
        _delete([RECORD, CLAIM, BOOT_SCRIPT, SENTINEL, STAGED, BEFORE_UPGRADE])
    return _secrets_left(wipe, job["ca_cert"])


def _secrets_left(wipe: Wipe, ca_cert: str) -> list[str]:
    """In the places where people keep copies. A whole disk is too much to search."""

    def texts(paths: Iterable[str]) -> dict[str, str]:
        return {path: read_text(path) for path in paths if os.path.isfile(path) and os.path.getsize(path) < _SMALL}

    searched = texts(
        f"{folder}/{name}" for top in wipe["searched"] for folder, _, names in os.walk(top) for name in names
    )
    # A part of the CA, since a bundle or a last newline may differ.
    embedded = base64.b64encode(ca_cert.encode()).decode()[:400]
    kubeconfigs = [path for path, text in {**searched, **texts(_matches(_IN_HOMES))}.items() if embedded in text]
    keys = [path for path, text in searched.items() if "PRIVATE KEY-----" in text]
    return sorted({*kubeconfigs, *keys, *_matches(wipe["kept"])})


def _require_unchanged(planned: Fingerprint, found: Fingerprint) -> None:
    if found["last_step"] != planned["last_step"]:
        raise refuse("a join has run on this host since the plan was made, so it is not wiped", "run again")
    if changes := [f"{key} is {value!r}" for key, value in found.items() if value != planned.get(key)]:
        cause = f"the machine at its address is not the one that the plan saw, so it is not wiped: its {changes[0]}"
        raise refuse(cause, "run again")


def _delete(paths: list[str]) -> None:
    """As much as can be. The caller looks for what is left."""
    for path in paths:
        if os.path.isdir(path) and not os.path.islink(path):
            if not _mounts_below([path]):
                shutil.rmtree(path, ignore_errors=True)
        else:
            with suppress(OSError):
                os.unlink(path)
