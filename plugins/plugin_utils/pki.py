"""Certificates and keys."""

import hashlib
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from ..module_utils.errors import refuse
from .inputs import documents, readers

_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----([^-]*)-----END CERTIFICATE-----")
_UNREADABLE = (ValueError, TypeError, UnsupportedAlgorithm, x509.InvalidVersion)


@dataclass(frozen=True)
class Authority:
    """A CA bundle. Only its certificates are kept, so a key pasted along with them goes no further."""

    pem: str
    pins: tuple[str, ...]

    def same_as(self, pins: tuple[str, ...] | list[str]) -> bool:
        # A bundle holds two CAs while one replaces the other.
        return not set(self.pins).isdisjoint(pins)

    def __str__(self) -> str:
        return f"{self.pins[0][:19]}..."


def pin(key: Any) -> str:
    """Of a public key."""
    return f"sha256:{hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).hexdigest()}"


def authority(value: Any, path: str) -> Authority:
    return _authority(readers.text(value, path), path)


def certificates_in(pem: str) -> list[str]:
    bodies = ("".join(body.split()) for body in _CERTIFICATE.findall(pem))
    return [f"-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n" for body in bodies]


@lru_cache(maxsize=16)
def _authority(pem: str, path: str) -> Authority:
    if len(pem) > documents.MAX_BYTES:
        raise documents.too_large()
    blocks = certificates_in(pem)
    fix = "give the PEM text of the certificate, from its BEGIN line to its END line"
    if not blocks or len(blocks) != pem.count("-----BEGIN CERTIFICATE"):
        raise refuse("holds no complete PEM certificate", fix, path)
    try:
        certificates = [x509.load_pem_x509_certificate(block.encode()) for block in blocks]
        pins = tuple(dict.fromkeys(pin(certificate.public_key()) for certificate in certificates))
    except _UNREADABLE:
        raise refuse("holds a damaged certificate", fix, path) from None
    return Authority("".join(c.public_bytes(Encoding.PEM).decode() for c in certificates), pins)


def private_key_pin(pem: str, path: str) -> str:
    try:
        return pin(serialization.load_pem_private_key(pem.encode(), None).public_key())
    except _UNREADABLE:
        raise refuse("not a PEM private key, or an encrypted one", "copy it again from a control plane", path) from None


def public_key_pins(pem: str, path: str) -> list[str]:
    blocks = re.findall(r"-----BEGIN [A-Z ]*PUBLIC KEY-----[^-]*-----END [A-Z ]*PUBLIC KEY-----", pem)
    try:
        return [pin(serialization.load_pem_public_key(block.encode())) for block in blocks or [pem]]
    except _UNREADABLE:
        raise refuse("not a PEM public key", "copy it again from a control plane", path) from None


def end_of(pem: str) -> int:
    """When a certificate expires. One that cannot be read has long done so."""
    try:
        certificate = x509.load_pem_x509_certificate(pem.encode())
    except _UNREADABLE:
        return 0
    return int(certificate.not_valid_after_utc.timestamp())
