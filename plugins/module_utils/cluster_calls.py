"""The calls that reach the cluster. They run in the module on a control plane, or on the controller itself."""

from __future__ import annotations

from .calls import Calls
from .cluster_changes import approve, finish, write
from .cluster_reads import certificate_requests, inspect, observe, trusted_ca
from .eviction import delete, drain, have_members_removed, remove_members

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
        remove_members,
        have_members_removed,
    )
}
