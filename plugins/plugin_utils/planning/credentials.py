"""Deciding each joining host's token, and how control planes get their shared secrets."""

from __future__ import annotations

import random
from collections import defaultdict
from dataclasses import replace

from ...module_utils.calls import Json
from ...module_utils.errors import Problem, collecting, refuse
from .. import tokens
from ..distributions.base import Sharing, SharingInputs
from ..inputs.provisioning import ReadFile
from ..model import Credentials, Host, host_id
from ..tokens import Grant
from .plan import HostPlan, Plan, Situation

DEFAULT_USER_DATA_TTL = 7200
# Added to a token's life for each turn that its host must wait: Ansible works on a few hosts at a time.
_SECONDS_PER_TURN = 120


def reservations(situation: Situation) -> dict[str, Json]:
    """The token and choices of each waiting host. The cluster knows best; the ledger outlasts an expiry."""
    found = dict(situation.ledger.waiting) if situation.cluster.live or situation.cluster.founder else {}
    for grant in sorted(situation.seen.grants, key=lambda grant: grant.expires):
        data = situation.inspection["tokens"].get(grant.path.rpartition("/")[2])
        if grant.first_boot and data:
            choices = {"method": grant.method, "addresses": grant.addresses, "peer": grant.peer}
            found[grant.host] = {"token": tokens.token_in(data), **choices}
    return found


def _ttl(host: Host) -> int:
    return host.settings.token_ttl if host.over_ssh else host.settings.user_data_ttl or DEFAULT_USER_DATA_TTL


