"""The call that looks at a host, and changes nothing."""

from __future__ import annotations

from .calls import serving
from .probe import probe
from .protocol import PROBE

CALLS = serving(PROBE, probe)
