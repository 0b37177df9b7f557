import base64
import gzip

import pytest
import yaml
from ansible_collections.kubejoin.nodes.plugins.module_utils.errors import JoinError

from tests import samples, support
from tests.unit.planned import join_configuration, user_data, written_files

PKI = {f"pki/{name}": content for name, content in support.pki_files().items()}
EMBEDDED = {"pki_dir": "pki", "embed_lasting_secrets": True}


def test_values_keep_their_text_and_type():
    text = user_data(**samples.FURNISHED)
    config = yaml.safe_load(text)
    assert text.startswith("#cloud-config\n") and text == user_data(**samples.FURNISHED)
    default, ops = config["users"]
    assert (default, ops["gecos"], ops["hashed_passwd"], ops["groups"]) == (
        "default",
        "Ops # team",
        "*",
        ["adm", "users"],
    )
    assert config["mounts"] == [["LABEL=data", "/var/lib/my-data", "ext4", "defaults", "0", "2"]]
    assert (config["fs_setup"][0]["device"], config["fs_setup"][0]["partition"]) == ("/dev/sdb1", "auto")
    entries = {entry["path"]: entry for entry in config["write_files"]}
    assert entries["/etc/a"]["permissions"] == "0644" and "defer" not in entries["/etc/a"]
    assert "/home/ops/b '' ops:root True" in entries["/var/lib/kubejoin/stage/join.sh"]["content"]
    assert next(iter(entries)).endswith("join.sh")
    assert written_files(text)["/etc/a"] == samples.FURNISHED["files"][0]["content"].encode()


def test_encoded_content_is_checked_and_decoded():
    packed = base64.encodebytes(gzip.compress(b"\0\xff" * 100)).decode()
    text = user_data(files=[{"path": "/a", "content": packed, "encoding": "gzip+base64"}])
    assert written_files(text)["/a"] == b"\0\xff" * 100


def test_the_boot_images_kubeadm_chooses_the_api_version():
    assert join_configuration(user_data(kubernetes_version="1.30.3"))["apiVersion"].endswith("v1beta3")
    assert join_configuration(user_data(kubernetes_version="1.30.3", kubeadm_version="1.31"))["apiVersion"].endswith(
        "4"
    )


def test_a_key_pasted_with_the_ca_goes_no_further():
    pair = support.key_pair("ca")
    assert "PRIVATE" not in user_data(ca_cert=pair.certificate + pair.key)


def test_embedded_certificates():
    text = user_data("control_plane", PKI, **EMBEDDED)
    assert {content.encode() for content in PKI.values()} <= set(written_files(text).values())
    assert "certificateKey" not in join_configuration(text)["controlPlane"]
    assert "PRIVATE" not in user_data("worker", PKI, **EMBEDDED)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"pki/etcd/ca.key": None}, "lacks etcd/ca.key, which a cluster with stacked etcd needs"),
        ({"pki/sa.key": support.key_pair("ca").key}, "sa.key is not the key of sa.pub"),
        ({"pki/etcd/ca.key": support.key_pair("ca").key}, "etcd/ca.key is not the key of etcd/ca.crt"),
        (
            {"pki/ca.crt": support.key_pair("x").certificate, "pki/ca.key": support.key_pair("x").key},
            "not this cluster's",
        ),
        ({"pki/ca.key": "garbage"}, "not a PEM private key"),
        ({"pki/etcd/ca.key": None, "pki/apiserver-etcd-client.key": "k"}, "lacks apiserver-etcd-client.crt"),
    ],
)
def test_an_unsound_set_of_certificates(changes, message):
    with pytest.raises(JoinError, match=message):
        user_data("control_plane", {name: text for name, text in (PKI | changes).items() if text}, **EMBEDDED)


@pytest.mark.parametrize(
    ("role", "settings", "message"),
    [
        ("control_plane", {}, "kubejoin_certificate_key: a control plane needs"),
        ("control_plane", {"pki_dir": "pki"}, "kubejoin_embed_lasting_secrets"),
        ("worker", {"token": None}, "needs a token"),
        ("worker", {"token": "abcdef.0123456789abcde"}, "kubejoin_token: the value is not valid"),
        ("worker", {"endpoint": None}, "kubejoin_endpoint: missing"),
        ("worker", {"kubernetes_version": 1.3}, "quote it"),
        ("worker", {"via": "ssh"}, "cannot be used here"),
        ("worker", {"labels": {"node-role.kubernetes.io/x": ""}}, "a kubelet may not set"),
        ("worker", {"labels": {"a": 1.1}}, "kubejoin_labels.a: expected text"),
        ("worker", {"kubelet_args": {"a": "b c"}}, "without spaces"),
        ("worker", {"taints": ["a=b"]}, "has no effect"),
        ("worker", {"files": [{"path": "/a", "content": "", "mode": 420}]}, r"files\[0\].mode: a bare number"),
        ("worker", {"files": [{"path": "/a/../b", "content": ""}]}, "absolute path"),
        ("worker", {"files": [{"path": "/a", "content": "!", "encoding": "base64"}]}, "not base64"),
        ("worker", {"files": [{"path": "/a", "content": ""}] * 2}, "written twice"),
        ("worker", {"pre_commands": [{"echo a": "b"}]}, "quote the whole line"),
        ("worker", {"node_ip": "10.0.0.1", "node_cidr": "10.0.0.0/8"}, "conflicts with"),
        ("worker", {"kubeadm_patches": [{"target": "etcd", "patch": {}}]}, "a worker has no etcd"),
    ],
)
def test_refusals(role, settings, message):
    with pytest.raises(JoinError, match=message):
        user_data(role, PKI, **settings)
