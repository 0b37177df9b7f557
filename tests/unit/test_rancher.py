import hashlib

import pytest
import yaml
from ansible_collections.kubejoin.nodes.plugins.module_utils.errors import JoinError
from ansible_collections.kubejoin.nodes.plugins.module_utils.nodes import summarise
from ansible_collections.kubejoin.nodes.plugins.plugin_utils import new_pki
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.cluster_api import manifests
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.distributions import DISTRIBUTIONS
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.distributions.rancher import join_tokens, observed
from cryptography import x509
from cryptography.hazmat.primitives import hashes

from tests import samples, support
from tests.unit.planned import CONTROL_PLANE, NOW, World, blockers, facts, sent_files, user_data, written_files

CONFIG = "/var/lib/kubejoin/stage/config.yaml"
CA = support.key_pair("ca").certificate
HASH = hashlib.sha256(CA.encode()).hexdigest()
RKE2 = {"distribution": "rke2", "kubernetes_version": "v1.34.3+rke2r1"}
SERVER = {"token": "secret", "embed_lasting_secrets": True}


def config(role="worker", **settings):
    return yaml.safe_load(written_files(user_data(role, **RKE2 | settings))[CONFIG])


class K3sWorld(World):
    def __init__(self, arguments, labels=(observed.ETCD_LABEL,), **settings):
        super().__init__({"s2": settings})
        node = {
            "metadata": {"name": "cp1", "uid": "1", "labels": dict.fromkeys((CONTROL_PLANE, *labels), "true")},
            "status": {
                "addresses": self.control_planes[0]["addresses"],
                "nodeInfo": {"kubeletVersion": "v1.34.3+k3s1"},
            },
        }
        node["metadata"]["annotations"] = {"k3s.io/node-args": str(["server", *arguments.split()]).replace("'", '"')}
        self.control_planes = [summarise(node) | {"ready": True}]
        self.facts["s2"] = facts("s2", versions={"k3s": "k3s version v1.34.1+k3s1 (abc)"})
        folder = "/var/lib/rancher/k3s/server"
        self.files = {f"{folder}/token": f"K10{HASH}::server:one\n", f"{folder}/agent-token": f"K10{HASH}::node:two\n"}

    def observation(self):
        found = super().observation()
        found["objects"][observed.ROOT_CA] = {"data": {"ca.crt": CA}}
        return found


@pytest.mark.parametrize(
    ("token", "credential"),
    [
        (support.TOKEN, support.TOKEN),
        (f"K10{HASH}::{support.TOKEN}", support.TOKEN),
        ("with:colon", "node:with:colon"),
        ("K10::server:a:b", "node:a:b"),
    ],
    ids=["short", "full", "password", "unpinned"],
)
def test_every_token_is_pinned(token, credential):
    assert config(token=token, embed_lasting_secrets=True)["token"] == f"K10{HASH}::{credential}"


def test_the_hash_of_a_chain_is_that_of_its_root():
    root = new_pki.authority("root", NOW)
    chain = new_pki.client(*root, "server-ca", "x", NOW)[0] + root[0]
    assert (
        join_tokens.ca_hash(chain)
        == x509.load_pem_x509_certificate(root[0].encode()).fingerprint(hashes.SHA256()).hex()
    )


@pytest.mark.parametrize(
    ("settings", "server"),
    [
        ({"endpoint": "lb:8443"}, "https://lb:9345"),
        ({"endpoint": "lb:8443", "distribution": "k3s", "kubernetes_version": "v1.34.3+k3s1"}, "https://lb:8443"),
        ({"registration_method": "address", "registration_address": "fd00::1"}, "https://[fd00::1]:9345"),
        ({"distribution_config": {"server": "https://own:19345/"}}, "https://own:19345"),
    ],
)
def test_the_server_url(settings, server):
    assert config(**settings)["server"] == server


def test_variables_are_laid_over_the_base():
    base = "node-label: a=1\nkubelet-arg: [v=1, max-pods=9]\nnode-name: Base\nbrand-new: 1\n---\nnode-label+: b=2"
    found = config(
        distribution_config=base, labels={"a": "3"}, kubelet_args={"v": 2}, taints=["t:NoExecute"], node_ip="10.0.0.5"
    )
    del found["server"], found["token"]
    assert found == {
        "brand-new": 1,
        "node-name": "base",
        "node-ip": "10.0.0.5",
        "node-label": ["a=3", "b=2"],
        "node-taint": ["t:NoExecute"],
        "kubelet-arg": ["max-pods=9", "v=2"],
    }


