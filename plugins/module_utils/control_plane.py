"""What a kubeadm control plane's own files say, and putting back the manifests that an upgrade has set aside."""

from __future__ import annotations

import glob
import os
import re
import shutil
import time

from . import host_facts, identity, programs, scripts
from .errors import refuse
from .files import read_text
from .layout import COMPONENTS, KUBELET_ROOT, RENEWED, UPGRADE_MARK
from .member_protocol import Certificate, ControlPlaneAnswer
from .protocol import Nothing

FOLDER = "/etc/kubernetes"
ADMIN = f"{FOLDER}/admin.conf"
_USERS = {
    "etcd": ("etcd/server.crt", "etcd/peer.crt"),
    "kube-apiserver": ("apiserver.crt", "apiserver-etcd-client.crt"),
    "kube-controller-manager": (f"{FOLDER}/controller-manager.conf",),
    "kube-scheduler": (f"{FOLDER}/scheduler.conf",),
    "kubelet": (f"{KUBELET_ROOT}/pki/kubelet-client-current.pem", f"{FOLDER}/kubelet.conf"),
    "authority": ("ca.crt", "front-proxy-ca.crt", "etcd/ca.crt"),
    "": (
        "apiserver-kubelet-client.crt",
        "front-proxy-client.crt",
        "etcd/healthcheck-client.crt",
        ADMIN,
        f"{FOLDER}/super-admin.conf",
    ),
}


def manifest(component: str) -> str:
    return f"{FOLDER}/manifests/{component}.yaml"


def present() -> list[str]:
    return [name for name in COMPONENTS if os.path.exists(manifest(name))]


def _last_backup(component: str) -> str:
    return max(glob.glob(f"{FOLDER}/tmp/kubeadm-backup-manifests-*/{component}.yaml"), default="")


def _in_manifest(component: str, before: str) -> str:
    text = read_text(manifest(component)) or read_text(_last_backup(component))
    return "".join(re.findall(rf"""{before} *["']?([^\s"']+)""", text)[-1:])


def flag(component: str, name: str) -> str:
    return _in_manifest(component, f"--{name}=")


def certificates_folder() -> str:
    return os.path.dirname(flag("kube-apiserver", "kubelet-client-certificate")) or f"{FOLDER}/pki"


def certificates() -> list[Certificate]:
    folder = certificates_folder()
    paths = ((user, os.path.join(folder, name)) for user, names in _USERS.items() for name in names)
    return [Certificate(path=path, pem=pem, user=user) for user, path in paths if (pem := identity.certificate(path))]


def _set_aside() -> list[str]:
    return [name for name in COMPONENTS if name not in present() and _last_backup(name)]


def look(request: Nothing) -> ControlPlaneAnswer:
    endpoint = _in_manifest("kube-apiserver", r"advertise-address\.endpoint:")
    if not (os.path.exists(ADMIN) and flag("kube-apiserver", "secure-port")):
        return {"facts": None}
    folder = certificates_folder()
    images = {name: _in_manifest(name, r"\bimage:").partition("@")[0].rpartition(":")[2] for name in COMPONENTS}
    return {
        "facts": {
            "ca_cert": read_text(f"{folder}/ca.crt"),
            "server": identity.kubeconfig_value(read_text(ADMIN), "server"),
            "endpoint": endpoint,
            "certificates": certificates(),
            "can_sign": os.path.exists(f"{folder}/ca.key"),
            "renewed_at": os.path.getmtime(RENEWED) if os.path.exists(RENEWED) else 0,
            "images": {name: tag for name, tag in images.items() if tag},
            "set_aside": _set_aside(),
            "has_upgrade_mark": os.path.exists(UPGRADE_MARK),
            "is_listening": int(flag("kube-apiserver", "secure-port")) in host_facts.ports(),
            "boot_id": host_facts.boot_id(),
            "time": time.time(),
            "busy_with": scripts.busy_with(),
        }
    }


def is_ready() -> bool:
    port = flag("kube-apiserver", "secure-port")
    options = ["--kubeconfig", ADMIN, "--tls-server-name", "kubernetes", "--request-timeout", "5s"]
    servers = (f"https://{address}:{port}" for address in local_addresses())
    return any(programs.output(["kubectl", *options, "-s", each, "get", "--raw", "/readyz"]) for each in servers)


def local_addresses() -> list[str]:
    """Where its API server may listen, as in a URL."""
    bound = flag("kube-apiserver", "bind-address")
    return ["127.0.0.1", "[::1]"] if bound in ("", "0.0.0.0", "::") else [f"[{bound}]" if ":" in bound else bound]


def restore_manifests(seconds: int) -> list[str]:
    with scripts.locked(seconds):
        for component in _set_aside():
            # The kubelet passes over a name that starts with a dot.
            draft = f"{FOLDER}/manifests/.{component}"
            shutil.copy(_last_backup(component), draft)
            os.rename(draft, manifest(component))
    deadline = time.monotonic() + seconds
    while not is_ready():
        if time.monotonic() > deadline:
            raise refuse("its manifests are back, but its API server is not ready", "read /var/log/pods there")
        time.sleep(1)
    return []
