"""Getting the shared certificates to a joining control plane: as files, or encrypted in the Secret kubeadm-certs."""

import base64
import hashlib
import hmac
from collections.abc import Mapping, Sequence
from dataclasses import replace

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from ....module_utils.api_paths import SYSTEM_SECRETS
from ....module_utils.errors import refuse, within
from ....module_utils.protocol import Json, Write
from ...inputs.variables import Settings
from ...model import Cluster, Credentials, Host, tokens
from ...model.tokens import IssuedToken
from ..parts import Sharing, SharingInputs, SharingNeeds
from . import certificates, permissions

UPLOAD = f"{SYSTEM_SECRETS}/kubeadm-certs"
_NONCE_BYTES = 12
_KEY_SETTING = "kubejoin_certificate_key"


def needs(cluster: Cluster, common: Settings, hosts: Sequence[Host]) -> SharingNeeds:
    if not hosts:
        return SharingNeeds()
    if common.pki_dir:
        return SharingNeeds((permissions.KUBELET_ACCESS,))
    return SharingNeeds((permissions.KUBELET_ACCESS, UPLOAD), tuple(certificates.paths(cluster).values()))


def share(inputs: SharingInputs) -> Sharing:
    shared = _certificates(inputs)
    is_alone = all(host.founds for host in inputs.hosts)
    if is_alone or not inputs.cluster.live or inputs.objects.get(permissions.KUBELET_ACCESS):
        return shared
    return replace(shared, writes=(*shared.writes, permissions.to_reach_kubelets()))


def _certificates(inputs: SharingInputs) -> Sharing:
    cluster, common, hosts = inputs.cluster, inputs.common, inputs.hosts
    if common.pki_dir:
        with within("kubejoin_pki_dir"):
            files = certificates.from_folder(common.pki_dir, inputs.read_file, cluster)
        return Sharing({host.name: Credentials("", lasting=files) for host in hosts})

    if cluster.founder and not cluster.live:
        # The founder uploads them itself, as it boots.
        first_key = _derived_key(inputs.founded_with, inputs.remembered_nonce)
        return Sharing(
            {h.name: Credentials("", first_key, lasting=inputs.founded_with if h.founds else {}) for h in hosts}
        )

    supplied = {host.settings.certificate_key or common.certificate_key for host in hosts} - {None}
    if len(supplied) > 1:
        raise refuse("differs between control planes", "use one key: a cluster holds one upload", _KEY_SETTING)
    key = next(iter(supplied), None)
    if not inputs.files and not inputs.founded_with:
        if not key:
            raise refuse(
                "a control plane needs the cluster's shared certificates, and no control plane is read over SSH",
                "set this to the key from `kubeadm init phase upload-certs --upload-certs`, or set kubejoin_pki_dir",
                _KEY_SETTING,
            )
        if cluster.live:
            _check_key(key, inputs.objects.get(UPLOAD))
        return Sharing({host.name: Credentials("", key) for host in hosts})

    files = certificates.from_control_plane(inputs.files, cluster) if inputs.files else dict(inputs.founded_with)
    # Over SSH the files go directly, which leaves the cluster's one upload to whoever else is using it.
    by_file = {host.name: Credentials("", lasting=files) for host in hosts if host.delivery.reaches_host and not key}
    by_key = [host for host in hosts if host.name not in by_file]
    if not by_key:
        return Sharing(by_file)
    key, upload = _upload(inputs, files, key, [host.id for host in by_key if not host.delivery.reaches_host])
    return replace(upload, credentials=by_file | {host.name: Credentials("", key) for host in by_key})


def _derived_key(files: Mapping[str, str], nonce: str) -> str:
    """Derived, so that any controller finds the same key and the cluster's API does not hold it."""
    return hmac.new(files["sa.key"].encode(), f"certificate key {nonce}".encode(), "sha256").hexdigest()


def _check_key(key: str, upload: Json | None) -> None:
    if upload is None:
        fix = "run `kubeadm init phase upload-certs --upload-certs` on a control plane, and use the key it prints"
        raise refuse("the cluster holds no uploaded certificates; an upload lasts two hours", fix, _KEY_SETTING)
    sealed = base64.b64decode((upload.get("data") or {}).get("ca.crt", ""))
    try:
        AESGCM(bytes.fromhex(key)).decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None)
    except InvalidTag, ValueError:
        raise _occupied("this key does not open the certificates uploaded to the cluster") from None


def _occupied(cause: str) -> Exception:
    return refuse(
        f"{cause}, and replacing them would break any join that waits on them",
        "set this to their key, or, if no join waits, run `kubectl -n kube-system delete secret kubeadm-certs`",
        _KEY_SETTING,
    )


def _upload(
    inputs: SharingInputs, files: dict[str, str], supplied: str | None, holders: list[str]
) -> tuple[str, Sharing]:
    present = inputs.objects.get(UPLOAD)
    owners = [
        tokens.path_of(o["name"].rpartition("-")[2])
        for o in (present or {}).get("metadata", {}).get("ownerReferences", ())
    ]
    ours = next((each for each in inputs.tokens if each.nonce and each.path in owners), None)
    if present and not (ours or supplied or inputs.founded_with):
        raise _occupied("someone else has uploaded certificates to the cluster")
    nonce = ours.nonce if ours else inputs.remembered_nonce or inputs.rng.randbytes(16).hex()
    key = supplied or _derived_key(files, nonce)
    if present:
        _check_key(key, present)
        if not ours:
            return key, Sharing()
    holders = sorted({*holders, *(ours.holders if ours else ())})
    if ours and ours.holders == holders and ours.expires - inputs.now >= inputs.ttl / 2:
        return key, Sharing(owner=ours)

    digest = hashlib.sha256(f"owner {nonce}".encode()).hexdigest()
    expires = max(inputs.now + inputs.ttl, ours.expires if ours else 0)
    owner = IssuedToken(digest[:6], "", expires, holders=holders, nonce=nonce)
    # As kubeadm does it: a token without usages owns the Secret, which goes when that token expires.
    writes = [tokens.write(owner, f"{digest[:6]}.{digest[6:22]}", None)]
    if not ours:
        upload = Write(collection=SYSTEM_SECRETS, body=_sealed(files, key, inputs), owner=owner.path)
        writes += [upload, *permissions.to_read_the_upload()]
    return key, Sharing(writes=tuple(writes), owner=owner)


def _sealed(files: dict[str, str], key: str, inputs: SharingInputs) -> Json:
    cipher, data = AESGCM(bytes.fromhex(key)), {}
    for name, content in files.items():
        nonce = inputs.rng.randbytes(_NONCE_BYTES)
        data[name] = nonce + cipher.encrypt(nonce, content.encode(), None)
    if "etcd-ca.key" not in files:
        # kubeadm wants the three keys even where an external etcd uses no TLS.
        data = dict.fromkeys(("external-etcd-ca.crt", "external-etcd.crt", "external-etcd.key"), b"") | data
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "kubeadm-certs"}, "data": tokens.encoded(data)}
