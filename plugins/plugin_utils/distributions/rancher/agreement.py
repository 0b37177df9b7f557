"""What a joining server must have in common with the others, so that its start changes nothing in the cluster."""

import posixpath
from collections.abc import Mapping
from typing import Any

from ....module_utils.errors import Problem, within
from ....module_utils.protocol import Json
from ...inputs import documents
from ...model import Cluster, Host
from . import keys
from .flavours import Flavour


def _text(key: str, value: Any) -> str:
    """One spelling for values that mean the same. It is empty for none."""
    items = [] if value is False else value if isinstance(value, list) else [value]
    words = [word for item in items for word in ("true" if item is True else str(item)).split(",") if word]
    text = ",".join(sorted(set(words)) if key == "disable" else words)
    # To RKE2, aws is no provider: it only renames the Node.
    return "" if (key, text) == ("cloud-provider-name", "aws") else text.rstrip("/") if key == "data-dir" else text


def _in_effect(flavour: Flavour, config: Json, key: str) -> str:
    default = flavour.data_dir if key == "data-dir" else keys.DEFAULTS.get(key, "")
    return _text(key, default if config.get(key, "") in ("", []) else config[key])


def inherited(cluster: Cluster) -> Json:
    theirs = cluster.details.get("config", {})
    found = {key: theirs[key] for key in keys.INHERITED if theirs.get(key, keys.HIDDEN) != keys.HIDDEN}
    return {key: value for key, value in found.items() if value is False or _text(key, value)}


def with_drop_ins(flavour: Flavour, host: Host, config: Json) -> Json:
    """The keys that matter here, as the program will read them once the user's files are in place."""
    known, layers = keys.table(flavour.name, host.is_control_plane), [config]
    wanted = known.keys() & {*keys.OBSERVED, "node-external-ip", keys.NAME_FROM_METADATA}
    with within("kubejoin_files"):
        for file in sorted(host.settings.files, key=lambda file: file.path):
            in_folder = posixpath.dirname(file.path) == f"{flavour.config_dir}/config.yaml.d"
            if in_folder and file.path.lower().endswith((".yaml", ".yml")):
                with within(file.path):
                    layers += [each for each in documents.load_all(file.content, True) if isinstance(each, dict)]
        layers = [{k: v for k, v in layer.items() if str(k).removesuffix("+") in wanted} for layer in layers]
        return keys.read(layers, flavour.name, host.is_control_plane)[0]


def servers_of(flavour: Flavour, host: Host, cluster: Cluster) -> Mapping[str, Json]:
    """Each server's config, by name. Of a declared cluster, none is known."""
    if cluster.founder:
        # Only its base is known, so it is taken to have the same drop-ins as this host.
        return {cluster.founder: with_drop_ins(flavour, host, cluster.details["config"])}
    return dict(cluster.details.get("servers", {}))


def problems(flavour: Flavour, given: Json, own: Json, servers: Mapping[str, Json]) -> list[Problem]:
    """`given` is what the user wrote for this server, and `own` has what it inherits as well."""
    uploaders = {name: config for name, config in servers.items() if config.get("etcd-s3") and own.get("etcd-s3")}
    found = []
    for key in (*keys.MUST_MATCH, *keys.NOT_INHERITED, *_data_dir(flavour, servers)):
        values = {
            name: _in_effect(flavour, config, key)
            for name, config in (uploaders if key in keys.WITH_S3 else servers).items()
            # The program knows the defaults of these, and compares them before it changes anything.
            if key in config or key not in keys.CRITICAL
        }
        value, theirs = _in_effect(flavour, own, key), set(values.values())
        if key in keys.NOT_INHERITED or keys.HIDDEN in theirs:
            if any(theirs) and key not in given:
                cause = "the other servers set it, and a file or a possible secret is not copied from them"
                fix = 'give this server theirs in kubejoin_distribution_config, or "" for none, on purpose'
                found.append(Problem(cause, fix, key))
        elif len(theirs) > 1:
            if key not in given or (value not in theirs and key != "etcd-s3-folder"):
                cause = ", ".join(f"{name} has {each or 'none'}" for name, each in values.items())
                fix = "give this server the one that the cluster is meant to have, and correct the others"
                found.append(Problem(f"the other servers differ: {cause}", fix, key))
        elif theirs and value not in theirs:
            [other] = theirs
            fix = "give this server the same" if key == "data-dir" else "remove it here, and theirs is inherited"
            cause = f"the other servers have {other or 'none'}, and a server that differs changes the whole cluster"
            found.append(Problem(cause, fix, key))
    return found


def _data_dir(flavour: Flavour, servers: Mapping[str, Json]) -> list[str]:
    """RKE2 writes it into every chart. k3s keeps all nodes' local volumes below it, unless told otherwise."""
    is_free = flavour.name == "k3s" and all(
        config.get("default-local-storage-path") or "local-storage" in _in_effect(flavour, config, "disable").split(",")
        for config in servers.values()
    )
    return [] if is_free else ["data-dir"]
