"""The calls that reach the cluster. They run in the module on a control plane, or on the controller itself."""

from __future__ import annotations

from .calls import Calls
from .cluster_changes import finish, write
from .cluster_reads import inspect, observe, trusted_ca

CLUSTER_CALLS: Calls = {call.__name__: call for call in (observe, trusted_ca, inspect, write, finish)}
