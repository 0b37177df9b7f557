"""Deciding each joining host's token, and how control planes get their shared secrets."""

import copy
from collections import defaultdict
from dataclasses import replace

from ...module_utils.errors import Problem, collecting, refuse
from ...module_utils.protocol import Write
from ..deliveries.base import DEFAULT_USER_DATA_TTL
from ..distributions.parts import CredentialsPart, Sharing, SharingInputs
from ..model import Credentials, Host, host_id, tokens
from ..model.ledger import Reservation
from ..model.plan import HostPlan
from ..model.tokens import IssuedToken
from ..steps.issue_token import IssueToken
from .plan_input import Outside, PlanInput


def reservations(inputs: PlanInput) -> dict[str, Reservation]:
    """The token and choices of each waiting host. The cluster knows best; the ledger outlasts an expiry."""
    found = dict(inputs.ledger.waiting) if inputs.cluster.live or inputs.cluster.founder else {}
    for issued in sorted(inputs.state.tokens, key=lambda issued: issued.expires):
        data = inputs.inspection["tokens"].get(issued.path.rpartition("/")[2])
        if issued.first_boot and data:
            token = tokens.token_in(data)
            found[issued.host] = Reservation(
                token=token, method=issued.method, addresses=issued.addresses, peer=issued.peer
            )
    reached = {host.name for host in inputs.selection.hosts if host.delivery.reaches_host}
    return {name: reservation for name, reservation in found.items() if name not in reached}


