"""RKE2 and k3s: one implementation, and a table of their differences."""

from __future__ import annotations

import secrets
from collections.abc import Mapping, Sequence

from ....module_utils.api_paths import SYSTEM_SECRETS
from ....module_utils.calls import Json
from ....module_utils.errors import Problem, refuse
from ... import new_pki
from ...inputs.variables import Settings
from ...model import Bootstrap, Cluster, Credentials, Host, NodeSpec
from ..base import Blueprint, Distribution, ManagedEtcd, Sharing, SharingInputs, SharingNeeds, Wipe
from . import base_config, bootstrap, checks, join_tokens, observed, wiping
from .flavours import Flavour


class Rancher(Distribution):
    observed_paths = (observed.ROOT_CA,)
    ca_secret = "server-ca.crt"
    name_password = checks.NODE_PASSWORD
    bootstrap_token_in = staticmethod(join_tokens.bootstrap_token_in)

    def __init__(self, flavour: Flavour) -> None:
        self._flavour = flavour
        self.name = flavour.name
        self.kubeconfig = f"{flavour.config_dir}/{flavour.name}.yaml"
        self.kubectl = flavour.kubectl
        self.traces = checks.traces(flavour.data_dir)
        self.token_group = f"system:bootstrappers:{flavour.name}:default-node-token"
        self.join_port = flavour.supervisor_port
        self.name_record = f"{SYSTEM_SECRETS}/{{name}}.node-password.{flavour.name}"

    def cluster(self, observation: Json) -> Cluster | None:
        return observed.cluster(self._flavour, observation)

    def absorb(self, host: Host) -> tuple[Host, list[str]]:
        return base_config.absorb(self._flavour, host)

    def layout(self, host: Host, cluster: Cluster) -> Json:
        return checks.layout(self._flavour, host)

    def problems(self, spec: NodeSpec, cluster: Cluster) -> list[Problem]:
        return checks.problems(self._flavour, spec, cluster)

    def bootstrap(self, spec: NodeSpec, cluster: Cluster, credentials: Credentials) -> Bootstrap:
        return bootstrap.bootstrap(self._flavour, spec, cluster, credentials)

    def notes(self, spec: NodeSpec, cluster: Cluster) -> list[str]:
        installs = spec.settings.prepare and spec.facts and not checks.has_exact_version(self._flavour, spec, cluster)
        return [f"prepare: install {self.name} {cluster.version}"] if installs else []

    def etcd_access(self, cluster: Cluster) -> ManagedEtcd:
        prefix = f"etcd.{self.name}.cattle.io"
        return ManagedEtcd(observed.ETCD_LABEL, checks.ETCD_DATA, f"{prefix}/remove", f"{prefix}/removed-node-name")

    def wipe(self, host: Host, cluster: Cluster, is_control_plane: bool) -> Wipe:
        return wiping.wipe(self._flavour, host)

    def fence_script(self, host: Host) -> str:
        return wiping.fence_script(self._flavour, host)

    def _token_files(self, cluster: Cluster) -> tuple[str, str]:
        folder = f"{cluster.details.get('config', {}).get('data-dir', self._flavour.data_dir)}/server"
        return f"{folder}/token", f"{folder}/agent-token"

    def sharing_needs(self, cluster: Cluster, common: Settings, hosts: Sequence[Host]) -> SharingNeeds:
        return SharingNeeds(files=self._token_files(cluster) if hosts else ())

    def share(self, inputs: SharingInputs) -> Sharing:
        """A server needs the server token, which never expires."""
        server, agent = (inputs.files.get(path, "").strip() for path in self._token_files(inputs.cluster))
        # Unless one was configured, the agent token's file is a link to the server's.
        lasting = {
            **inputs.founded_with,
            **({"agent-token": join_tokens.password_in(agent)} if agent and agent != server else {}),
        }
        found = {}
        for host in inputs.hosts:
            token = host.settings.token or server or inputs.founded_with.get("token")
            if not token:
                fix = f"set it to the content of {self._token_files(inputs.cluster)[0]} on a server"
                raise refuse("a server needs the server token, and no server is read over SSH", fix, "kubejoin_token")
            found[host.name] = Credentials(token, lasting={**lasting, "token": token})
        return Sharing(found)

    def blueprint(self, founder: Host, others: Sequence[Host]) -> Blueprint:
        if not founder.over_ssh:
            raise refuse(f"{self.name} is founded over SSH only", "set it to ssh for the founder", "kubejoin_via")
        return Blueprint(None, None, {"config": base_config.base_of(self._flavour, founder)[0]}, needs_endpoint=False)

    def new_secrets(self, founder: Host, now: int) -> dict[str, str]:
        """The two CAs that the controller must know. The founder makes the others."""
        base = base_config.base_of(self._flavour, founder)[0]
        made = {
            "token": base.get("token") or secrets.token_hex(32),
            **{key: base[key] for key in base.keys() & {"agent-token"}},
        }
        for name in ("server-ca", "client-ca"):
            made[f"{name}.crt"], made[f"{name}.key"] = new_pki.authority(f"{self.name}-{name}@{now}", now)
        return made

    def admin_pair(self, secrets: Mapping[str, str], cluster: Cluster, now: int) -> tuple[str, str]:
        return new_pki.client(secrets["client-ca.crt"], secrets["client-ca.key"], "system:admin", "system:masters", now)
