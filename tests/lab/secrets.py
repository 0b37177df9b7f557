"""Looking for secrets where none may be."""

import base64
import re

TOKEN_SHAPE = re.compile(r"(?<![a-z0-9])[a-z0-9]{6}\.[a-z0-9]{16}(?![a-z0-9])")


def spellings(secret):
    """The text, and its base64 at each of the three alignments that it can have inside a longer text."""
    yield secret
    for shift in range(3):
        yield base64.b64encode(b"x" * shift + secret.encode()).decode()[4:-4]


def private_keys(control_plane):
    """One line from the middle of each shared key."""
    names = ("ca.key", "sa.key", "front-proxy-ca.key", "etcd/ca.key")
    return [control_plane.path(f"/etc/kubernetes/pki/{name}").read_text().splitlines()[-4] for name in names]


def assert_none_in(text, secrets):
    assert not TOKEN_SHAPE.findall(text)
    assert "PRIVATE KEY" not in text
    for secret in secrets:
        for spelling in spellings(secret):
            assert spelling not in text
    # Module requests travel as base64.
    for blob in set(re.findall(r"[A-Za-z0-9+/]{200,}={0,2}", text)):
        decoded = base64.b64decode(blob[: len(blob) // 4 * 4]).decode(errors="replace")
        assert not TOKEN_SHAPE.findall(decoded) and "PRIVATE KEY" not in decoded
        assert not decoded.startswith(('["apply"', '["write"'))
