"""The tokens of RKE2 and k3s nodes, and the node passwords that bind a name to one installation."""

from collections.abc import Sequence
from functools import partial
from urllib.parse import quote

from ....module_utils.api_paths import SYSTEM_SECRETS
from ....module_utils.errors import refuse
from ...inputs.variables import Settings
from ...model import Cluster, Credentials, Host
from ..parts import CredentialsPart, Sharing, SharingInputs, SharingNeeds
from . import bootstrap, checks, join_tokens
from .flavours import Flavour


class RancherCredentials(CredentialsPart):
    name_password = checks.NODE_PASSWORD
    bootstrap_token_in = staticmethod(join_tokens.bootstrap_token_in)

    def __init__(self, flavour: Flavour) -> None:
        self._flavour = flavour
        self.token_group = f"system:bootstrappers:{flavour.name}:default-node-token"
        self.new_token = partial(bootstrap.new_token, flavour)

    def name_records(self, name: str) -> list[str]:
        return [f"{SYSTEM_SECRETS}/{quote(name, safe='')}.node-password.{self._flavour.name}"]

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
