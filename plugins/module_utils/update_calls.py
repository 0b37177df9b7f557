"""The calls that change a member. What takes long is a job, and goes on by itself."""

from __future__ import annotations

from . import control_plane, etcd, jobs, rebooting, reconfiguring, renewing, upgrading
from . import member_protocol as protocol
from .calls import serving
from .protocol import JobState


def _stage(request: protocol.StageRequest) -> JobState:
    uploads = jobs.keep_uploads(request["job"], request["uploads"])
    return jobs.start(request, lambda: upgrading.stage(request["work"], uploads))


CALLS = {
    **serving(protocol.LOOK_FOR_UPGRADE, upgrading.look),
    **serving(protocol.REBOOT, rebooting.reboot),
    **serving(protocol.STEP_ASIDE, etcd.step_aside),
    **serving(protocol.MEMBER_HEALTH, etcd.health),
    **serving(protocol.STAGE_UPGRADE, _stage),
    **serving(protocol.RECONFIGURE, lambda r: jobs.start(r, lambda: reconfiguring.reconfigure(r["work"]))),
    **serving(protocol.RENEW, lambda r: jobs.start(r, lambda: renewing.renew(r["work"]))),
    **serving(protocol.RENEW_KUBELET, lambda r: jobs.start(r, lambda: renewing.renew_kubelet(r["work"]))),
    **serving(protocol.SNAPSHOT, lambda r: jobs.start(r, lambda: etcd.snapshot(r["etcd"], r["path"]))),
    **serving(
        protocol.RESTORE_MANIFESTS, lambda r: jobs.start(r, lambda: control_plane.restore_manifests(r["seconds"]))
    ),
}
