"""What tests of every layer share: certificates, and running Ansible on the checkout."""

import datetime
import json
import os
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

ROOT = Path(__file__).resolve().parent.parent
BIN = Path(sys.executable).parent
TOKEN = "abcdef.0123456789abcdef"
CERTIFICATE_KEY = "7e" * 32
# Seconds after which a playbook counts as hung. Labs that share two cores make one take several times as long.
HUNG_AFTER = 1500


@dataclass(frozen=True)
class KeyPair:
    certificate: str
    key: str
    public_key: str


@cache
def key_pair(name: str) -> KeyPair:
    """A self-signed CA, the same one for the same name within a test run."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    start = datetime.datetime(2020, 1, 1)
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), 1, start, start.replace(year=2049))
    certificate = builder.add_extension(x509.BasicConstraints(True, None), True).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    return KeyPair(
        certificate.public_bytes(pem).decode(),
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()).decode(),
        key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo).decode(),
    )


def declared(**more: Any) -> dict[str, Any]:
    """The settings of a declared cluster."""
    ca_cert = key_pair("ca").certificate
    return {"endpoint": "api.example.com", "kubernetes_version": "v1.34.3", "ca_cert": ca_cert, "token": TOKEN, **more}


def prefixed(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {f"kubejoin_{name}": value for name, value in settings.items()}


def pki_files() -> dict[str, str]:
    """A certificates folder for stacked etcd."""
    files = {"sa.key": key_pair("sa").key, "sa.pub": key_pair("sa").public_key}
    for name in ("ca", "front-proxy-ca", "etcd/ca"):
        files |= {f"{name}.crt": key_pair(name).certificate, f"{name}.key": key_pair(name).key}
    return files


@dataclass(frozen=True)
class Run:
    status: int
    output: str

    def __repr__(self) -> str:
        return f"exit {self.status}\n{self.output[-6000:]}"

    @property
    def changed(self) -> int:
        counts = re.findall(r" : ok=\d+ +changed=(\d+)", self.output)
        assert counts, self
        return sum(map(int, counts))

    def succeeded(self) -> Run:
        assert self.status == 0, repr(self)
        assert "[DEPRECATION WARNING]" not in self.output, self
        return self

    def failed_with(self, *phrases: str) -> Run:
        assert self.status != 0, repr(self)
        assert "Traceback" not in self.output, self
        flat = " ".join(self.output.split())
        for phrase in phrases:
            assert phrase in flat, f"{phrase!r} is not in {self!r}"
        return self

    def row(self, host: str) -> str:
        """The host's line of the plan."""
        found = re.search(rf"^{re.escape(host)}  +(?:control plane|worker) .*", self.output, re.MULTILINE)
        assert found, self
        return " ".join(found[0].split())


def command_line(program: str, arguments: Sequence[object]) -> list[str]:
    return [str(BIN / program), *map(str, arguments)]


def environment(folder: Path, **more: str) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
    return {
        **inherited,
        "ANSIBLE_CONFIG": str(ROOT / "ansible.cfg"),
        "ANSIBLE_HOME": str(folder / ".ansible"),
        "PYTHONWARNINGS": "ignore:DSA is deprecated",
        "ANSIBLE_NOCOLOR": "1",
        "LC_ALL": "C.UTF-8",
        **more,
    }


def ansible(program: str, *arguments: object, folder: Path, prefix: Sequence[str] = (), **variables: str) -> Run:
    done = subprocess.run(
        [*prefix, *command_line(program, arguments)],
        cwd=folder,
        env=environment(folder, **variables),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        timeout=HUNG_AFTER,
    )
    return Run(done.returncode, done.stdout)


def write_json(path: Path, value: Any) -> Path:
    path.write_text(json.dumps(value))
    return path


def inventory(
    folder: Path, control_planes: Mapping[str, Any], workers: Mapping[str, Any], variables: Mapping[str, Any]
) -> Path:
    groups = {"kube_control_plane": {"hosts": control_planes}, "kube_node": {"hosts": workers}}
    return write_json(folder / "inventory.yml", {"all": {"vars": variables, "children": groups}})


def blocks(page: str, language: str) -> list[str]:
    """A page's examples in that language."""
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def released(folder: Path) -> Path:
    """The playbook of release 0.1.1, from this repository's history."""
    (folder / "0.1.1").mkdir()
    archive = subprocess.run(["git", "-C", ROOT, "archive", "1a963b8"], check=True, capture_output=True).stdout
    subprocess.run(["tar", "-xC", folder / "0.1.1"], input=archive, check=True)
    return folder / "0.1.1/join-cluster.yml"
