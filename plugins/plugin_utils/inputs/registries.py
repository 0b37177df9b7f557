"""Reading `kubejoin_registries`, which has the shape of RKE2's and k3s's registries.yaml."""

from typing import Any

from ...module_utils.errors import refuse, within
from ...module_utils.protocol import Json
from . import documents, readers
from .readers import list_of, mapping_of, record, strict_boolean, text

_mirror = record({"endpoint": list_of(text), "rewrite": mapping_of(text, text)})
_login = record(dict.fromkeys(("username", "password", "auth", "identity_token"), readers.scalar_text))


def _auth(value: Any, path: str) -> Json:
    login = _login(value, path)
    if "username" in login and not login.keys() & {"password", "auth", "identity_token"}:
        raise refuse("has a username and no password", "add it", path)
    return login


_config = record(
    {
        "auth": _auth,
        "tls": record(
            {**dict.fromkeys(("ca_file", "cert_file", "key_file"), text), "insecure_skip_verify": strict_boolean}
        ),
    }
)
_document = record(
    {"mirrors": mapping_of(text, lambda value, path: _mirror(value or {}, path)), "configs": mapping_of(text, _config)}
)


def read(value: Any, path: str) -> Json:
    with within(path):
        given = readers.mapping(documents.load_one(value) if isinstance(value, str) else value, "")
    return _document(given, path)


def has_passwords(registries: Json | None) -> bool:
    return any(entry.get("auth") for entry in (registries or {}).get("configs", {}).values())
