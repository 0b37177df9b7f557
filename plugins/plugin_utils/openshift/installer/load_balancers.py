"""Putting load-balancer addresses into the Infrastructure manifest inside a bootstrap Ignition config.

The config is edited as plain JSON, so that fields which we do not know are kept.
"""

import copy
from typing import Any

from ....module_utils.errors import refuse, within
from ....module_utils.protocol import Json
from ...formats.ignition import config, data_url
from ...inputs import documents, network, readers
from ..machine_config.manifests import part

INFRASTRUCTURE = "/opt/openshift/manifests/cluster-infrastructure-02-config.yml"
_PLATFORMS = ("gcp", "aws", "azure")
_MOST_ADDRESSES = 16


def addresses(value: Any, path: str) -> list[str]:
    found = readers.comma_list_of(network.node_ip)(value, path)
    if len(set(found)) != len(found) or len(found) > _MOST_ADDRESSES:
        raise refuse(f"takes at most {_MOST_ADDRESSES} addresses, each once", "remove the others", path)
    return found


class Bootstrap:
    """A bootstrap config whose files can be read and replaced."""

    def __init__(self, source: Any) -> None:
        given = documents.load_one(source) if isinstance(source, str | bytes) else copy.deepcopy(source)
        checked = part(config.read(given, dropped=[]), "storage").get("files", ())
        self._contents = {file["path"]: file.get("contents", {}) for file in checked}
        self.config: Json = given
        files = readers.list_of(readers.mapping)(part(given, "storage").get("files") or [], "storage.files")
        self._files = {str(file.get("path")): file for file in files}

    def has(self, path: str) -> bool:
        return path in self._files

    def read(self, path: str) -> bytes:
        if path not in self._files or not self._contents.get(path, {}).get("source"):
            raise refuse(
                f"the config has no contents for {path}", "give the bootstrap.ign that openshift-install wrote"
            )
        return data_url.content_of(self._contents[path], path)

    def write(self, path: str, content: bytes) -> None:
        if self.read(path) != content:
            self._files[path]["contents"] = self._contents[path] = data_url.with_content(self._contents[path], content)

    def manifest(self, path: str) -> Json:
        content = self.read(path)
        with within(path):
            return readers.mapping(documents.load_one(content), "")

    def write_manifest(self, path: str, manifest: Json) -> None:
        if self.manifest(path) != manifest:
            self.write(path, documents.dump(manifest).encode())


def hosted_dns(infrastructure: Json) -> Json | None:
    """The manifest's own cloudLoadBalancerConfig, if the cluster hosts its DNS."""
    status = part(infrastructure, "status", "platformStatus")
    platform = str(status.get("type")).lower()
    found = part(status, platform, "cloudLoadBalancerConfig") if platform in _PLATFORMS else {}
    return found if found.get("dnsType") == "ClusterHosted" else None


def insert(bootstrap: Bootstrap, public: list[str], private: list[str]) -> None:
    if not public and not private:
        raise refuse("there is no address to insert", "give private addresses, and public ones if there are any")
    infrastructure = bootstrap.manifest(INFRASTRUCTURE)
    balancers = hosted_dns(infrastructure)
    if balancers is None:
        fix = "install on GCP, AWS or Azure with `userProvisionedDNS: Enabled`"
        raise refuse("its cloudLoadBalancerConfig.dnsType is not ClusterHosted", fix, INFRASTRUCTURE)
    given = {key: value for key, value in (("apiIntLoadBalancerIPs", private), ("apiLoadBalancerIPs", public)) if value}
    balancers["clusterHosted"] = {**part(balancers, "clusterHosted"), **given}
    bootstrap.write_manifest(INFRASTRUCTURE, infrastructure)
