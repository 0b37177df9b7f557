"""Pointing new machines at the config server's address, which needs a certificate that names it: both or neither."""

import base64
import json
from collections.abc import Mapping
from urllib.parse import urlsplit

from ....module_utils.errors import refuse, within
from ....module_utils.protocol import Json
from ... import new_pki, pki
from ...formats.ignition import config, data_url
from ...inputs import documents, readers
from ...inputs.network import Endpoint
from ...model import tokens
from ..machine_config.manifests import part
from .load_balancers import INFRASTRUCTURE, Bootstrap

_PORT = 22623
_CERTIFICATE, _KEY = (f"/opt/openshift/tls/machine-config-server.{ending}" for ending in ("crt", "key"))
_TLS_SECRET = "/opt/openshift/manifests/machine-config-server-tls-secret.yaml"


def root_key_in(state: bytes) -> str:
    """From the installer's state file, the one place where it keeps that key."""
    try:
        return base64.b64decode(json.loads(state)["*tls.RootCA"]["KeyRaw"]).decode()
    except ValueError, TypeError, KeyError, RecursionError:
        raise refuse("does not hold the root CA's key", "give it in root_ca_key") from None


def pointer_parts(source: str | bytes) -> tuple[Json, pki.Authority]:
    """A pointer config, and the CA that it trusts the server by."""
    pointer = config.read(source, dropped=[])
    authorities = pointer["ignition"].get("security", {}).get("tls", {}).get("certificateAuthorities")
    if not authorities or not pointer["ignition"].get("config", {}).get("merge"):
        raise refuse("not a pointer config: it lacks a merge entry or a CA", "give the one that the installer wrote")
    pems = (documents.decode(data_url.content_of(entry, "certificateAuthorities")) for entry in authorities)
    return pointer, pki.authority("".join(pems), "certificateAuthorities")


def repoint(
    bootstrap: Bootstrap, pointers: Mapping[str, bytes], private: list[str], root_key: str, now: int
) -> dict[str, bytes]:
    """Edit the bootstrap config, and give each role's new pointer config."""
    edited, roots = {}, set()
    for role, content in pointers.items():
        with within(f"{role}.ign"):
            roots.add(pointer_parts(content)[1].pem)
            pointer = documents.load_one(content)
            entries = readers.list_of(readers.mapping)(part(pointer, "ignition", "config").get("merge"), "merge")
        source = f"https://{Endpoint(private[0], _PORT)}/config/{role}"
        unchanged, entries[0]["source"] = entries[0].get("source") == source, source
        edited[role] = content if unchanged else json.dumps(pointer, separators=(",", ":")).encode()
        user_data = f"/opt/openshift/openshift/99_openshift-cluster-api_{role}-user-data-secret.yaml"
        if bootstrap.has(user_data):
            _update_secret(bootstrap, user_data, {"userData": edited[role], "disableTemplating": b"true\n"})
    if len(roots) != 1 or pki.private_key_pin(root_key, "the root CA's key") != pki.authority(min(roots), "").pins[0]:
        raise refuse(
            "the root CA's key is not that of the CA which the pointer configs trust", "use this installation's"
        )
    _certify(bootstrap, (min(roots), root_key), private, now)
    return edited


def _certify(bootstrap: Bootstrap, root: tuple[str, str], private: list[str], now: int) -> None:
    url = str(part(bootstrap.manifest(INFRASTRUCTURE), "status").get("apiServerInternalURI"))
    if not (internal_name := urlsplit(url).hostname):
        raise refuse(
            "has no status.apiServerInternalURI", "give the bootstrap.ign that the installer wrote", INFRASTRUCTURE
        )
    names = [internal_name, *private]
    certificate, key = (documents.decode(bootstrap.read(path)) for path in (_CERTIFICATE, _KEY))
    if not new_pki.is_server_pair(certificate, key, root[0], names):
        certificate, key = new_pki.server(*root, "system:machine-config-server", names, now)
    bootstrap.write(_CERTIFICATE, certificate.encode())
    bootstrap.write(_KEY, key.encode())
    _update_secret(bootstrap, _TLS_SECRET, {"tls.crt": certificate.encode(), "tls.key": key.encode()})


def _update_secret(bootstrap: Bootstrap, path: str, values: dict[str, bytes]) -> None:
    secret = bootstrap.manifest(path)
    bootstrap.write_manifest(path, {**secret, "data": {**part(secret, "data"), **tokens.encoded(values)}})


def addresses_config_map(public: list[str], private: list[str]) -> bytes:
    metadata = {"name": "openshift-lb-config", "namespace": "openshift-infra"}
    data = {"internal-api-lb-ips": ",".join(private), "external-api-lb-ips": ",".join(public)}
    return documents.dump({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}).encode()
