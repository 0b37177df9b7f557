"""Changing a kubeadm member in place: its kubelet's flags, and what its files should hold."""

from collections.abc import Mapping

from ....module_utils import kubelet_flags
from ....module_utils.errors import refuse
from ....module_utils.layout import KUBEADM_FLAGS
from ....module_utils.member_protocol import ExpectedFiles
from ...model import Host
from .. import expected_files
from . import node_config, registries


def flags_file(current: str, flags: Mapping[str, list[str]]) -> str:
    """A flag with no values is taken out. All others stay as they are."""
    if not kubelet_flags.KUBEADM_LINE.search(current):
        raise refuse(f"{KUBEADM_FLAGS} has no line KUBELET_KUBEADM_ARGS", "restore it")
    words, is_replaced = [], False
    for word in kubelet_flags.words_in(current):
        # A word with no dashes is the value of the flag before it.
        is_replaced = word[2:].partition("=")[0] in flags if word.startswith("--") else is_replaced
        words += [] if is_replaced else [word]
    words += [f"--{name}={value}" for name, values in flags.items() for value in values]
    return kubelet_flags.KUBEADM_LINE.sub(lambda _: f'KUBELET_KUBEADM_ARGS="{" ".join(words)}"', current)


def expected(host: Host) -> list[ExpectedFiles]:
    found = [*registries.expected(host.settings), *expected_files.of_user(host.settings)]
    folder = node_config.patches_folder(host)
    patches = {f"{folder}/{name}": text.encode() for name, text in node_config.patch_files(host.settings).items()}
    if patches and folder == node_config.PATCHES:
        return [*found, expected_files.matching("kubeadm_patches", f"{folder}/*", patches)]
    return found + [expected_files.one("kubeadm_patches", path, content) for path, content in patches.items()]
