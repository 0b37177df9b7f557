"""When a host's certificates end."""

from collections.abc import Iterable
from dataclasses import dataclass

from ...module_utils.member_protocol import Certificate, MemberFacts
from .. import pki

SOON_DAYS = 30
SOON = SOON_DAYS * 86400


@dataclass(frozen=True, order=True)
class Expiry:
    at: int
    path: str
    user: str


def of(certificates: Iterable[Certificate]) -> list[Expiry]:
    """The earliest first."""
    return sorted({Expiry(pki.end_of(each["pem"]), each["path"], each["user"]) for each in certificates})


def of_host(facts: MemberFacts) -> list[Expiry]:
    return of([*facts["certificates"], *(facts["control_plane"]["certificates"] if facts["control_plane"] else ())])