class Issuer:
    def __init__(self, plan: Plan, situation: Situation, now: int, chance: random.Random) -> None:
        self._plan, self._situation, self._now, self._chance = plan, situation, now, chance
        self._distribution = situation.distribution
        self._sharing = Sharing()
        self._founding = situation.ledger.founding
        self._founding_token_holders: list[Host] = []
        self._over_ssh = {True: 0, False: 0}  # how many control planes and workers are in the queue
        self.grants: dict[str, list[Grant]] = defaultdict(list)
        for grant in situation.seen.grants:
            self.grants[grant.host].append(grant)

    def share(self, control_planes: list[Host], read_file: ReadFile) -> None:
        situation, plan = self._situation, self._plan
        plan.shared = {grant.token_id: grant for grant in self.grants[""]}
        if not control_planes:
            return
        inputs = SharingInputs(
            cluster=situation.cluster,
            common=situation.selection.common,
            hosts=control_planes,
            objects=situation.inspection["objects"],
            files=situation.inspection["files"],
            founded_with=self._founding.secrets if self._founding else {},
            read_file=read_file,
            grants=situation.seen.grants,
            remembered_nonce=situation.ledger.nonce,
            ttl=max(map(_ttl, control_planes)),
            now=self._now,
            chance=self._chance,
        )
        problems: list[Problem] = []
        with collecting(problems):
            self._sharing = self._distribution.share(inputs)
        plan.problems += [replace(problem, host=control_planes[0].name) for problem in problems]
        plan.writes += self._sharing.writes
        plan.shared.update({grant.token_id: grant for grant in filter(None, [self._sharing.grant])})
        if self._sharing.grant and self._sharing.grant.holders:
            plan.ledger.nonce = self._sharing.grant.nonce

    def issue(self, row: HostPlan, reserved: Json) -> Credentials:
        """Call it for control planes first: they join first."""
        host = row.host
        shared = self._sharing.credentials.get(host.name, Credentials(""))
        supplied = host.settings.token
        expiring = supplied and self._distribution.bootstrap_token_in(supplied)
        lasts = bool(shared.lasting or (supplied and not expiring))
        if lasts and not host.over_ssh and not host.settings.embed_lasting_secrets:
            instead = "" if host.is_control_plane else "give a token that expires, as a live run makes; or "
            raise refuse(
                "this user-data would hold secrets that never expire, for anyone who can read the machine's metadata",
                f"{instead}set it to true to accept that",
                "kubejoin_embed_lasting_secrets",
            )
        cluster, founding, expires = self._situation.cluster, self._founding, None
        if shared.token or supplied:
            token, expires = shared.token or supplied or "", self._check_supplied(host, expiring) if expiring else None
        elif founding and (host.founds or (cluster.founder and not cluster.live)):
            token = founding.token
        elif founding and not host.over_ssh and reserved.get("token") == founding.token:
            token, expires = founding.token, self._now + _ttl(host) // 2
            self._founding_token_holders.append(host)
        elif not cluster.live:
            raise refuse(
                "a declared cluster needs a token",
                f"make one with `{cluster.distribution} token create`",
                "kubejoin_token",
            )
        else:
            token = (not host.over_ssh and reserved.get("token")) or tokens.mint(self._chance)
            row.grant = self._grant(row, token)
            expires = row.grant.expires
        if not host.over_ssh:
            row.expiry = "never" if shared.token or (supplied and not expiring) else self._expiry(expires, shared)
            if cluster.live or cluster.founder:
                self._plan.ledger.waiting[host.name] = {
                    "token": "" if shared.token or supplied else token,
                    **row.reservation,
                }
        return replace(shared, token=token, ttl=self._founding_ttl if host.founds else 0)

    @property
    def _founding_ttl(self) -> int:
        founder = next(host for host in self._situation.selection.hosts if host.founds)
        # Over SSH nobody uses the token that a founder insists on making: each host gets its own.
        return 1 if founder.over_ssh else _ttl(founder)

    def keep_founding_token(self) -> None:
        """The token that a founder made at its boot lives on while a machine waits with it, and no longer."""
        plan, founding = self._plan, self._founding
        if not (founding and founding.first_boot and self._situation.cluster.live):
            return
        token_id = founding.token.partition(".")[0]
        holders = sorted(
            host_id(name) for name, entry in plan.ledger.waiting.items() if entry["token"] == founding.token
        )
        present, ttl = plan.shared.get(token_id), max(map(_ttl, self._founding_token_holders), default=0)
        if holders:
            plan.shared[token_id] = replace(present or Grant(token_id, "", 0), holders=holders)
        if ttl and (not present or present.needs_rearming(self._now, ttl)):
            plan.shared[token_id] = Grant(token_id, "", self._now + ttl, holders=holders)
            plan.writes.append(tokens.write(plan.shared[token_id], founding.token, self._distribution.token_group))

    def _check_supplied(self, host: Host, token: str) -> int | None:
        if self._situation.cluster.live:
            secret = self._situation.inspection["objects"].get(tokens.path_of(token))
            signs = self._distribution.needs_signature(self._situation.cluster, host)
            return tokens.check_supplied(token, secret, self._now, signs)
        facts = self._situation.facts_of(host)
        if facts and facts.get("token_check", {}).get("status") == 401:
            raise refuse(
                "the cluster refuses this token: it has expired or is unknown", "supply a live one", "kubejoin_token"
            )
        return None

    def _grant(self, row: HostPlan, token: str) -> Grant:
        host, token_id, ttl = row.host, token.partition(".")[0], _ttl(row.host)
        if host.over_ssh:
            turns = self._over_ssh[True] + (
                0 if host.is_control_plane else self._over_ssh[False] // self._situation.forks
            )
            self._over_ssh[host.is_control_plane] += 1
            grant = Grant(token_id, host.name, self._now + ttl + turns * _SECONDS_PER_TURN, name=row.name)
        else:
            present = next((other for other in self.grants[host.name] if other.token_id == token_id), None)
            since = present.since if present and present.expires > self._now else self._now
            grant = Grant(token_id, host.name, self._now + ttl, True, row.name, **row.reservation, since=since)
            if (
                present
                and replace(present, expires=grant.expires) == grant
                and not present.needs_rearming(self._now, ttl)
            ):
                return present
        self._plan.writes.append(tokens.write(grant, token, self._distribution.token_group))
        return grant

    def _expiry(self, token_expires: int | None, shared: Credentials) -> str:
        if self._situation.cluster.founder and not self._situation.cluster.live:
            seconds = min(self._founding_ttl, DEFAULT_USER_DATA_TTL) if shared.certificate_key else self._founding_ttl
            return f"{seconds // 60} minutes after {self._situation.cluster.founder} has booted"
        grant = self._sharing.grant if shared.certificate_key else None
        moments = [moment for moment in (token_expires, grant and grant.expires) if moment]
        unknown = "when the supplied token does" if not self._situation.cluster.live else "never"
        when = tokens.timestamp(min(moments)) if moments else unknown
        return f"{when}, or 2h after the certificates were uploaded" if shared.certificate_key and not grant else when
