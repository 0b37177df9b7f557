"""The calls that look at a member, and change nothing."""

from __future__ import annotations

from . import control_plane, member_facts, member_protocol
from .calls import serving

CALLS = {
    **serving(member_protocol.LOOK_AT_MEMBER, member_facts.look),
    **serving(member_protocol.LOOK_AT_CONTROL_PLANE, control_plane.look),
}
