"""New certificates for a kubeadm control plane, and for a kubelet. Neither start needs a working API."""

from __future__ import annotations

import filecmp
import glob
import json
import os
import socket
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from . import control_plane, direct, host_facts, identity, programs, runtime, scripts
from .control_plane import ADMIN, FOLDER
from .errors import refuse
from .files import read_text, write_all
from .layout import LOG, RENEWED, USERS_KUBECONFIGS
from .member_protocol import KubeletRenewal, Renewal

_BOOTSTRAP = f"{FOLDER}/bootstrap-kubelet.conf"
_KUBELET_SECONDS = 120


def renew(work: Renewal) -> list[str]:
    with scripts.locked(work["seconds"]) as lock:
        host_facts.require_boot(work["boot_id"])
        sockets = list(filter(host_facts.listens, work["sockets"]))
        if len(sockets) != 1:
            raise refuse("no one container runtime answers, so nothing was renewed", "start it, and run again")
        copies = [path for each in USERS_KUBECONFIGS for path in glob.glob(each) if filecmp.cmp(path, ADMIN, False)]
        Path(LOG).unlink(missing_ok=True)
        _renew_files(work, lock)
        for path in copies:
            # In place, so that it keeps its owner.
            Path(path).write_bytes(Path(ADMIN).read_bytes())
        with _kubelet_started(work):
            _restart(work["restart"], sockets[0], work["seconds"])
        if set(control_plane.present()) <= set(work["restart"]):
            Path(RENEWED).touch()
    return []


def _renew_files(work: Renewal, lock: int) -> None:
    before = control_plane.certificates()
    command = ["kubeadm", "certs", "renew", "all", "--cert-dir", control_plane.certificates_folder()]
    # With a kubeconfig that leads nowhere, it would first wait for the cluster's configuration.
    scripts.run(command + ["--kubeconfig", "/nonexistent"] * work["is_offline"], work["seconds"], lock, "renew")
    has_etcd = "etcd" in control_plane.present()
    for each in control_plane.certificates():
        is_kubeadms = each["user"] not in ("authority", "kubelet") and (has_etcd or "etcd" not in each["path"])
        if is_kubeadms and each in before:
            raise refuse(f"kubeadm has not renewed {each['path']}", f"read {LOG} on the host")


@contextmanager
def _kubelet_started(work: Renewal) -> Iterator[None]:
    """A restart ends its back-off from crashed pods. Once its certificate has expired, it must be able to bootstrap."""
    with _bootstrapping("none") if work["has_expired_kubelet"] else nullcontext():
        if work["is_offline"]:
            programs.restart("kubelet")
        yield


@contextmanager
def _bootstrapping(token: str) -> Iterator[None]:
    """The kubelet writes its own kubeconfig anew from this one, so the server stays what it was."""
    own = read_text(f"{FOLDER}/kubelet.conf")
    keys = ("server", "certificate-authority-data", "certificate-authority")
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "c", "cluster": {key: identity.kubeconfig_value(own, key) for key in keys}}],
        "users": [{"name": "c", "user": {"token": token}}],
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}],
        "current-context": "c",
    }
    write_all({Path(_BOOTSTRAP): json.dumps(config).encode()})
    try:
        yield
    finally:
        os.unlink(_BOOTSTRAP)


def _until(why_not: Callable[[], str], seconds: float, fix: str) -> None:
    deadline = time.monotonic() + seconds
    while why := why_not():
        if time.monotonic() > deadline:
            raise refuse(f"after {seconds} s, {why}", fix)
        time.sleep(0.5)


def _restart(components: list[str], runtime_socket: str, seconds: int) -> None:
    """The kubelet starts each stopped container again, so no manifest has to leave its place."""
    components = [name for name in control_plane.present() if name in components]
    old = {name: runtime.running_component(runtime_socket, name) for name in components}
    # The API server before etcd, so that it can finish its requests.
    for name in reversed(components):
        for container in old[name]:
            runtime.stop(runtime_socket, container)

    def why_not() -> str:
        for name in components:
            if not set(runtime.running_component(runtime_socket, name)) - set(old[name]):
                return f"{name} has not started again"
            if not _serves_its_file(name):
                return f"{name} does not serve its new certificate"
        return "" if control_plane.is_ready() or not components else "its API server is not ready"

    _until(why_not, seconds, "read /var/log/pods there. If the other control planes have expired too, name them all")


def _serves_its_file(component: str) -> bool:
    folder = control_plane.certificates_folder()
    if component == "etcd":
        path, hosts, port = f"{folder}/etcd/server.crt", ["127.0.0.1", "::1"], 2379
    elif component == "kube-apiserver":
        path, port = control_plane.flag(component, "tls-cert-file"), int(control_plane.flag(component, "secure-port"))
        hosts = [address.strip("[]") for address in control_plane.local_addresses()]
    else:
        return True
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    for host in hosts:
        with suppress(OSError), context.wrap_socket(socket.create_connection((host, port), direct.TIMEOUT)) as server:
            return server.getpeercert(binary_form=True) == ssl.PEM_cert_to_DER_cert(identity.certificate(path))
    return False


def renew_kubelet(work: KubeletRenewal) -> list[str]:
    with scripts.locked(work["seconds"]), _bootstrapping(work["token"]):
        host_facts.require_boot(work["boot_id"])
        current = identity.kubelet_pair(work["layout"])[0]
        aside = f"{current}.old"
        # While it has one that is still valid, it would ask for no other.
        os.replace(current, aside)
        try:
            programs.restart("kubelet")
            fix = "read `journalctl -u kubelet` there, and look for its request in `kubectl get csr`"
            _until(lambda: "its kubelet has no new certificate" * (not os.path.exists(current)), _KUBELET_SECONDS, fix)
        finally:
            if os.path.exists(current):
                os.unlink(aside)
            else:
                os.replace(aside, current)
    return []
