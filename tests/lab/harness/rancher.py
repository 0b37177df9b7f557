"""Releases of the stand-in for RKE2 and k3s, and the real API server behind it."""

import base64
import hashlib
import io
import tarfile
from pathlib import Path

import yaml

from .clusters import Cluster

PROGRAM = Path(__file__).with_name("rancher_stand_in.py").read_bytes()
VERSIONS = {"rke2": "v1.34.3+rke2r1", "k3s": "v1.34.3+k3s1"}
MIRROR = "http://10.77.0.10:8000"
_UNIT = """[Service]
Type=notify
ExecStart=/usr/local/bin/rke2 {role}
TimeoutStartSec=0
Restart=always
RestartSec=5
[Install]
WantedBy=multi-user.target
"""


def write_release(flavour: str, folder: Path) -> None:
    files = {"k3s": PROGRAM, "k3s-airgap-images-amd64.tar.zst": b"images"}
    if flavour == "rke2":
        members = {
            f"lib/systemd/system/rke2-{role}.service": _UNIT.format(role=role).encode() for role in ("server", "agent")
        }
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w:gz") as tar:
            for name, content in {**members, "bin/rke2": PROGRAM}.items():
                member = tarfile.TarInfo(name)
                member.size, member.mode = len(content), 0o755 if name.startswith("bin") else 0o644
                tar.addfile(member, io.BytesIO(content))
        files = {"rke2.linux-amd64.tar.gz": archive.getvalue(), "rke2-images.linux-amd64.tar.zst": b"images"}
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    sums = (f"{hashlib.sha256(content).hexdigest()}  {name}\n" for name, content in files.items())
    (folder / "sha256sum-amd64.txt").write_text("".join(sums))


def make_backend(cluster: Cluster) -> None:
    """Turn a kubeadm cluster into the API server behind the stand-in, and serve the releases."""
    cluster.admin.sh("systemctl stop kubelet")
    cluster.kubectl("delete node cp1")
    cluster.kubectl("-n kube-system delete configmap kubeadm-config")
    user = yaml.safe_load(cluster.admin.path("/etc/kubernetes/admin.conf").read_text())["users"][0]["user"]
    cluster.lab.extra_files = {
        "/etc/lab/backend-ca.crt": cluster.admin.path("/etc/kubernetes/pki/ca.crt").read_text(),
        "/etc/lab/backend-admin.pem": "".join(base64.b64decode(value).decode() for value in user.values()),
    }
    balancer = cluster.lab.machines["lb"]
    for flavour, version in VERSIONS.items():
        write_release(flavour, balancer.path(f"/srv/{version}"))
