"""Which certificate requests are exactly a waiting host's own.

Any node, and on OpenShift anyone who reaches the config server, can ask for any name. So nothing is approved on the
request's word alone.
"""

import base64
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.x509.oid import NameOID

from ...module_utils.errors import Problem
from ...module_utils.protocol import Json
from .. import pki
from .parts import Approval, Requester

CLIENT, SERVING = "kubernetes.io/kube-apiserver-client-kubelet", "kubernetes.io/kubelet-serving"
_OPERATOR = "openshift-machine-config-operator"
_BOOTSTRAPPER = f"system:serviceaccount:{_OPERATOR}:node-bootstrapper"
_BOOTSTRAPPER_GROUPS = {"system:serviceaccounts", f"system:serviceaccounts:{_OPERATOR}", "system:authenticated"}
_NODE_GROUPS = {"system:nodes", "system:authenticated"}
# A kubelet gives a request up after this long and files another, with a new key.
_KUBELET_PATIENCE = 15 * 60
_CLOCK_SLACK = 10


@dataclass(frozen=True)
class _Request:
    resource: Json
    user: str  # whom the certificate would be for
    organisations: list[str]
    names: set[x509.GeneralName]
    key: str
    created: int

    @property
    def verdicts(self) -> set[str]:
        return {condition["type"] for condition in self.resource.get("status", {}).get("conditions") or ()}

    def is_for(self, signer: str, usage: str) -> bool:
        spec = self.resource["spec"]
        usages = set(spec.get("usages") or ()) - {"key encipherment"}
        return (
            spec["signerName"] == signer
            and usages == {"digital signature", usage}
            and self.organisations == ["system:nodes"]
        )


def _parsed(resource: Json) -> _Request | None:
    try:
        request = x509.load_pem_x509_csr(base64.b64decode(resource["spec"]["request"]))
        [user] = (str(each.value) for each in request.subject.get_attributes_for_oid(NameOID.COMMON_NAME))
        organisations = [str(each.value) for each in request.subject.get_attributes_for_oid(NameOID.ORGANIZATION_NAME)]
        lists = [each.value for each in request.extensions if isinstance(each.value, x509.SubjectAlternativeName)]
        created = datetime.fromisoformat(resource["metadata"]["creationTimestamp"])
        names, key = {name for each in lists for name in each}, pki.pin(request.public_key())
    except (
        ValueError,
        UnsupportedAlgorithm,
        x509.DuplicateExtension,
        x509.UnsupportedGeneralNameType,
        x509.InvalidVersion,
    ):
        return None
    return _Request(resource, user, organisations, names, key, int(created.timestamp()))


def _is_own_client(request: _Request) -> bool:
    spec = request.resource["spec"]
    by_bootstrapper = spec.get("username") == _BOOTSTRAPPER and set(spec.get("groups") or ()) == _BOOTSTRAPPER_GROUPS
    return request.is_for(CLIENT, "client auth") and by_bootstrapper and not request.names


def _is_own_serving(request: _Request) -> bool:
    spec = request.resource["spec"]
    by_node = spec.get("username") == request.user and set(spec.get("groups") or ()) >= _NODE_GROUPS
    return request.is_for(SERVING, "server auth") and by_node and bool(request.names)


def _strangers(request: _Request, requester: Requester) -> list[str]:
    """The names in the request that the inventory does not give the host."""
    known = (x509.DNSName, x509.IPAddress)
    return sorted(
        str(n.value)
        for n in request.names
        if not isinstance(n, known) or str(n.value).lower() not in requester.addresses
    )


def _by_user(resources: Iterable[Json]) -> dict[str, list[_Request]]:
    found = defaultdict(list)
    for request in filter(None, map(_parsed, resources)):
        found[request.user].append(request)
    return found


def decide_serving(
    requesters: Sequence[Requester], resources: Iterable[Json], registered: set[str], now: int
) -> list[Approval]:
    """Where a kubelet gets its client certificate by itself. Whether it then serves is tested on the kubelet."""
    by_user = _by_user(resources)
    return [_decide_serving(each, by_user[f"system:node:{each.name}"]) for each in requesters]


def _decide_serving(requester: Requester, requests: list[_Request]) -> Approval:
    # A kubelet that restarts, or whose addresses change, asks anew and forgets the key of its last request.
    asked = list(filter(_is_own_serving, requests))
    latest = max((request.created for request in asked), default=0)
    pending = [request for request in asked if request.created == latest and not request.verdicts]
    approve = [request.resource for request in pending if not _strangers(request, requester)]
    if approve or not pending:
        return Approval(approve)
    name, extra = pending[0].resource["metadata"]["name"], ", ".join(_strangers(pending[0], requester))
    fix = (
        f"set kubejoin_node_ip; or, if that is the host's own, run `kubectl certificate approve {name}`. Then run again"
    )
    return Approval(
        objection=Problem(f"its kubelet asks for a serving certificate for {extra}, which the inventory lacks", fix)
    )


def decide(
    requesters: Sequence[Requester], resources: Iterable[Json], registered: set[str], now: int
) -> list[Approval]:
    """On OpenShift, where the client certificate needs approval too."""
    by_user = _by_user(resources)
    return [_decide(each, by_user[f"system:node:{each.name}"], each.name in registered, now) for each in requesters]


def _decide(requester: Requester, requests: list[_Request], is_registered: bool, now: int) -> Approval:
    ours = [
        r for r in requests if r.created >= requester.since - _CLOCK_SLACK and not r.verdicts & {"Denied", "Failed"}
    ]
    current = [request for request in ours if now - request.created < _KUBELET_PATIENCE]
    if is_registered:
        if any(_is_own_serving(request) and request.verdicts for request in requests):
            return Approval(has_appeared=True)
        asked = [request for request in current if _is_own_serving(request)]
        own = [request for request in asked if not _strangers(request, requester)]
        extra = ", ".join(name for request in asked for name in _strangers(request, requester))
        waiting = (
            f"its serving request names {extra}, which the inventory does not"
            if extra
            else "it has no serving certificate"
        )
    else:
        own, waiting = [request for request in current if _is_own_client(request)], "it has not registered"
    if len({request.key for request in own}) > 1:
        listed = ", ".join(request.resource["metadata"]["name"] for request in own)
        cause = f"the requests {listed} ask for this one name with different keys"
        return Approval(problem=Problem(cause, "find out which is the machine's own, delete the others and run again"))
    return Approval([request.resource for request in own if not request.verdicts], waiting, is_registered or bool(own))
