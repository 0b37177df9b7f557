"""An image registry on the load balancer's machine."""

import time

import yaml
from ansible_collections.kubejoin.nodes.plugins.plugin_utils import new_pki

from .clusters import IDLE_IMAGE
from .machines import until

REGISTRY, PASSWORD = "10.77.0.10:5000", 'pass "word" \\ é'
HTPASSWD = "puller:$2b$04$esHNGC9Bp49v0MG6O7cQ2uBwNq203FbjB/s4o7Ylf5E2AfeuBo5Xe\n"


def serve_registry(balancer):
    """Debian's, with a password and a CA of its own, and one image. Gives the CA."""
    now = int(time.time())
    authority = new_pki.authority("registry", now)
    for name, text in zip(("crt", "key"), new_pki.server(*authority, "registry", ["10.77.0.10"], now), strict=True):
        balancer.write(f"/root/registry.{name}", text)
    balancer.write("/root/htpasswd", HTPASSWD)
    config = {
        "version": 0.1,
        "storage": {"filesystem": {"rootdirectory": "/root/images"}},
        "http": {"addr": ":5000", "tls": {"certificate": "/root/registry.crt", "key": "/root/registry.key"}},
        "auth": {"htpasswd": {"realm": "lab", "path": "/root/htpasswd"}},
    }
    balancer.write("/root/registry.yml", yaml.safe_dump(config))
    balancer.write("/root/login", f"puller:{PASSWORD}")
    balancer.sh("systemctl stop registry; systemd-run --collect -u registry docker-registry serve /root/registry.yml")
    push = f'ctr -n k8s.io images push -k -u "$(cat /root/login)" {REGISTRY}/team/app:1 {IDLE_IMAGE}'
    balancer.sh("systemctl start containerd")
    until(lambda: balancer.succeeds(push), "the registry", 30)
    balancer.sh("systemctl stop containerd")
    return authority[0]


def registry_settings(lab):
    own = {"auth": {"username": "puller", "password": PASSWORD}, "tls": {"ca_file": "/etc/registry-ca.crt"}}
    return {
        "registries": {
            "mirrors": {"images.example.com": {"endpoint": [f"https://{REGISTRY}"]}},
            "configs": {REGISTRY: own},
        },
        "files": [{"path": "/etc/registry-ca.crt", "content": serve_registry(lab.machines["lb"])}],
    }
