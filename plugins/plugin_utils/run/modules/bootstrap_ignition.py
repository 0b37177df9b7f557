"""The module bootstrap_ignition: an install directory's files, and finding GCP's addresses."""

import json
import re
import subprocess
import time
from pathlib import Path

from ....module_utils.errors import refuse, within
from ....module_utils.files import write_all
from ....module_utils.protocol import Json
from ...inputs import documents, network
from ...openshift.installer import config_server, load_balancers
from ...openshift.installer.load_balancers import INFRASTRUCTURE, Bootstrap
from ...openshift.machine_config.manifests import part
from ..session import Session

_STATE = ".openshift_install_state.json"
_RESOURCE = re.compile(r"(?:.*/)?projects/([^/]+)/(?:global|regions/([^/]+))/addresses/([a-z][-a-z0-9]*)")
_GCLOUD_SECONDS = 120


def edit(
    session: Session,
    path: str,
    public: list[str],
    private: list[str],
    gcp_cluster: Json | None,
    root_ca_key: str | None,
) -> Json:
    folder = Path(session.find_folder(path))

    def read(name: str) -> bytes:
        return session.read_file(str(folder / name))

    original = read("bootstrap.ign")
    with within("bootstrap.ign"):
        bootstrap = Bootstrap(original)
        infrastructure = bootstrap.manifest(INFRASTRUCTURE)
    if load_balancers.hosted_dns(infrastructure) is None:
        return {"msg": "The cluster does not use user-provisioned DNS, so there is nothing to change."}
    if gcp_cluster is not None:
        public, private = (
            public or _public_address(gcp_cluster),
            private or _private_address(part(infrastructure, "status")),
        )
    # As the installer does for a private cluster.
    public = public or private

    before, files = json.dumps(bootstrap.config), {}
    load_balancers.insert(bootstrap, public, private)
    files[folder / "openshift/openshift-lb-config.yaml"] = config_server.addresses_config_map(public, private)
    if private:
        with within(root_ca_key or _STATE):
            key = (
                documents.decode(session.read_file(root_ca_key))
                if root_ca_key
                else config_server.root_key_in(read(_STATE))
            )
        roles = ["master", "worker", *(["arbiter"] if (folder / "arbiter.ign").exists() else [])]
        edited = config_server.repoint(
            bootstrap, {role: read(f"{role}.ign") for role in roles}, private, key, int(time.time())
        )
        files |= {folder / f"{role}.ign": content for role, content in edited.items()}
    unchanged = json.dumps(bootstrap.config) == before
    files[folder / "bootstrap.ign"] = (
        original if unchanged else json.dumps(bootstrap.config, separators=(",", ":")).encode()
    )
    changed = {name: content for name, content in files.items() if not name.exists() or name.read_bytes() != content}
    if not session.check_mode:
        write_all(changed)
    return {"changed": bool(changed), "public": public, "private": private, "files": sorted(map(str, changed))}


def _public_address(gcp_cluster: Json) -> list[str]:
    found = str(part(gcp_cluster, "status", "network").get("apiServerIpAddress") or "")
    if not found or network.as_ip(found):
        return load_balancers.addresses(found, "gcp_cluster")
    resource = _RESOURCE.fullmatch(found)
    address = resource and _describe(resource[3], resource[1], resource[2])
    if not address:
        raise refuse("status.network.apiServerIpAddress is no address that GCP has", "give `public`", "gcp_cluster")
    return address


def _private_address(status: Json) -> list[str]:
    gcp = part(status, "platformStatus", "gcp")
    if not (status.get("infrastructureName") and gcp.get("projectID") and gcp.get("region")):
        raise refuse("names no GCP project, region and infrastructure", "give `private`", INFRASTRUCTURE)
    # The name has varied between releases of the installer.
    names = [f"{status['infrastructureName']}-{ending}" for ending in ("api-internal", "cluster-ip")]
    for name in names:
        if address := _describe(name, gcp["projectID"], gcp["region"]):
            return address
    raise refuse(
        f"GCP has no address named {' or '.join(names)}", "create the internal load balancer, or give `private`"
    )


def _describe(name: str, project: str, region: str | None) -> list[str]:
    """Empty where GCP has no address of that name."""
    scope = f"--region={region}" if region else "--global"
    command = ["gcloud", "compute", "addresses", "describe", name.lstrip("-"), f"--project={project}", scope]
    try:
        done = subprocess.run(
            [*command, "--format=value(address)", "--quiet"],
            capture_output=True,
            text=True,
            timeout=_GCLOUD_SECONDS,
            input="",
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise refuse(f"gcloud did not run: {error}", "install it and log in, or give the addresses") from None
    if done.returncode and "was not found" not in done.stderr:
        raise refuse(f"gcloud failed: {done.stderr.strip()}", "log in, or give the addresses")
    return load_balancers.addresses(done.stdout.strip(), "gcloud's answer")
