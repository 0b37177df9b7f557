import copy
import subprocess

import pytest
import yaml
from ansible.errors import AnsibleFilterError
from ansible_collections.kubejoin.nodes.plugins.filter.kubeadm_ca_cert_hashes import kubeadm_ca_cert_hashes
from ansible_collections.kubejoin.nodes.plugins.filter.kubeadm_join_configuration import kubeadm_join_configuration

from tests import samples, support

MINIMAL = {
    "apiVersion": "kubeadm.k8s.io/v1beta4",
    "kind": "JoinConfiguration",
    "discovery": {
        "bootstrapToken": {"token": support.TOKEN, "apiServerEndpoint": "api:6443", "caCertHashes": [samples.PIN]}
    },
}
TEXT = yaml.safe_dump(MINIMAL)


def convert(source, version="1.34"):
    return yaml.safe_load(str(kubeadm_join_configuration(source, version)))


def changed(path, value):
    document = section = copy.deepcopy(MINIMAL)
    *parents, last = path.split(".")
    for key in parents:
        section = section.setdefault(key, {})
    section[last] = value
    return document


def test_static_defaults():
    config = convert(changed("controlPlane", {}))
    assert config["caCertPath"] == "/etc/kubernetes/pki/ca.crt"
    assert config["discovery"]["tlsBootstrapToken"] == support.TOKEN
    assert config["controlPlane"] == {"localAPIEndpoint": {"bindPort": 6443}}
    assert config["nodeRegistration"] == {"imagePullPolicy": "IfNotPresent", "imagePullSerial": True}
    assert config["timeouts"]["discovery"] == "5m0s"


def test_empty_values_keep_their_meaning():
    assert convert(changed("nodeRegistration.taints", []), "1.30")["nodeRegistration"]["taints"] == []
    assert "taints" not in convert(changed("nodeRegistration.taints", None))["nodeRegistration"]
    assert "controlPlane" not in convert(changed("controlPlane", None))


def test_conversion_both_ways():
    new = changed("nodeRegistration.kubeletExtraArgs", [{"name": "a", "value": "1e3"}, {"name": "b", "value": "y"}])
    new["timeouts"] = {"discovery": "90s", "etcdAPICall": "120s"}
    text = kubeadm_join_configuration(new, "v1.30.3")
    assert 'a: "1e3"' in text and 'b: "y"' in text
    old = yaml.safe_load(str(text))
    assert (old["apiVersion"], old["discovery"]["timeout"]) == ("kubeadm.k8s.io/v1beta3", "90s")
    assert "timeouts" not in old and "imagePullSerial" not in old["nodeRegistration"]
    back = convert(old, "1.31")
    assert back["nodeRegistration"]["kubeletExtraArgs"] == new["nodeRegistration"]["kubeletExtraArgs"]
    assert back["timeouts"]["discovery"] == "90s"


@pytest.mark.parametrize(
    ("path", "value"),
    [
        *(
            ("discovery.bootstrapToken.apiServerEndpoint", v)
            for v in ("h:abc", "h:", ":6443", "h:99999", "https://h", "h")
        ),
        ("discovery.bootstrapToken.caCertHashes", ["abc"]),
        ("discovery.bootstrapToken.caCertHashes", []),
        ("discovery.bootstrapToken.token", "ABCDEF.0123456789abcdef"),
        ("discovery.timeout", "5m"),
        ("nodeRegistration.taints", [{"key": "a b", "effect": "NoSchedule"}]),
        ("nodeRegistration.taints", [{"key": "a", "effect": "Never"}]),
        ("nodeRegistration.taints", [{"key": "a", "effect": "NoExecute"}] * 2),
        *(
            ("controlPlane.localAPIEndpoint.advertiseAddress", v)
            for v in ("169.254.0.1", "fe80::1", "0.0.0.0", "010.0.0.5")
        ),
        ("controlPlane.localAPIEndpoint.bindPort", "6443"),
        ("controlPlane.certificateKey", "short"),
        ("nodeRegistration.criSocket", "tcp://x:1"),
        ("nodeRegistration.name", "under_score"),
        ("nodeRegistration.kubeletExtraArgs", [{"name": "--v", "value": "2"}]),
        ("nodeRegistration.kubeletExtraArgs", [{"name": "v"}]),
        ("nodeRegistration.kubeletExtraArgs", [{"name": "v", "value": 2}]),
        ("nodeRegistration.kubeletExtraArgs", {"v": "2"}),
        ("nodeRegistration.ignorePreflightErrors", ["all", "Swap"]),
        ("skipPhases", ["addon/kube-proxy"]),
        ("patches.directory", "relative"),
        *(("timeouts.discovery", v) for v in ("0s", "-1m", 300, "300", "1d")),
        ("caCertPath", "/etc/ca.pem"),
        ("controlplane", {}),
        ("metadata", {"name": "x"}),
    ],
)
def test_what_kubeadm_lets_pass_is_refused_by_name(path, value):
    with pytest.raises(AnsibleFilterError, match=path) as caught:
        convert(changed(path, value))
    assert "0123456789abcdef" not in str(caught.value)


@pytest.mark.parametrize(
    ("source", "version", "message"),
    [
        ("", "1.34", "no JoinConfiguration"),
        (TEXT + "kind: JoinConfiguration\n", "1.34", "kind: repeated on line 9"),
        (f"{TEXT}---\n{TEXT}", "1.34", "two JoinConfiguration"),
        (TEXT.replace("v1beta4", "v1beta2"), "1.34", "kubeadm config migrate"),
        (TEXT + "controlplane: {}", "1.34", "write controlPlane"),
        (changed("discovery.file", {"kubeConfigPath": "/x"}), "1.34", "exactly one of"),
        (changed("timeouts.etcdAPICall", "9m"), "1.30", "timeouts.etcdAPICall: .*cannot express"),
        (changed("nodeRegistration.kubeletExtraArgs", [{"name": "a", "value": ""}] * 2), "1.30", "repeated a"),
        (MINIMAL, 1.3, "quote it"),
        (MINIMAL, "1.21", "too old"),
    ],
)
def test_errors(source, version, message):
    with pytest.raises(AnsibleFilterError, match=message):
        convert(source, version)


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        f"# a comment\n---\n---\n{TEXT}---\n\n",
        f"apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n---\n{TEXT}",
        TEXT + "skipPhases:\npatches:\n",
    ],
)
def test_a_file_as_people_save_it(saved):
    assert convert(saved) == convert(MINIMAL)


def test_real_files_load(corpus):
    filled = samples.join_files(corpus)
    assert len(filled) == 4
    for text in filled:
        assert convert(text)["discovery"]["tlsBootstrapToken"] == support.TOKEN


def test_pins_are_those_of_openssl():
    def pin(certificate):
        pipeline = "openssl x509 -pubkey -noout | openssl pkey -pubin -outform der | openssl dgst -sha256 -r"
        return "sha256:" + subprocess.check_output(pipeline, shell=True, input=certificate, text=True)[:64]

    first, second = (support.key_pair(name) for name in ("ca", "etcd/ca"))
    bundle = f"# ours\n{first.certificate}{first.key}{second.certificate}".replace("\n", "\r\n")
    assert kubeadm_ca_cert_hashes(bundle) == [pin(first.certificate), pin(second.certificate)]
    for damaged in ("", first.key, first.certificate[:-40], first.certificate.replace("MII", "AAA")):
        with pytest.raises(AnsibleFilterError, match="certificate"):
            kubeadm_ca_cert_hashes(damaged)
