"""The Lease that lets one run at a time stop nodes, or change the control plane."""

from __future__ import annotations

from datetime import timedelta

from .api import Api
from .nodes import moment_of
from .protocol import Json, LeaseHolder, Nothing

SECONDS = 30
_LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
_NAME = "kubejoin-nodes"
_PATH = f"{_LEASES}/{_NAME}"
_TIME_FORMAT = "%Y-%m-%dT%H:%M:%S.%fZ"


def _holder(api: Api, lease: Json | None) -> str:
    """Empty where it is free or has expired. Only the API server's clock counts, so that ours may be wrong."""
    spec = (lease or {}).get("spec", {})
    if not spec.get("renewTime"):
        return ""
    renewed = moment_of(spec["renewTime"])
    expires = renewed + timedelta(seconds=spec.get("leaseDurationSeconds", 0))
    return str(spec.get("holderIdentity", "")) if api.time <= expires else ""


def take(api: Api, request: LeaseHolder) -> LeaseHolder:
    """Take or renew the Lease if that can be done. Gives whoever holds it afterwards."""
    holder = request["holder"]
    while True:
        lease = api.get(_PATH)
        current = _holder(api, lease)
        if current not in ("", holder):
            return {"holder": current}
        spec = {"holderIdentity": holder, "leaseDurationSeconds": SECONDS, "renewTime": api.time.strftime(_TIME_FORMAT)}
        method, path = ("PUT", _PATH) if lease else ("POST", _LEASES)
        if api.send(method, path, {**(lease or {"metadata": {"name": _NAME}}), "spec": spec}, tolerate=(409,)):
            return {"holder": holder}


def release(api: Api, request: LeaseHolder) -> Nothing:
    lease = api.get(_PATH)
    if lease and lease["spec"].get("holderIdentity") == request["holder"]:
        unchanged = {"preconditions": {"resourceVersion": lease["metadata"]["resourceVersion"]}}
        api.send("DELETE", _PATH, unchanged, tolerate=(404, 409))
    return {}
