"""Giving a member's kubelet and runtime new settings, and the old ones back if the kubelet does not bear them."""

from __future__ import annotations

import glob
import os
import time
from pathlib import Path

from . import direct, host_facts, identity, kubelet_flags, kubelet_settings, programs, scripts
from .errors import JoinError, refuse, scrub
from .files import read_text, write_all
from .layout import CONTAINERD_CONFIG, KUBEADM_FLAGS, REGISTRY_FILES
from .member_protocol import Reconfiguration
from .nodes import moment_of

# A kubelet reports to the cluster before it has started all its parts, and one of those may still end it.
_STEADY_SECONDS = 5
_RETURN_SECONDS = 60
_LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
_Kept = dict[Path, tuple[bytes, int]]


def reconfigure(work: Reconfiguration) -> list[str]:
    with scripts.locked(work["seconds"]) as lock:
        host_facts.require_boot(work["boot_id"])
        if read_text(KUBEADM_FLAGS) != work["planned_flags_file"]:
            raise refuse(f"{KUBEADM_FLAGS} has changed since the plan was made", "run again")
        kept = _files()
        try:
            _apply(work, lock)
        except JoinError as error:
            raise _undone(error, kept, work) from None
    return []


def _files() -> _Kept:
    paths = (
        Path(path) for pattern in (KUBEADM_FLAGS, CONTAINERD_CONFIG, REGISTRY_FILES) for path in glob.glob(pattern)
    )
    return {path: (path.read_bytes(), path.stat().st_mode & 0o777) for path in paths}


def _apply(work: Reconfiguration, lock: int) -> None:
    since = time.time()
    if work["script"]:
        scripts.run_staged(work["script"], lock)
    if work["flags_file"] is not None:
        write_all({Path(KUBEADM_FLAGS): work["flags_file"].encode()}, 0o644)
        programs.restart("kubelet")
        since = time.time()
    _await_kubelet(work, since)
    if work["flags_file"] is not None:
        _require_in_effect(work["flags_file"], work["planned_flags_file"])


def _require_in_effect(new_file: str, old_file: str) -> None:
    new, old = (kubelet_flags.flags(kubelet_flags.words_in(text)) for text in (new_file, old_file))
    running = kubelet_flags.flags(kubelet_settings.running_words() or [])
    if lost := [name for name in new if new[name] != old.get(name) and not kubelet_flags.has(running, name, new[name])]:
        raise refuse(
            f"its kubelet does not take --{lost[0]} from {KUBEADM_FLAGS}",
            "look in `systemctl cat kubelet` for what overrides that file, or whether it is read at all",
        )


def _await_kubelet(work: Reconfiguration, since: float) -> None:
    process, deadline = kubelet_settings.process_id(), since + _RETURN_SECONDS
    while why := _why_not_back(work, since):
        time.sleep(0.5)
        if not process or kubelet_settings.process_id() != process:
            raise refuse(f"its kubelet exits: {_last_error(since)}", "correct the setting, and run again")
        if time.time() > deadline:
            raise refuse(f"its kubelet has not come back: {why}", "correct the setting, and run again")


def _why_not_back(work: Reconfiguration, since: float) -> str:
    if time.time() - since < _STEADY_SECONDS:
        return "it is starting"
    layout = work["layout"]
    own = identity.prove(layout, work["ca_cert"], [])
    if not own["node"]:
        return "the API server does not answer it"
    context = direct.trusting(work["ca_cert"], identity.kubelet_pair(layout))
    _, lease = direct.get(context, identity.own_server(layout), f"{_LEASES}/{own['name']}")
    # The kubelet writes that time itself, so it is by this host's clock.
    if not lease or moment_of(lease["spec"]["renewTime"]).timestamp() < since:
        return "it does not report to the cluster"
    return "" if own["node"]["ready"] else own["node"]["not_ready_because"]


def _last_error(since: float) -> str:
    command = ["journalctl", "-u", "kubelet", "-o", "cat", "--since", f"@{since - 2:.0f}"]
    errors = [line for line in (programs.output(command) or "").splitlines() if line.startswith(("E", "F", "panic"))]
    fatal = [line for line in errors if "command failed" in line or "Failed to start" in line or "panic" in line]
    return scrub((fatal or errors or ["see `journalctl -u kubelet`"])[-1]).partition("] ")[2][:400] or "see its journal"


def _undone(error: JoinError, kept: _Kept, work: Reconfiguration) -> JoinError:
    now, [problem] = _files(), error.problems[:1]
    changed = [path for path in now.keys() | kept.keys() if now.get(path) != kept.get(path)]
    if not changed:
        return error
    for path in changed:
        if path in kept:
            write_all({path: kept[path][0]}, kept[path][1])
        else:
            os.unlink(path)
    try:
        for unit, name in (("containerd", CONTAINERD_CONFIG), ("kubelet", KUBEADM_FLAGS)):
            if Path(name) in changed:
                programs.restart(unit)
        _await_kubelet(work, time.time())
    except JoinError as second:
        outcome = f"Its old settings are back, and it fails with those too: {second.problems[0].cause}"
    else:
        outcome = "Its old settings are back, and it works again"
    return refuse(f"{problem.cause}\n  {outcome}", problem.fix)
