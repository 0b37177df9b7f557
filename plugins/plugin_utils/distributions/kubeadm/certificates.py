"""The certificates and keys that all control planes share: which they are, and whether a set is sound."""

import posixpath
from collections.abc import Mapping

from ....module_utils.errors import JoinError, Problem, collecting, raise_all
from ... import pki
from ...inputs import documents
from ...inputs.provisioning import ReadFile
from ...model import Cluster
from .observed import certificates_dir, external_etcd

# By their names in the Secret kubeadm-certs, with their paths below the certificates folder.
_COMMON = {name: name for name in ("ca.crt", "ca.key", "front-proxy-ca.crt", "front-proxy-ca.key", "sa.pub", "sa.key")}
_STACKED = {"etcd-ca.crt": "etcd/ca.crt", "etcd-ca.key": "etcd/ca.key"}
_EXTERNAL = {
    "external-etcd-ca.crt": "etcd/ca.crt",
    "external-etcd.crt": "apiserver-etcd-client.crt",
    "external-etcd.key": "apiserver-etcd-client.key",
}
_EXTERNAL_FIELDS = dict(zip(_EXTERNAL, ("caFile", "certFile", "keyFile"), strict=True))
_IN_FOLDER = {**_COMMON, **_STACKED, **_EXTERNAL}


def paths(cluster: Cluster) -> dict[str, str]:
    """Where each shared file lies on a control plane."""
    external = external_etcd(cluster)
    found = {name: path_of(name, cluster) for name in {**_COMMON, **({} if external else _STACKED)}}
    return found | {name: external[key] for name, key in _EXTERNAL_FIELDS.items() if external and external.get(key)}


def path_of(name: str, cluster: Cluster) -> str:
    configured = (external_etcd(cluster) or {}).get(_EXTERNAL_FIELDS.get(name, ""))
    return str(configured or f"{certificates_dir(cluster)}/{_IN_FOLDER[name]}")


def from_control_plane(files: Mapping[str, str], cluster: Cluster) -> dict[str, str]:
    where = paths(cluster)
    fix = "restore it there. Where the CA's key is kept outside the cluster, a control plane must be joined by hand"
    raise_all(Problem(f"the control plane lacks {path}", fix) for path in where.values() if path not in files)
    return _checked({name: files[path] for name, path in where.items()}, where, cluster)


def from_folder(folder: str, read_file: ReadFile, cluster: Cluster) -> dict[str, str]:
    """From a copy of the certificates folder. For a declared cluster, etcd is stacked if its CA's key is there."""

    def read(*candidates: str) -> str | None:
        for candidate in candidates:
            try:
                data = read_file(posixpath.join(folder, candidate))
            except JoinError:
                continue
            return documents.decode(data).replace("\r\n", "\n")
        return None

    if cluster.live:
        names = list(paths(cluster))
    else:
        external = read(_STACKED["etcd-ca.key"]) is None and read(_EXTERNAL["external-etcd.key"]) is not None
        names = [*_COMMON, *(_EXTERNAL if external else _STACKED)]
    where = {name: _IN_FOLDER[name] for name in names}
    found = {
        n: read(path_of(n, cluster).removeprefix(f"{certificates_dir(cluster)}/").lstrip("/"), where[n]) for n in names
    }
    topology = "stacked" if "etcd-ca.key" in names else "external"
    fix = "copy it from a control plane's certificates folder"
    missing = (where[name] for name, content in found.items() if content is None)
    raise_all(Problem(f"{folder} lacks {path}, which a cluster with {topology} etcd needs", fix) for path in missing)
    return _checked({name: content for name, content in found.items() if content is not None}, where, cluster)


def _checked(files: dict[str, str], where: Mapping[str, str], cluster: Cluster) -> dict[str, str]:
    problems: list[Problem] = []
    fix = "copy the whole set from one control plane of this cluster"
    for name, content in files.items():
        with collecting(problems):
            if name.endswith(".key"):
                continue
            if name == "sa.pub":
                pins = pki.public_key_pins(content, where[name])
            else:
                pins = list(pki.authority(content, where[name]).pins)
            key = f"{name[:-4]}.key"
            if key in files and pki.private_key_pin(files[key], where[key]) not in pins:
                problems.append(Problem(f"{where[key]} is not the key of {where[name]}", fix))
            if name == "ca.crt" and not cluster.authority.same_as(pins):
                problems.append(Problem(f"{where[name]} is not this cluster's CA", fix))
    raise_all(problems)
    return files
