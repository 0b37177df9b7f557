"""Comparing files without sending their content."""

from __future__ import annotations

import hashlib
import re


def digest_of_part(content: bytes, part: str) -> str:
    """Of all that the regular expression finds. Empty where that is nothing."""
    found = re.findall(part.encode(), content)
    return hashlib.sha256(b"".join(found)).hexdigest() if found else ""
