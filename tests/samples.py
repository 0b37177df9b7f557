"""Inputs that tests of several layers use."""

import re

import yaml
from ansible_collections.kubejoin.nodes.plugins.module_utils.errors import JoinError
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.formats.cluster_api import manifests

from tests import support

PIN = "sha256:" + "ab" * 32
FURNISHED = {
    "labels": {"example.com/rack": 7},
    "taints": ["gpu=true:NoSchedule", {"key": "spot", "effect": "PreferNoSchedule"}],
    "kubelet_args": {"max-pods": 50, "fail-swap-on": False, "eviction-hard": "memory.available<5%"},
    "kubeadm_patches": [{"target": "kubeletconfiguration", "patch": {"podPidsLimit": 4096}}],
    "files": [
        {"path": "/etc/a", "content": "  indented\r\n{{.Id}} ${#a[@]} é", "mode": "644"},
        {"path": "/home/ops/b", "content": "aGk=", "encoding": "base64", "owner": "ops", "append": True},
    ],
    "boot_commands": ["echo 'key: value'"],
    "pre_commands": ["true"],
    "post_commands": ["echo done"],
    "users": [
        {
            "name": "ops",
            "gecos": "Ops # team",
            "groups": "adm, users",
            "home_dir": "/home/ops",
            "shell": "/bin/bash",
            "passwd": "*",
            "primary_group": "users",
            "lock_password": False,
            "sudo": "ALL=(ALL) NOPASSWD: ALL",
            "ssh_authorized_keys": ["ssh-ed25519 AAAA comment: with a colon"],
        }
    ],
    "ntp": {"servers": ["ntp.example.com"]},
    "disks": [{"device": "/dev/sdb", "table_type": "gpt", "layout": True}],
    "filesystems": [
        {"device": "/dev/sdb", "partition": 1, "filesystem": "ext4", "label": "data", "extra_opts": ["-F"]}
    ],
    "mounts": [["LABEL=data", "/var/lib/my-data", "ext4", "defaults", 0, 2]],
}


def join_files(corpus):
    """The corpus's kubeadm files, with their placeholders filled."""
    values = {"TOKEN": support.TOKEN, "HASH": PIN, "KEY": support.CERTIFICATE_KEY, "IP": "10.0.0.5"}

    def fill(match):
        return values.get((match[1] or match[2]).upper().rpartition("_")[2], "example")

    paths = sorted(corpus.glob("kubeadm/join-*"))
    return [re.sub(r"\$\{(\w+)\}|\{\{(\w+)\}\}", fill, path.read_text()) for path in paths]


def cluster_api_text(path):
    """A manifest with clusterctl's placeholders filled."""
    values = {"KUBERNETES_VERSION": "v1.34.3", "VSPHERE_SSH_AUTHORIZED_KEY": "ssh-ed25519 AAAA"}
    filled = re.sub(r"(?<!\$)\$\{(\w+)(?::[-=]([^}]*))?\}", lambda m: values.get(m[1], m[2] or "x"), path.read_text())
    return filled.replace("$$", "$")


def imported(corpus):
    """For each document of the corpus's kubeadm manifests: its role, and its settings or why it is refused."""
    secrets = {
        f"x-{name}-azure-json": {"control-plane-azure.json": "{}", "worker-node-azure.json": "{}"}
        for name in ("md-0", "control-plane")
    }
    found = {}
    for path in sorted(corpus.glob("kubeadm/capi-*")):
        text = cluster_api_text(path)
        for document in yaml.safe_load_all(text):
            role = "control_plane" if document["kind"] == "KubeadmControlPlane" else "worker"
            try:
                outcome = manifests.settings(text, document["metadata"]["name"], secrets)
            except JoinError as error:
                outcome = str(error)
            found[f"{path.stem} {role}"] = (role, outcome)
    return found
