"""The user's kubeconfig, as kubectl can be given it."""

from pathlib import Path

from ...module_utils.errors import refuse, within
from ...module_utils.protocol import ApiAccess
from ..inputs import documents, readers
from .session import Files


def kubeconfig_access(session: Files, name: str | None, setting: str) -> ApiAccess | None:
    if not name:
        return None
    with within(f"{setting} ({name})"):
        path, content = session.find_file(name), session.read_file(name)
        # kubectl would turn to localhost or, inside a pod, to that pod's cluster.
        if not readers.mapping(documents.load_one(content, allow_repeats=True), "").get("current-context"):
            raise refuse("has no current-context", "choose one with `kubectl config use-context`")
    # Only a vaulted one is passed as text, since the paths in it are relative to where it lies.
    decrypted = "" if Path(path).read_bytes() == content else documents.decode(content)
    return {"kubeconfig": path, "decrypted": decrypted, "kubectl": [["kubectl"], ["oc"]], "etcd": None}
