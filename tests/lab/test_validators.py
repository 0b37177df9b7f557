"""What we render, judged by the programs that read it."""

import pytest
from ansible_collections.kubejoin.nodes.plugins.filter.kubeadm_join_configuration import kubeadm_join_configuration

from tests import samples, support
from tests.lab.harness import image
from tests.unit.planned import user_data, written_files

VERSIONS = ("1.30.3", "1.34.3")
PKI = {f"pki/{name}": content for name, content in support.pki_files().items()}
BY_FILE = {"distribution_config": {"discovery": {"file": {"kubeConfigPath": "https://example.com/kubeconfig"}}}}
CASES = {
    "plain": ("worker", {}),
    "furnished": ("worker", samples.FURNISHED),
    "partly given": ("worker", {"ntp": {"enabled": False}, "users": [{"name": "a", "inactive": True}]}),
    "disk layout": (
        "worker",
        {"disks": [{"device": "/dev/sdb", "disk_layout": [{"percentage": 50, "partition_type": "LVM"}]}]},
    ),
    "file discovery": ("worker", BY_FILE),
    "certificate key": ("control_plane", {"certificate_key": support.CERTIFICATE_KEY, "node_name": "123"}),
    "embedded": ("control_plane", {"pki_dir": "pki", "embed_lasting_secrets": True, "endpoint": "[fd00::1]:6443"}),
}


@pytest.fixture(scope="module")
def machine(lab):
    return lab.boot(judge=21)[0]


def validate(version, config, folder):
    (folder / "join.yaml").write_text(config)
    # With no network, kubeadm cannot lean on this machine's own addresses.
    command = ("unshare", "--net", image.programs(version) / "kubeadm", "config", "validate", "--config")
    assert image.run(*command, folder / "join.yaml") == "ok\n"


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("case", CASES)
def test_kubeadm_accepts_our_configuration(lab, case, version, tmp_path):
    role, settings = CASES[case]
    text = user_data(role, PKI, **settings, kubernetes_version=version)
    validate(version, written_files(text)["/var/lib/kubejoin/stage/kubeadm-join.yaml"].decode(), tmp_path)


@pytest.mark.parametrize("version", VERSIONS)
def test_kubeadm_accepts_real_files_once_converted(lab, corpus, version, tmp_path):
    for text in samples.join_files(corpus):
        validate(version, kubeadm_join_configuration(text, version), tmp_path)


@pytest.mark.parametrize("case", CASES)
def test_cloud_init_accepts_our_user_data(machine, case):
    role, settings = CASES[case]
    machine.write("/root/user-data", user_data(role, PKI, **settings))
    verdict = machine.sh("cloud-init schema --config-file /root/user-data 2>&1")
    assert "Valid schema" in verdict and "eprecat" not in verdict
