"""Reading `kubejoin_manifests`."""

from dataclasses import dataclass, field
from typing import Any

from ...module_utils.errors import refuse, within
from . import documents, readers
from .provisioning import ReadFile
from .readers import Reader, matching


@dataclass(frozen=True)
class Manifest:
    content: bytes = field(default=b"", repr=False)
    url: str = ""  # in place of content
    sha256: str = ""


_remote = readers.record(
    {
        "url": matching(r"https?://[!-~]+", "an http or https URL", secret=True, base=readers.trimmed),
        "sha256": matching(
            "[0-9a-f]{64}",
            "the 64 digits that `sha256sum` prints",
            base=lambda value, path: readers.trimmed(value, path).lower().removeprefix("sha256:"),
        ),
    },
    required=["url", "sha256"],
)


def _checked(content: bytes) -> bytes:
    objects = documents.objects(documents.load_all(content, allow_repeats=True))
    if not objects:
        raise refuse("holds no object", "fill it in, or take it off the list")
    for number, found in enumerate(objects, 1):
        if not (found.get("apiVersion") and found.get("kind")):
            raise refuse(
                f"its object {number} lacks apiVersion or kind", "give a manifest, as `helm template` prints it"
            )
        if str(found["apiVersion"]).startswith(("kustomize.config.k8s.io/", "kubeadm.k8s.io/")):
            raise refuse(f"its {found['kind']} is nothing that a cluster stores", "give only Kubernetes objects")
    return documents.decode(content).encode()


def reader(read_file: ReadFile) -> Reader[list[Manifest]]:
    def one(value: Any, path: str) -> Manifest:
        if isinstance(value, dict):
            return Manifest(**_remote(value, path))
        name = readers.line(value, path)
        if "://" in name:
            raise refuse("a URL needs its checksum", "write it as {url: ..., sha256: ...}", path)
        with within(f"{path} ({name})"):
            return Manifest(_checked(read_file(name)))

    return readers.comma_list_of(one)