class TokenPlanner:
    def __init__(self, inputs: PlanInput, outside: Outside) -> None:
        self._inputs, self._outside, self._now = inputs, outside, outside.now
        self._part = inputs.distribution.credentials
        self._sharing = Sharing()
        self._founding_token_holders: list[Host] = []
        self._present: dict[str, list[IssuedToken]] = defaultdict(list)  # in the cluster, by host
        for issued in inputs.state.tokens:
            self._present[issued.host].append(issued)
        self._current: dict[str, IssuedToken] = {}  # what each host is to join with
        # What it has decided:
        self.ledger = copy.deepcopy(inputs.ledger)
        self.ledger.cluster = list(inputs.cluster.authority.pins)
        self.steps: dict[str, IssueToken] = {}  # by host
        self.shared_writes: list[Write] = []
        self.shared = {
            issued.token_id: issued for issued in self._present[""]
        }  # each goes once its holders have joined

    def earlier_paths(self, host: str) -> list[str]:
        current = self._current.get(host)
        return [issued.path for issued in self._present[host] if not current or issued.path != current.path]

    def all_paths(self, host: str) -> list[str]:
        return self.earlier_paths(host) + ([self._current[host].path] if host in self._current else [])

    def waiting_since(self, host: str) -> int:
        own = [self._current[host]] if host in self._current else self._present[host]
        return min((issued.since for issued in own), default=0)

    def share(self, control_planes: list[Host]) -> list[Problem]:
        inputs, founding = self._inputs, self.ledger.founding
        if not (control_planes and self._part):
            return []
        sharing_inputs = SharingInputs(
            cluster=inputs.cluster,
            common=inputs.selection.common,
            hosts=control_planes,
            objects=inputs.inspection["objects"],
            files=inputs.inspection["files"],
            founded_with=founding.secrets if founding else {},
            read_file=self._outside.read_file,
            tokens=inputs.state.tokens,
            remembered_nonce=inputs.ledger.nonce,
            ttl=max(host.token_ttl for host in control_planes),
            now=self._now,
            rng=self._outside.rng,
        )
        problems: list[Problem] = []
        with collecting(problems):
            self._sharing = self._part.share(sharing_inputs)
        self.shared_writes += self._sharing.writes
        if owner := self._sharing.owner:
            self.shared[owner.token_id] = owner
            self.ledger.nonce = owner.nonce if owner.holders else self.ledger.nonce
        return [replace(problem, host=control_planes[0].name) for problem in problems]

    def credentials_for(self, row: HostPlan, reserved: Reservation) -> Credentials:
        host = row.host
        shared = self._sharing.credentials.get(host.name, Credentials(""))
        if self._part is None:
            token, row.expiry = "", "never"
            if self._inputs.cluster.live:
                self._issue_for_first_boot(row, tokens.id_without_token(host.name), "")
        elif shared.token or host.settings.token:
            token, row.expiry = self._given_token(host, shared, self._part)
        else:
            self._require_consent(host, bool(shared.lasting))
            token, expires = self._own_token(row, reserved, self._part)
            row.expiry = self._expiry(expires, shared)
        if not host.delivery.reaches_host and (self._inputs.cluster.live or self._inputs.cluster.founder):
            kept = "" if shared.token or host.settings.token else token
            self.ledger.waiting[host.name] = {"token": kept, **row.reservation}
        return replace(shared, token=token, ttl=self._founding_ttl() if host.founds else 0)

    def _require_consent(self, host: Host, has_lasting_secrets: bool) -> None:
        if has_lasting_secrets and not host.delivery.may_hold_lasting_secrets(host.settings):
            instead = (
                ""
                if host.is_control_plane
                else "give a token that expires, or let the run reach the cluster and create one; or "
            )
            raise refuse(
                "this user-data would hold secrets that never expire, for anyone who can read the machine's metadata",
                f"{instead}set it to true to accept that",
                "kubejoin_embed_lasting_secrets",
            )

    def _given_token(self, host: Host, shared: Credentials, part: CredentialsPart) -> tuple[str, str]:
        """The user's, or the one that all servers share. Also gives when it expires."""
        supplied = host.settings.token or ""
        expiring = supplied and part.bootstrap_token_in(supplied)
        self._require_consent(host, bool(shared.lasting or (supplied and not expiring)))
        expires = self._check_supplied(host, expiring, part) if expiring else None
        return shared.token or supplied, "never" if shared.token or not expiring else self._expiry(expires, shared)

    def _own_token(self, row: HostPlan, reserved: Reservation, part: CredentialsPart) -> tuple[str, int | None]:
        host, cluster, founding = row.host, self._inputs.cluster, self.ledger.founding
        if founding and (host.founds or (cluster.founder and not cluster.live)):
            return founding.token, None
        if founding and reserved.get("token") == founding.token:
            self._founding_token_holders.append(host)
            return founding.token, self._now + host.token_ttl // 2
        if not cluster.live:
            fix = f"make one with `{cluster.distribution} token create`"
            raise refuse("a declared cluster needs a token", fix, "kubejoin_token")
        token = reserved.get("token") or tokens.mint(self._outside.rng)
        token_id = token.partition(".")[0]
        if not host.delivery.reaches_host:
            return token, self._issue_for_first_boot(row, token_id, token).expires
        issued = self._current[host.name] = IssuedToken(token_id, host.name, 0, name=row.name)
        needs_signature = part.needs_signature(cluster, host)
        self.steps[host.name] = IssueToken(host.name, issued, token, part.token_group, host.token_ttl, needs_signature)
        return token, None

    def _issue_for_first_boot(self, row: HostPlan, token_id: str, token: str) -> IssuedToken:
        host, ttl = row.host, row.host.token_ttl
        present = next((other for other in self._present[host.name] if other.token_id == token_id), None)
        # With no token, any record of the host tells since when it has waited.
        alive = [
            each for each in self._present[host.name] if each.expires > self._now and (each is present or not token)
        ]
        issued = IssuedToken(
            token_id=token_id,
            host=host.name,
            expires=self._now + ttl,
            first_boot=True,
            name=row.name,
            method=row.reservation.get("method", ""),
            addresses=row.reservation.get("addresses", []),
            peer=row.reservation.get("peer", ""),
            since=min((each.since for each in alive), default=self._now),
        )
        if present and replace(present, expires=issued.expires) == issued and not present.needs_renewal(self._now, ttl):
            issued = present
        else:
            group = self._part.token_group if self._part else None
            self.steps[host.name] = IssueToken(host.name, issued, token, group)
        self._current[host.name] = issued
        return issued

    def _founding_ttl(self) -> int:
        founder = next(host for host in self._inputs.selection.hosts if host.founds)
        # Where the run reaches the cluster, nobody uses the token that a founder insists on making.
        return 1 if self._inputs.cluster.live else founder.token_ttl

    def keep_founding_token(self) -> None:
        """The token that a founder made at its boot lives on while a machine waits with it, and no longer."""
        founding = self.ledger.founding
        if not (founding and founding.first_boot and self._inputs.cluster.live and self._part):
            return
        token_id = founding.token.partition(".")[0]
        holders = sorted(
            host_id(name) for name, entry in self.ledger.waiting.items() if entry["token"] == founding.token
        )
        present = self.shared.get(token_id)
        ttl = max((host.token_ttl for host in self._founding_token_holders), default=0)
        if holders:
            self.shared[token_id] = replace(present or IssuedToken(token_id, "", 0), holders=holders)
        if ttl and (not present or present.needs_renewal(self._now, ttl)):
            self.shared[token_id] = IssuedToken(token_id, "", self._now + ttl, holders=holders)
            self.shared_writes.append(tokens.write(self.shared[token_id], founding.token, self._part.token_group))

    def _check_supplied(self, host: Host, token: str, part: CredentialsPart) -> int | None:
        inputs = self._inputs
        if inputs.cluster.live:
            secret = inputs.inspection["objects"].get(tokens.path_of(token))
            return tokens.check_supplied(token, secret, self._now, part.needs_signature(inputs.cluster, host))
        facts = inputs.facts_of(host)
        if facts and "token_check" in facts and facts["token_check"]["status"] == 401:
            cause = "the cluster refuses this token: it has expired or is unknown"
            raise refuse(cause, "supply a live one", "kubejoin_token")
        return None

    def _expiry(self, token_expires: int | None, shared: Credentials) -> str:
        cluster = self._inputs.cluster
        if cluster.founder and not cluster.live:
            ttl = self._founding_ttl()
            seconds = min(ttl, DEFAULT_USER_DATA_TTL) if shared.certificate_key else ttl
            return f"{seconds // 60} minutes after {cluster.founder} has booted"
        owner = self._sharing.owner if shared.certificate_key else None
        moments = [moment for moment in (token_expires, owner and owner.expires) if moment]
        unknown = "never" if cluster.live else "when the supplied token does"
        when = tokens.timestamp(min(moments)) if moments else unknown
        return f"{when}, or 2h after the certificates were uploaded" if shared.certificate_key and not owner else when
