"""The calls that reach the cluster. They run in the module on a control plane, or on the controller itself."""

from __future__ import annotations

from collections.abc import Callable

from . import cluster_changes, cluster_reads, lease, member_protocol, node_changes, protocol, removal
from .api import Api
from .calls import Handler, serving
from .cluster_access import reach
from .protocol import Answer, ApiAccess, ClusterCall, Request


def _with_api(call: ClusterCall[Request, Answer], function: Callable[[Api, Request], Answer]) -> dict[str, Handler]:
    def handle(request: Request, access: ApiAccess) -> Answer:
        with reach(access) as api:
            return function(api, request)

    return {call.name: handle}


CALLS = {
    **serving(protocol.OBSERVE, cluster_reads.observe),
    **serving(protocol.TRUSTED_CA, cluster_reads.trusted_ca),
    **_with_api(protocol.INSPECT, cluster_reads.inspect),
    **_with_api(protocol.CERTIFICATE_REQUESTS, cluster_reads.certificate_requests),
    **_with_api(protocol.WRITE, cluster_changes.write),
    **_with_api(protocol.APPROVE, cluster_changes.approve),
    **_with_api(protocol.DELETE, cluster_changes.delete),
    **_with_api(protocol.FINISH, cluster_changes.finish),
    **_with_api(protocol.TAKE_LEASE, lease.take),
    **_with_api(protocol.RELEASE_LEASE, lease.release),
    **_with_api(protocol.CHECK_LEAVING, removal.check_leaving),
    **_with_api(protocol.CORDON, removal.cordon),
    **_with_api(protocol.UNCORDON, removal.uncordon),
    **_with_api(protocol.DRAIN, removal.drain),
    **_with_api(protocol.REMOVE_MEMBER, removal.remove_member),
    **_with_api(protocol.HAVE_MEMBER_REMOVED, removal.have_member_removed),
    **_with_api(member_protocol.SURVEY, node_changes.survey),
    **_with_api(member_protocol.CHANGE_NODES, node_changes.change_nodes),
    **_with_api(member_protocol.PAUSE, node_changes.pause),
    **_with_api(member_protocol.RESUME, node_changes.resume),
    **_with_api(member_protocol.NOTE_REBOOTS, node_changes.note_reboots),
}
