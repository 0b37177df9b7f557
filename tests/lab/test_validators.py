"""What we render, judged by the programs that read it."""

import json
from contextlib import suppress
from urllib.parse import quote

import pytest
from ansible_collections.kubejoin.nodes.plugins.filter.kubeadm_join_configuration import kubeadm_join_configuration
from ansible_collections.kubejoin.nodes.plugins.module_utils.errors import JoinError
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.distributions.kubeadm import releases
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.formats.ignition import config as ignition_config
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.inputs import formats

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


@pytest.mark.parametrize("version", VERSIONS)
def test_kubeadm_knows_the_phases_that_a_retry_skips(lab, version):
    phases = ",".join([*releases.etcd_phases(formats.version(version, "")), "last"])
    join = (
        f"join 127.0.0.1:1 --token {support.TOKEN} --discovery-token-ca-cert-hash {samples.PIN} --cri-socket unix:///a"
    )
    with pytest.raises(RuntimeError, match="invalid phase name: last"):
        image.run("unshare", "--net", image.programs(version) / "kubeadm", *join.split(), "--skip-phases", phases)


@pytest.mark.parametrize("platform", [None, "aws"])
@pytest.mark.parametrize("case", sorted(CASES.keys() - {"partly given", "disk layout"}))
def test_ignition_finds_nothing_to_say(lab, case, platform):
    role, settings = CASES[case]
    assert image.ignition_findings(user_data(role, PKI, **settings, via="ignition", platform=platform)) == ""


def test_imported_manifests_render_valid_output(machine, corpus, tmp_path):
    imported = [(role, settings) for role, settings in samples.imported(corpus).values() if isinstance(settings, dict)]
    assert len(imported) == 8
    for role, settings in imported:
        text = user_data(role, **settings, certificate_key=support.CERTIFICATE_KEY)
        validate(VERSIONS[1], written_files(text)["/var/lib/kubejoin/stage/kubeadm-join.yaml"].decode(), tmp_path)
        machine.write("/root/user-data", text)
        assert "Valid schema" in machine.sh("cloud-init schema --config-file /root/user-data 2>&1")


@pytest.mark.parametrize("platform", [None, "aws"])
def test_ignition_writes_awkward_content_byte_for_byte(lab, platform, tmp_path):
    contents = [b"", bytes(range(256)), b"%41+ ,#\r\n", "é😀\ufeff".encode(), b"x" * 20_000]
    files = [{"path": f"/etc/f {number}", "src": str(number)} for number in range(len(contents))]
    native = {"ignition": {"version": "3.3.0"}, "storage": {"links": [{"path": "/etc/link", "target": "/etc/f 1"}]}}
    sources = {str(number): content for number, content in enumerate(contents)}
    text = user_data("worker", sources, via="ignition", files=files, platform=platform, ignition_config=native)
    assert ("replace" in text) == bool(platform)
    (tmp_path / "config.ign").write_text(text)
    image.apply_ignition(tmp_path / "config.ign", tmp_path / "root", tmp_path)
    assert [(tmp_path / f"root{file['path']}").read_bytes() for file in files] == contents
    assert (tmp_path / "root/etc/link").is_symlink()


def test_a_referenced_config_cannot_displace_the_join(lab, tmp_path):
    hostile = '{"ignition":{"version":"3.2.0"},"systemd":{"units":[{"name":"kubejoin.service","contents":"[Unit]"}]}}'
    native = {"ignition": {"version": "3.2.0", "config": {"merge": [{"source": "data:," + quote(hostile)}]}}}
    (tmp_path / "config.ign").write_text(user_data(via="ignition", ignition_config=native))
    image.apply_ignition(tmp_path / "config.ign", tmp_path / "root", tmp_path)
    assert "join.sh" in (tmp_path / "root/etc/systemd/system/kubejoin.service").read_text()


@pytest.mark.parametrize("path", ["/var/lib/my-data", "/.hidden/a.b", "/var/100%"])
def test_mount_units_are_named_as_systemd_names_them(machine, path):
    config = json.loads(user_data(via="ignition", mounts=[["LABEL=a", path]]))
    unit = config["systemd"]["units"][-1]
    assert unit["name"] == machine.sh(f"systemd-escape --path --suffix=mount '{path}'").strip()
    machine.write(f"/root/{unit['name']}", unit["contents"])
    assert machine.sh(f"systemd-analyze verify '/root/{unit['name']}' 2>&1") == ""


@pytest.mark.parametrize("case", CASES)
def test_cloud_init_accepts_our_user_data(machine, case):
    role, settings = CASES[case]
    machine.write("/root/user-data", user_data(role, PKI, **settings))
    verdict = machine.sh("cloud-init schema --config-file /root/user-data 2>&1")
    assert "Valid schema" in verdict and "eprecat" not in verdict


def luks(**clevis):
    return {"luks": [{"name": "a", "device": "/dev/a", "clevis": clevis}]}


def fetched(source):
    return {"files": [{"path": "/a", "contents": {"source": source}}]}


@pytest.mark.parametrize(
    "storage",
    [
        luks(custom={"pin": "tpm2", "config": "{}"}),
        luks(custom={"pin": "tpm2"}),
        luks(custom={"pin": "other", "config": "{}"}),
        luks(tang=[{"url": "http://a", "thumbprint": "a"}]),
        luks(tang=[{"url": "ftp://a", "thumbprint": "a"}]),
        *map(fetched, ["https://a b/c", "https://a/%zz", "https://u:p@[::1]:1/a b%20?%zz#c", "s3://a/b", "tftp://a"]),
        {"disks": [{"device": "/dev/a", "partitions": [{"number": 1, "shouldExist": False}, {"label": "a"}]}]},
        {"disks": [{"device": "/dev/a", "partitions": [{"number": 1, "shouldExist": False}, {"number": 2}]}]},
    ],
)
def test_we_refuse_what_ignition_refuses(lab, storage):
    def accepts(judge, refusal):
        with suppress(refusal):
            judge(json.dumps({"ignition": {"version": "3.3.0"}, "storage": storage}))
            return True
        return False

    assert accepts(ignition_config.read, JoinError) == accepts(image.ignition_findings, RuntimeError)
