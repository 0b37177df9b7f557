"""The calls that reach the cluster. They run in the module on a control plane, or on the controller itself."""

from __future__ import annotations

from .calls import Calls
from .cluster_changes import approve, finish, write
from .cluster_reads import certificate_requests, inspect, observe, trusted_ca
from .eviction import check_leaving, cordon, delete, drain, have_member_removed, remove_member, uncordon
from .lease import release_lease, take_lease

CLUSTER_CALLS: Calls = {
    call.__name__: call
    for call in (
        observe,
        trusted_ca,
        inspect,
        certificate_requests,
        write,
        approve,
        finish,
        drain,
        delete,
        remove_member,
        have_member_removed,
        check_leaving,
        cordon,
        uncordon,
        take_lease,
        release_lease,
    )
}