@pytest.mark.parametrize(
    ("role", "settings", "message"),
    [
        ("worker", {"distribution_config": {"sever": "x"}}, "sever: unknown key. Fix: write server"),
        ("worker", {"distribution_config": {"tls-san": "x"}}, "tls-san: is for servers"),
        ("worker", {"distribution_config": {"flannel-iface": "x"}}, "rke2 has no such key"),
        ("worker", {"distribution_config": {"node-label": {"a": "b"}}}, "expected a list"),
        ("worker", {"registries": {"configs": {"a": {"auth": {"token": "x"}}}}}, "auth.token: unknown field"),
        ("worker", {"registries": {"configs": {"a": {"auth": {"password": "x"}}}}}, "embed_lasting_secrets"),
        ("worker", {"token": "lasting"}, "embed_lasting_secrets"),
        ("worker", {"token": f"K10{'0' * 64}::{support.TOKEN}"}, "pins another CA"),
        ("worker", {"token": "K10abc::x:y"}, "is not a token"),
        ("worker", {"kubeadm_version": "1.34"}, "is for kubeadm"),
        ("worker", {"prepare": True, "kubernetes_version": "1.34.3"}, "names no release"),
        ("control_plane", {}, "a bootstrap token joins only agents"),
        ("control_plane", {"token": "secret"}, "embed_lasting_secrets"),
    ],
)
def test_refusals(role, settings, message):
    with pytest.raises(JoinError, match=message):
        user_data(role, **RKE2 | settings)


def test_a_server_inherits_what_must_match():
    arguments = "--cluster-init --disable traefik --disable servicelb --disable-network-policy"
    arguments += " --https-listen-port 7443 --node-name a"
    found = yaml.safe_load(sent_files(K3sWorld(arguments).plan(), "s2")[CONFIG])
    assert (found["server"], found["token"]) == ("https://10.0.0.1:7443", f"K10{HASH}::server:one")
    assert (found["disable"], found["disable-network-policy"], found["agent-token"]) == (
        ["traefik", "servicelb"],
        True,
        "two",
    )
    assert found["node-name"] == "s2" and "cluster-init" not in found
    assert "the other servers have traefik,servicelb" in blockers(
        K3sWorld(arguments, distribution_config={"disable": "a"}).plan()
    )
    assert "runs on SQLite" in blockers(K3sWorld("", labels=()).plan())
    assert "external datastore" in blockers(K3sWorld("--datastore-endpoint ********", labels=()).plan())


def test_real_files(corpus):
    text = (corpus / "rke2/config-server-dualstack.yaml").read_text()
    registries = (corpus / "rke2/registries.yaml").read_text()
    files = written_files(
        user_data("control_plane", **RKE2 | SERVER | {"token": None}, distribution_config=text, registries=registries)
    )
    found = yaml.safe_load(files[CONFIG])
    assert found["token"].endswith("::server:totally-not-generated-one")
    assert (found["cluster-cidr"], found["selinux"]) == (["fd12:3456:789b::/48,10.42.0.0/16"], True)
    [written] = (yaml.safe_load(content) for path, content in files.items() if path.endswith("registries.yaml"))
    assert written["configs"]["registry.example.com:5000"] == {
        "auth": {"username": "xxxxxx", "password": "xxxxxx"},
        "tls": {},
    }


def test_real_cluster_api_manifests(corpus):
    text = samples.cluster_api_text(corpus / "rke2/capi-openstack-internal-first.yaml")
    agent = config(**manifests.settings(text, "RKE2ConfigTemplate/x-workers", {}))
    assert agent["kubelet-arg"] == ["provider-id=openstack:///{{ ds.meta_data.uuid }}"]
    given = {"etcd-backup-secret": {"aws_access_key_id": "id", "aws_secret_access_key": "key"}}
    server = manifests.settings(text, "x-control-plane", given)
    assert (server.pop("registration_method"), server["kubernetes_version"]) == ("internal-first", "v1.30.8+rke2r1")
    found = config("control_plane", **server, **SERVER)
    assert (found["cni"], found["disable-cloud-controller"], found["etcd-s3-secret-key"]) == (["calico"], True, "key")


def test_short_flags_and_the_environment_are_read_from_a_servers_node():
    annotations = {
        "k3s.io/node-args": '["server", "--tls-san", "a.example", "-t", "********"]',
        "k3s.io/node-env": '{"K3S_DATASTORE_ENDPOINT":"********"}',
    }
    flags = summarise(
        {"metadata": {"name": "s", "uid": "1", "labels": {CONTROL_PLANE: ""}, "annotations": annotations}}
    )["flags"]
    assert flags == {"tls-san": ["a.example"], "datastore-endpoint": []}


def test_a_server_that_may_vote_without_a_node_is_not_wiped_at_the_cost_of_quorum():
    world = K3sWorld("")
    world.facts["s2"]["leftovers"], world.consent = ["/var/lib/rancher/k3s/server/db/etcd/member"], {"replace": "s2"}
    assert "it has etcd data and no Node, so it may vote" in blockers(world.plan())


def test_a_name_stays_one_part_of_an_api_path():
    [path] = DISTRIBUTIONS["k3s"].name_records("{{ a }}/../b")
    assert path.endswith("/secrets/%7B%7B%20a%20%7D%7D%2F..%2Fb.node-password.k3s")


def test_a_declared_version_names_its_distribution():
    assert CONFIG in written_files(user_data(kubernetes_version="v1.34.3+k3s1"))
    with pytest.raises(JoinError, match="is a release of k3s, not of rke2"):
        user_data(kubernetes_version="v1.34.3+k3s1", distribution="rke2")
    with pytest.raises(JoinError, match="give a token that expires"):
        user_data(kubernetes_version="v1.34.3+k3s1", token="password")
