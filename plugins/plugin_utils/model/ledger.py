"""What the output folder remembers."""

from dataclasses import dataclass, field, replace
from typing import TypedDict

KUBECONFIG = "admin.conf"


class Reservation(TypedDict, total=False):
    """The choices that are kept while a host waits for its boot, so that its user-data stays the same."""

    token: str
    method: str
    addresses: list[list[str]]  # each with why it was chosen
    peer: str


@dataclass
class Founding:
    """What a new cluster is founded with. Made once."""

    founder: str
    first_boot: bool
    secrets: dict[str, str] = field(repr=False)
    token: str = field(repr=False)  # shared by the machines that boot along with a first-boot founder
    siblings: list[str]
    admin: list[str] = field(default_factory=list, repr=False)  # a certificate and its key
    endpoint: str = ""  # binds the folder to its cluster before that exists
    configuration: str = ""  # a digest of what the cluster is founded with


@dataclass
class Ledger:
    """It keeps user-data the same after its credentials have expired."""

    cluster: list[str] = field(default_factory=list)  # the pins of its CA
    nonce: str = ""
    waiting: dict[str, Reservation] = field(default_factory=dict, repr=False)
    joined: list[str] = field(default_factory=list)
    founding: Founding | None = None

    def without(self, hosts: set[str]) -> Ledger:
        waiting = {name: entry for name, entry in self.waiting.items() if name not in hosts}
        return replace(self, waiting=waiting, joined=sorted(set(self.joined) - hosts))
