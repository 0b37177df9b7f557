"""Bootstrap tokens, and the note on each that says whom it was made for."""

import base64
import hashlib
import json
import random
import string
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime

from ...module_utils.api_paths import SYSTEM_SECRETS
from ...module_utils.errors import refuse
from ...module_utils.nodes import HOST_LABEL, moment_of
from ...module_utils.protocol import Json, Write
from .host import host_id

FORMAT = 1
# Stands for a token that check mode has not made.
PLACEHOLDER = "000000.0000000000000000"
_ANNOTATION = "kubejoin.nodes/grant"
_SECRET_PREFIX = "bootstrap-token-"
_NO_TOKEN = "kubejoin-waiting-"
_ALPHABET = string.ascii_lowercase + string.digits


@dataclass(frozen=True)
class IssuedToken:
    """A token of ours. With the choices made beside it, any controller can render the same user-data again."""

    token_id: str
    host: str  # empty for a token that several hosts share, or that only times a secret which they share
    expires: int
    first_boot: bool = False
    name: str = ""
    method: str = ""
    addresses: list[list[str]] = field(default_factory=list)  # each with why it was chosen
    peer: str = ""
    holders: list[str] = field(default_factory=list)  # the hosts that wait on the shared secret
    nonce: str = ""
    since: int = 0  # when the host began to wait

    @property
    def path(self) -> str:
        if self.token_id.startswith(_NO_TOKEN):
            return f"{SYSTEM_SECRETS}/{self.token_id}"
        return path_of(self.token_id)

    def needs_renewal(self, now: int, ttl: int) -> bool:
        """Past half its life, or set to live longer than is now allowed."""
        return not ttl / 2 <= self.expires - now <= ttl + 300


def path_of(token: str) -> str:
    return f"{SYSTEM_SECRETS}/{_SECRET_PREFIX}{token.partition('.')[0]}"


def id_without_token(host: str) -> str:
    """Where a distribution has no tokens, the same record says only since when a host has been waiting."""
    return _NO_TOKEN + hashlib.sha256(host.encode(errors="replace")).hexdigest()[:16]


def mint(rng: random.Random) -> str:
    letters = "".join(rng.choices(_ALPHABET, k=22))
    return f"{letters[:6]}.{letters[6:]}"


def timestamp(moment: int) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def encoded(values: dict[str, bytes]) -> dict[str, str]:
    return {key: base64.b64encode(value).decode() for key, value in values.items()}


def _decoded(data: dict[str, str], key: str) -> str:
    return base64.b64decode(data.get(key, "")).decode(errors="replace")


def write(issued: IssuedToken, token: str, group: str | None) -> Write:
    """The Secret. Without a `group` the token can be used for nothing, and without a `token` it is only a record."""
    metadata = {
        "name": issued.path.rpartition("/")[2],
        "labels": {HOST_LABEL: host_id(issued.host) if issued.host else ""},
        "annotations": {_ANNOTATION: json.dumps({"format": FORMAT, **asdict(issued)})},
    }
    body: Json = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata}
    if token:
        values = {
            "token-id": issued.token_id,
            "token-secret": token.partition(".")[2],
            "expiration": timestamp(issued.expires),
            "description": f"kubejoin.nodes: {host_id(issued.host) if issued.host else 'shared by waiting hosts'}",
        }
        if group:
            values.update({"usage-bootstrap-authentication": "true", "usage-bootstrap-signing": "true"})
            values["auth-extra-groups"] = group
        body["type"] = "bootstrap.kubernetes.io/token"
        body["data"] = encoded({key: value.encode() for key, value in values.items()})
    return Write(collection=SYSTEM_SECRETS, body=body, owner="")


def read_issued(metadata: Json) -> IssuedToken:
    try:
        note = json.loads(metadata["annotations"][_ANNOTATION])
        if note.pop("format") == FORMAT:
            return IssuedToken(**note)
    except KeyError, ValueError, TypeError, AttributeError:
        pass
    raise refuse(
        f"the Secret kube-system/{metadata['name']} was written by a newer release, or edited",
        "upgrade this collection, or delete that Secret",
    )


def token_in(data: dict[str, str]) -> str:
    return f"{_decoded(data, 'token-id')}.{_decoded(data, 'token-secret')}"


def check_supplied(token: str, secret: Json | None, now: int, must_sign: bool) -> int | None:
    """When a token of the user's own expires; None for never."""
    fix = "supply a live token, or unset the variable to have one made"
    data = (secret or {}).get("data") or {}
    if token_in(data) != token:
        raise refuse("the cluster does not know this token; it may have expired", fix, "kubejoin_token")
    if _decoded(data, "usage-bootstrap-authentication") != "true":
        raise refuse("this token may not be used to authenticate", fix, "kubejoin_token")
    if must_sign and _decoded(data, "usage-bootstrap-signing") != "true":
        raise refuse("this token may not be used for signing, which discovery needs", fix, "kubejoin_token")
    if not _decoded(data, "expiration"):
        return None
    try:
        expires = int(moment_of(_decoded(data, "expiration")).timestamp())
    except ValueError:
        expires = 0
    if expires <= now:
        raise refuse("this token has expired", fix, "kubejoin_token")
    return expires
