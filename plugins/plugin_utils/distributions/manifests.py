"""What the founder applies to its new cluster. Its join ends only after them, so a second attempt finishes them."""

from collections.abc import Sequence

from ...module_utils.layout import STAGE
from .. import shell
from ..inputs.provisioning import File
from ..model import Bootstrap, Cluster, NodeSpec, ScriptStep
from . import vip


def part(spec: NodeSpec, cluster: Cluster, kubectl: Sequence[str]) -> Bootstrap:
    """Its `preparation` fetches, before any change. Its `steps` apply."""
    if not spec.host.founds:
        return Bootstrap()
    files, fetching, applying = [], [], []
    if cluster.vip:
        files.append(File(f"{STAGE}/vip.json", vip.record(cluster.vip), 0o600))
        code = shell.call("kubejoin_apply", files[0].path)
        applying.append(ScriptStep("record the virtual address", code, "So that later control planes take part."))
    for index, manifest in enumerate(spec.settings.manifests):
        name, path = f"manifests[{index}]", f"{STAGE}/manifest-{index}.yaml"
        if manifest.url:
            code = shell.call("kubejoin_fetch_manifest", manifest.url, manifest.sha256, path)
            fetching.append(ScriptStep(f"fetch {name}", code, "And check it against its checksum."))
        else:
            files.append(File(path, manifest.content, 0o600))
        applying.append(ScriptStep(f"apply {name}", shell.call("kubejoin_apply", path), "Server-side."))
    library = shell.variables(kubejoin_kubectl=[*kubectl]) | shell.functions(__file__, "manifests.sh")
    return Bootstrap(files=tuple(files), library=library, preparation=tuple(fetching), steps=tuple(applying))
