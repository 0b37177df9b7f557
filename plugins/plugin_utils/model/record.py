"""What a Node's annotation says is ours: only that is ever taken away."""

import hashlib
import json
from dataclasses import dataclass, field

from ...module_utils.errors import refuse
from ...module_utils.nodes import SETTINGS_ANNOTATION

FORMAT = 1


@dataclass(frozen=True)
class Record:
    labels: list[str] = field(default_factory=list)  # keys
    taints: list[str] = field(default_factory=list)  # as key:Effect
    # Digests, by which a host that SSH does not reach can still be compared with the inventory.
    kubelet_args: dict[str, str] = field(default_factory=dict)
    registries: str = ""  # less their passwords
    knows_host: bool = True  # false where those two were never seen: another tool or release has joined it
    of_a_play: list[str] = field(default_factory=list)  # those of the four that a play, a role or -e has given

    def __str__(self) -> str:
        return json.dumps({"format": FORMAT, **vars(self)}, sort_keys=True, separators=(",", ":"))


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


def read(text: str) -> Record | None:
    """None for a Node that has none."""
    try:
        fields = json.loads(text or "null")
        if fields is None:
            return None
        if fields.pop("format") == FORMAT and all(type(v) is type(getattr(Record(), k)) for k, v in fields.items()):
            return Record(**fields)
    except KeyError, ValueError, TypeError, AttributeError:
        pass
    raise refuse(
        f"its Node's annotation {SETTINGS_ANNOTATION} was written by a newer release, or edited",
        "upgrade this collection, or delete that annotation",
    )
