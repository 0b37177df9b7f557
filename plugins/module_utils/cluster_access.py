"""Finding the kubectl and the kubeconfig of whichever distribution is on a control plane."""

from __future__ import annotations

import base64
import fcntl
import os
import ssl
import tempfile
import time
from contextlib import AbstractContextManager

from . import programs, rancher_folder
from .api import Api, connect
from .errors import refuse
from .protocol import ApiAccess


def first_present(accesses: list[ApiAccess]) -> int | None:
    """Which of them has its kubeconfig here. One that cannot be read is an error, and no absence."""
    for index, access in enumerate(accesses):
        try:
            os.stat(access["kubeconfig"])
        except FileNotFoundError:
            continue
        return index
    return None


def _readable(access: ApiAccess) -> str:
    """A vaulted kubeconfig reaches kubectl as an open file that no folder lists, so that no kill leaves it behind."""
    if not access["decrypted"]:
        return access["kubeconfig"]
    with tempfile.TemporaryFile("w+") as file:
        file.write(access["decrypted"])
        file.flush()
        # One that child processes inherit, clear of those that a shell script uses.
        return f"/dev/fd/{fcntl.fcntl(file, fcntl.F_DUPFD, 10)}"


def kubectl_of(access: ApiAccess) -> list[str]:
    if first_present([access]) is None:
        raise refuse(f"{access['kubeconfig']} is gone", "run again")
    for name, *arguments in access["kubectl"]:
        if program := programs.find(name.format(rke2_data=rancher_folder.data_dir("rke2"))):
            return [program, *arguments, "--kubeconfig", _readable(access)]
    raise refuse(f"{access['kubeconfig']} is there, but kubectl is not", "install kubectl on the same machine")


def reach(access: ApiAccess) -> AbstractContextManager[Api]:
    return connect(kubectl_of(access))


def pem_in(access: ApiAccess, field: str) -> str:
    view = ["config", "view", "--raw", "--flatten", "--minify", "-o", f"jsonpath={{.{field}}}"]
    return base64.b64decode(programs.output([*kubectl_of(access), *view]) or "").decode(errors="replace")


def require_current_certificate(access: ApiAccess) -> None:
    certificate = pem_in(access, "users[0].user.client-certificate-data")
    shown = programs.output(["openssl", "x509", "-noout", "-enddate"], stdin=certificate) or ""
    end = shown.partition("=")[2]
    if end and ssl.cert_time_to_seconds(end) < time.time():
        by_kubeadm = "run the playbook update_nodes with -e kubejoin_renew=all"
        raise refuse(
            f"the client certificate in {access['kubeconfig']} expired on {end}",
            by_kubeadm if access["kubeconfig"].startswith("/etc/kubernetes/") else "renew it, or get a new kubeconfig",
        )
