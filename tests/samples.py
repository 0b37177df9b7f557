"""Inputs that tests of several layers use."""

import re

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
