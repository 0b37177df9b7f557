"""Making keys and certificates. Each function gives the public part and the private key, as PEM."""

import ipaddress
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from ..module_utils.errors import JoinError
from . import pki
from .inputs import network

YEAR = 365 * 86400
# A new machine's clock may be behind the controller's.
_BACKDATED = 86400


RSA, ECDSA = "RSA-2048", "ECDSA-P256"
# By kubeadm's names.
ALGORITHMS = (RSA, "RSA-3072", "RSA-4096", ECDSA, "ECDSA-P384")
_Key = rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey


def _key(algorithm: str) -> _Key:
    if algorithm.startswith("RSA-"):
        return rsa.generate_private_key(65537, int(algorithm.removeprefix("RSA-")))
    return ec.generate_private_key(ec.SECP256R1() if algorithm == ECDSA else ec.SECP384R1())


def _private_pem(key: _Key) -> str:
    form = serialization.PrivateFormat.TraditionalOpenSSL
    return key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()).decode()


def signing_pair(algorithm: str) -> tuple[str, str]:
    key = _key(algorithm)
    public = key.public_key().public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
    return public.decode(), _private_pem(key)


def _issue(
    issuer: tuple[str, str] | None,
    subject: x509.Name,
    now: int,
    lifetime: int,
    extensions: Sequence[x509.ExtensionType],
    algorithm: str = RSA,
) -> tuple[str, str]:
    key = _key(algorithm)
    issuer_name = x509.load_pem_x509_certificate(issuer[0].encode()).subject if issuer else subject
    issuer_key: Any = serialization.load_pem_private_key(issuer[1].encode(), None) if issuer else key
    start, end = (datetime.fromtimestamp(t, UTC) for t in (now - _BACKDATED, now + lifetime))
    builder = x509.CertificateBuilder(issuer_name, subject, key.public_key(), x509.random_serial_number(), start, end)
    usage = x509.KeyUsage(
        True, False, isinstance(key, rsa.RSAPrivateKey), False, False, issuer is None, False, False, False
    )
    builder = builder.add_extension(x509.BasicConstraints(issuer is None, None), True).add_extension(usage, True)
    identifiers = (
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key()),
    )
    for extension in (*identifiers, *extensions):
        builder = builder.add_extension(extension, False)
    certificate = builder.sign(issuer_key, hashes.SHA256())
    return certificate.public_bytes(serialization.Encoding.PEM).decode(), _private_pem(key)


def _named(common_name: str, *groups: str) -> x509.Name:
    organisations = (x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in groups)
    return x509.Name([*organisations, x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def authority(name: str, now: int, lifetime: int = 10 * YEAR, algorithm: str = RSA) -> tuple[str, str]:
    return _issue(None, _named(name), now, lifetime, (), algorithm)


def client(ca_cert: str, ca_key: str, user: str, group: str, now: int, algorithm: str = RSA) -> tuple[str, str]:
    usage = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH])
    return _issue((ca_cert, ca_key), _named(user, group), now, YEAR, [usage], algorithm)


def _alternative_names(names: Sequence[str]) -> x509.SubjectAlternativeName:
    # Addresses are also listed as DNS names, as OpenShift's installer lists them.
    addresses = [x509.IPAddress(ipaddress.ip_address(name)) for name in names if network.as_ip(name)]
    return x509.SubjectAlternativeName([*map(x509.DNSName, names), *addresses])


def server(ca_cert: str, ca_key: str, common_name: str, names: Sequence[str], now: int) -> tuple[str, str]:
    extensions = [x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), _alternative_names(names)]
    return _issue((ca_cert, ca_key), _named(common_name), now, 10 * YEAR, extensions)


def is_server_pair(certificate: str, key: str, ca_cert: str, names: Sequence[str]) -> bool:
    """Whether `server` could have given this pair."""
    try:
        leaf = x509.load_pem_x509_certificate(certificate.encode())
        leaf.verify_directly_issued_by(x509.load_pem_x509_certificate(ca_cert.encode()))
        named = leaf.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        own_key = pki.private_key_pin(key, "") in pki.authority(certificate, "").pins
    except ValueError, TypeError, InvalidSignature, x509.ExtensionNotFound, JoinError:
        return False
    return own_key and set(named) == set(_alternative_names(names))
