"""Tokens in the K10 form, which carries the hash of the CA that the node is to trust."""

import hashlib
import re

from cryptography import x509
from cryptography.hazmat.primitives import hashes

from ....module_utils.errors import refuse
from ... import pki

_FULL = re.compile(r"K10([0-9a-f]{64})?::(.+)")
_BOOTSTRAP = re.compile(r"[a-z0-9]{6}\.[a-z0-9]{16}")
_SETTING = "kubejoin_token"


def ca_hash(served: str) -> str:
    """Of the CA file exactly as a server serves it; of the root certificate, where that file is a chain."""
    first, *rest = (x509.load_pem_x509_certificate(pem.encode()) for pem in pki.certificates_in(served))
    by_subject, current = {certificate.subject: certificate for certificate in rest}, first
    while current.issuer in by_subject:
        current = by_subject.pop(current.issuer)
        if current.issuer == current.subject:
            return current.fingerprint(hashes.SHA256()).hex()
    return hashlib.sha256(served.encode()).hexdigest()


def _parts(token: str) -> tuple[str, str]:
    """The hash, if there is one, and the credential: `id.secret` or `user:password`."""
    full = _FULL.fullmatch(token)
    credential = full[2] if full else token
    is_sound = not token.startswith("K10") or (
        full and (_BOOTSTRAP.fullmatch(credential) or credential.partition(":")[2])
    )
    if not is_sound or not re.fullmatch("[ -~]+", token):
        raise refuse("is not a token", "give a server's token file whole, or a password on one line", _SETTING)
    return (full[1] or "" if full else ""), credential if full or _BOOTSTRAP.fullmatch(token) else f":{token}"


def bootstrap_token_in(token: str) -> str | None:
    credential = _parts(token)[1]
    return credential if _BOOTSTRAP.fullmatch(credential) else None


def password_in(token: str) -> str:
    return _parts(token)[1].partition(":")[2]


def pinned(token: str, expected_hash: str, user: str) -> str:
    given_hash, credential = _parts(token)
    if given_hash and given_hash != expected_hash:
        raise refuse("pins another CA than this cluster's", "use a token of this cluster", _SETTING)
    return f"K10{expected_hash}::{credential if bootstrap_token_in(token) else f'{user}:{password_in(token)}'}"
