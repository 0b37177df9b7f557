"""An RKE2 or k3s cluster that does not exist yet."""

import secrets
from collections.abc import Mapping, Sequence

from ....module_utils.errors import refuse
from ... import new_pki
from ...model import Cluster, Host
from ..parts import FoundingPart, NewCluster
from . import base_config
from .flavours import Flavour


class RancherFounding(FoundingPart):
    ca_secret = "server-ca.crt"

    def __init__(self, flavour: Flavour) -> None:
        self._flavour = flavour

    def new_cluster(self, founder: Host, others: Sequence[Host]) -> NewCluster:
        if not founder.delivery.reaches_host:
            raise refuse(
                f"{self._flavour.name} is founded over SSH only", "set it to ssh for the founder", "kubejoin_via"
            )
        return NewCluster(None, None, {"config": base_config.base_of(self._flavour, founder)[0]}, needs_endpoint=False)

    def new_secrets(self, founder: Host, now: int) -> dict[str, str]:
        """The two CAs that the controller must know. The founder makes the others."""
        base = base_config.base_of(self._flavour, founder)[0]
        made = {
            "token": base.get("token") or secrets.token_hex(32),
            **{key: base[key] for key in base.keys() & {"agent-token"}},
        }
        for name in ("server-ca", "client-ca"):
            made[f"{name}.crt"], made[f"{name}.key"] = new_pki.authority(f"{self._flavour.name}-{name}@{now}", now)
        return made

    def admin_pair(self, secrets: Mapping[str, str], cluster: Cluster, now: int) -> tuple[str, str]:
        return new_pki.client(secrets["client-ca.crt"], secrets["client-ca.key"], "system:admin", "system:masters", now)
