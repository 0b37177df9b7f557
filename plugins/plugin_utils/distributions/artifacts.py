"""Files that a join puts on the node: small ones staged beside the script, and large ones fetched or sent."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, field

from ...module_utils.errors import refuse
from ...module_utils.layout import ARTIFACTS, STAGE
from ...module_utils.protocol import HostFacts
from .. import shell
from ..inputs.provisioning import File
from ..model import NodeSpec

_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


@dataclass
class Staging:
    """Files that wait in the private stage until a step puts them in place, as often as it is tried."""

    files: list[File] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)

    def place(self, content: str, path: str, mode: int, command: str = "kubejoin_place") -> None:
        self.files.append(File(f"{STAGE}/{len(self.files)}-{posixpath.basename(path)}", content.encode(), 0o600))
        self.commands.append(shell.call(command, self.files[-1].path, path, f"{mode:o}"))


def authorization(value: str) -> File:
    """A header for curl, in a file so that no process list shows it."""
    return File(f"{STAGE}/authorization", f"Authorization: {value}\n".encode(), 0o600)


def lines(commands: Sequence[str]) -> str:
    """Several commands as the code of one step."""
    return "\n  ".join(commands)


def library() -> shell.Library:
    return shell.variables(kubejoin_artifacts=ARTIFACTS) | shell.functions(__file__, "artifacts.sh")


def architecture(facts: HostFacts) -> str:
    if facts["machine"] not in _ARCHITECTURES:
        raise refuse(f"the architecture {facts['machine']} is not supported", "use amd64 or arm64", "kubejoin_prepare")
    return _ARCHITECTURES[facts["machine"]]


def from_airgap(spec: NodeSpec, names: Sequence[str]) -> tuple[str, ...]:
    return from_folder(spec.settings.airgap_dir or "", spec.airgap, names)


def from_folder(folder: str, present: Sequence[str], names: Sequence[str]) -> tuple[str, ...]:
    """The controller's paths of these files of the air-gap folder."""
    if missing := [name for name in names if name not in present]:
        fix = "make it with `sha256sum * >SHA256SUMS`" if missing == ["SHA256SUMS"] else "download it from the release"
        raise refuse(f"{folder} lacks {', '.join(missing)}", fix, "kubejoin_airgap_dir")
    return tuple(f"{folder}/{name}" for name in names)
