"""Each kind of file that users bring: a sound sample, and what reads it to the end.

`python -m tests.file_kinds KIND FILE` prints the result, or the refusal.
"""

import json
import sys
from pathlib import Path

import yaml
from ansible_collections.kubejoin.nodes.plugins.module_utils.errors import JoinError
from ansible_collections.kubejoin.nodes.plugins.plugin_utils import pki
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.distributions.kubeadm import join_configuration
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.formats.cluster_api import manifests as cluster_api
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.formats.ignition import config, merge
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.inputs import documents, formats
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.openshift.installer import load_balancers
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.openshift.machine_config import (
    manifests,
    rendering,
    templates,
)
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.openshift.machine_config.template_data import RenderConfig

from tests import openshift, samples, support
from tests.unit.planned import user_data, written_files

EXAMPLES = support.ROOT / "docs/examples"
_TREE = EXAMPLES / "machine-config/templates"
_TEMPLATES = {path.relative_to(_TREE): path.read_bytes() for path in _TREE.rglob("*") if path.is_file()}
_JOIN = {
    "apiVersion": "kubeadm.k8s.io/v1beta4",
    "kind": "JoinConfiguration",
    "discovery": {
        "bootstrapToken": {"token": support.TOKEN, "apiServerEndpoint": "api:6443", "caCertHashes": [samples.PIN]}
    },
    "nodeRegistration": {
        "name": "w1",
        "kubeletExtraArgs": [{"name": "max-pods", "value": "50"}],
        "taints": [{"key": "a", "effect": "NoSchedule"}],
    },
    "controlPlane": {"localAPIEndpoint": {"advertiseAddress": "10.0.0.5", "bindPort": 6443}},
    "timeouts": {"discovery": "1m"},
}
_IGNITION = {
    "ignition": {"version": "3.4.0"},
    "passwd": {"users": [{"name": "core", "sshAuthorizedKeys": ["ssh-ed25519 AAAA"]}]},
    "storage": {
        "disks": [{"device": "/dev/sdb", "partitions": [{"label": "data", "number": 1, "sizeMiB": 10}]}],
        "files": [{"path": "/etc/motd", "mode": 420, "contents": {"source": "data:,hello"}}],
    },
    "systemd": {"units": [{"name": "a.service", "enabled": True, "contents": "[Service]\n"}]},
}
_IGNITION_2 = {
    "ignition": {"version": "2.2.0"},
    "passwd": _IGNITION["passwd"],
    "storage": {"files": [{"filesystem": "root", "path": "/a", "mode": 420, "contents": {"source": "data:,hello"}}]},
    "systemd": {"units": [{"name": "a.service", "enable": True, "dropins": [{"name": "a.conf", "contents": ""}]}]},
}
_RKE2_CONTROL_PLANE = {
    "apiVersion": "controlplane.cluster.x-k8s.io/v1beta1",
    "kind": "RKE2ControlPlane",
    "metadata": {"name": "servers"},
    "spec": {
        "version": "v1.34.3+rke2r1",
        "registrationMethod": "internal-first",
        "preRKE2Commands": ["true"],
        "files": [{"path": "/a", "content": "b", "permissions": "0644"}],
        "agentConfig": {"nodeLabels": ["a=b"], "kubelet": {"extraArgs": ["max-pods=50"]}},
        "serverConfig": {"cni": "calico", "disableComponents": {"pluginComponents": ["rke2-ingress-nginx"]}},
    },
}


def _machine_configs(content):
    found = manifests.read({"cluster.yaml": content})
    if found.controller is None:
        return None
    from_templates = templates.machine_configs(
        _TEMPLATES, RenderConfig(manifests.part(found.controller, "spec"), "{}", {})
    )
    configs = [*found.configs, *from_templates]
    return [rendering.render(pool, configs, found.controller).config for pool in found.pools.values()]


def _ignition(content):
    return merge.merge(config.read(_IGNITION), config.read(content))


def _bootstrap(content):
    bootstrap = load_balancers.Bootstrap(content)
    load_balancers.insert(bootstrap, ["203.0.113.1"], ["10.0.0.1"])
    return bootstrap.config


def _rke2_config(content):
    rke2 = {"distribution": "rke2", "kubernetes_version": "v1.34.3+rke2r1", "distribution_config_file": "config.yaml"}
    files = written_files(user_data(files_at_hand={"config.yaml": content}, ca_cert=KINDS["pem"][0], **rke2))
    return files["/var/lib/kubejoin/stage/config.yaml"].decode()


def _settings(content):
    given = documents.load_one(content)
    settings = {str(name): value for name, value in given.items()} if isinstance(given, dict) else {"files": given}
    return [user_data("worker", (), **{**settings, "via": via}) for via in ("cloud-init", "ignition")]


def _cluster_api(content):
    return cluster_api.settings(documents.decode(content), None, {})


KINDS = {
    "join-configuration": (
        yaml.safe_dump(_JOIN),
        lambda content: join_configuration.render(documents.decode(content), formats.version("v1.34.3", "")),
    ),
    "pem": (
        (EXAMPLES / "declared/ca.crt").read_text(),
        lambda content: pki.authority(documents.decode(content), "").pins,
    ),
    "cluster-api": ((EXAMPLES / "cluster-api.yaml").read_text(), _cluster_api),
    "cluster-api-rke2": (yaml.safe_dump(_RKE2_CONTROL_PLANE), _cluster_api),
    "machine-configs": ((EXAMPLES / "machine-config/manifests/cluster.yaml").read_text(), _machine_configs),
    "ignition": (json.dumps(_IGNITION, indent=1), _ignition),
    "ignition-2": (json.dumps(_IGNITION_2, indent=1), _ignition),
    "bootstrap": (json.dumps(openshift.bootstrap(), indent=1), _bootstrap),
    "rke2-config": ("node-label:\n  - a=b\nkubelet-arg:\n  - max-pods=50\nselinux: true\n", _rke2_config),
    "settings": (yaml.safe_dump(samples.FURNISHED), _settings),
}

if __name__ == "__main__":
    try:
        print(json.dumps(KINDS[sys.argv[1]][1](Path(sys.argv[2]).read_bytes()), sort_keys=True, indent=1))
    except JoinError as error:
        sys.exit(str(error))
