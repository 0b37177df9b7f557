"""The calls that carry out a planned join or reset on a host."""

from __future__ import annotations

from . import jobs, joining, ports, protocol, runtime, wiping
from .calls import serving

CALLS = {
    **serving(protocol.DIAL, ports.dial),
    **serving(protocol.PULL_IMAGE, runtime.pull),
    **serving(protocol.JOIN, joining.start),
    **serving(protocol.RUN_SCRIPT, jobs.start_script),
    **serving(protocol.WIPE, wiping.start),
    **serving(protocol.COLLECT, jobs.collect),
    **serving(protocol.FENCE, wiping.fence),
}
