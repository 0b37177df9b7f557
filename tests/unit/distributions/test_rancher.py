import hashlib
import json

import pytest
import yaml
from ansible_collections.kubejoin.nodes.plugins.module_utils.errors import JoinError
from ansible_collections.kubejoin.nodes.plugins.module_utils.nodes import ETCD_LABEL, summarise
from ansible_collections.kubejoin.nodes.plugins.plugin_utils import new_pki, pki
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.distributions import DISTRIBUTIONS
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.distributions.rancher import join_tokens, observed
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.formats.cluster_api import manifests
from cryptography import x509
from cryptography.hazmat.primitives import hashes

from tests import samples, support
from tests.unit.planned import blockers, row, sent_files, user_data, written_files
from tests.unit.world import CONTROL_PLANE, NOW, World, facts, node

CONFIG = "/var/lib/kubejoin/stage/config.yaml"
CA = support.key_pair("ca").certificate
HASH = hashlib.sha256(CA.encode()).hexdigest()
RKE2 = {"distribution": "rke2", "kubernetes_version": "v1.34.3+rke2r1"}
SERVER = {"token": "secret", "embed_lasting_secrets": True}


def config(role="worker", **settings):
    return yaml.safe_load(written_files(user_data(role, **RKE2 | settings))[CONFIG])


class K3sWorld(World):
    def __init__(self, arguments, labels=(ETCD_LABEL,), **settings):
        super().__init__({"s2": settings})
        server = {
            "metadata": {"name": "cp1", "uid": "1", "labels": dict.fromkeys((CONTROL_PLANE, *labels), "true")},
            "status": {
                "addresses": self.control_planes[0]["addresses"],
                "nodeInfo": {"kubeletVersion": "v1.34.3+k3s1"},
            },
        }
        server["metadata"]["annotations"] = {"k3s.io/node-args": str(["server", *arguments.split()]).replace("'", '"')}
        self.control_planes = [summarise(server) | {"ready": True}]
        self.facts["s2"] = facts("s2", versions={"k3s": "k3s version v1.34.1+k3s1 (abc)"})
        folder = "/var/lib/rancher/k3s/server"
        self.files = {f"{folder}/token": f"K10{HASH}::server:one\n", f"{folder}/agent-token": f"K10{HASH}::node:two\n"}

    def observation(self):
        found = super().observation()
        found["objects"][observed.ROOT_CA] = {"data": {"ca.crt": CA}}
        return found


def noted(flavour, arguments, environment=()):
    """A server's Node, as it is read on the host."""
    annotations = {
        f"{flavour}.io/node-args": json.dumps(["server", *arguments.split()]),
        f"{flavour}.io/node-env": json.dumps(dict(environment)),
    }
    labels = dict.fromkeys((CONTROL_PLANE, ETCD_LABEL), "true")
    return summarise({"metadata": {"name": "cp1", "uid": "1", "labels": labels, "annotations": annotations}})


def joining(flavour, arguments, base=None, environment=(), second=None, **settings):
    """The plan for one more server. `second` is the arguments of another running one."""
    world = K3sWorld("", **({"distribution_config": base} if base else {}), **settings)
    version = {"rke2": "v1.34.3+rke2r1", "k3s": "v1.34.3+k3s1"}[flavour]
    world.control_planes[0] |= {"flags": noted(flavour, arguments, environment)["flags"], "version": version}
    if second is not None:
        address = [{"type": "InternalIP", "address": "10.0.0.2"}]
        world.control_planes.append(noted(flavour, second) | {"name": "cp2", "ready": True, "addresses": address})
    world.facts["s2"]["versions"] = {flavour: f"{flavour} version {version} (abc)"}
    world.files = {f"/var/lib/rancher/{flavour}/server/token": f"K10{HASH}::server:one"}
    world.files["/data/server/token"] = f"K10{HASH}::server:one"
    return world.plan()


def joined(*arguments, **settings):
    plan = joining(*arguments, **settings)
    assert not blockers(plan)
    return yaml.safe_load(sent_files(plan, "s2")[CONFIG])


def drop_in(content, name="50-own.yaml"):
    return [{"path": f"/etc/rancher/rke2/config.yaml.d/{name}", "content": content}]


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
        ("worker", {"distribution_config": {"cloud-provider-config": "/a"}}, "needs cloud-provider-name"),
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
    assert "the other servers have servicelb,traefik" in blockers(
        K3sWorld(arguments, distribution_config={"disable": "a"}).plan()
    )
    assert "runs on SQLite" in blockers(K3sWorld("", labels=()).plan())
    assert "external datastore" in blockers(K3sWorld("--datastore-endpoint ********", labels=()).plan())


VSPHERE = "--cloud-provider-name rancher-vsphere"
S3 = "--etcd-s3 --etcd-s3-bucket backups"


@pytest.mark.parametrize(
    ("flavour", "arguments", "key", "value", "other"),
    [
        ("rke2", VSPHERE, "cloud-provider-name", "rancher-vsphere", ""),
        ("rke2", "--prime", "prime", True, False),
        ("rke2", "--helm-job-image a/b:1", "helm-job-image", "a/b:1", "c"),
        ("rke2", "--system-default-registry a.example", "system-default-registry", "a.example", "b.example"),
        ("rke2", "--service-node-port-range 80-90", "service-node-port-range", "80-90", "80-99"),
        ("k3s", "--default-local-storage-path /volumes", "default-local-storage-path", "/volumes", "/other"),
        ("k3s", "--servicelb-namespace lb", "servicelb-namespace", "lb", "kube-system"),
        ("k3s", "-disable=traefik", "disable", ["traefik"], []),
        ("k3s", S3, "etcd-s3-bucket", "backups", "other"),
        ("k3s", f"{S3} --etcd-snapshot-retention 90", "etcd-snapshot-retention", 90, 5),
    ],
)
def test_what_shapes_the_cluster_is_inherited_and_may_not_differ(flavour, arguments, key, value, other):
    assert joined(flavour, arguments)[key] == joined(flavour, arguments, {key: value})[key] == value
    assert f"{key}: the other servers have" in blockers(joining(flavour, arguments, {key: other}))


def test_settings_from_the_environment_are_inherited():
    environment = {"RKE2_CLOUD_PROVIDER_NAME": "harvester", "RKE2_CIS_PROFILE": "cis", "RKE2_CNI": "calico"}
    found = joined("rke2", "--cni cilium", environment=environment | {"RKE2_DISABLE": "not read by RKE2"})
    assert (found["cloud-provider-name"], found["profile"], found["cni"]) == ("harvester", "cis", ["cilium"])
    assert "disable" not in found
    assert joined("k3s", "", environment={"K3S_DATA_DIR": f"/var/lib/rancher/k3s/data/{HASH}"})


@pytest.mark.parametrize(
    ("flavour", "arguments", "key"),
    [
        ("rke2", f"{VSPHERE} --cloud-provider-config /etc/vsphere.conf", "cloud-provider-config"),
        ("rke2", "--pod-security-admission-config-file /etc/psa.yaml", "pod-security-admission-config-file"),
        ("rke2", "--audit-policy-file /etc/audit.yaml", "audit-policy-file"),
        ("rke2", "--kube-apiserver-extra-env A=b", "kube-apiserver-extra-env"),
        ("k3s", "--kube-apiserver-arg oidc-client-id=a", "kube-apiserver-arg"),
        ("k3s", "--kube-controller-arg a=b", "kube-controller-manager-arg"),
        ("k3s", f"{S3} --etcd-s3-secret-key ********", "etcd-s3-secret-key"),
    ],
)
def test_what_cannot_be_inherited_must_be_given(flavour, arguments, key):
    assert f"{key}: the other servers set it" in blockers(joining(flavour, arguments))
    assert joined(flavour, arguments, {key: "own"})[key] in ("own", ["own"])
    assert key not in joined(flavour, arguments, {key: ""})


def test_a_drop_in_counts():
    arguments = f"{VSPHERE} --kube-apiserver-arg a=b"
    assert joined("rke2", arguments, files=drop_in("kube-apiserver-arg+: [a=b]\nsever: new"))
    assert "set it" in blockers(joining("rke2", arguments, files=drop_in("kube-apiserver-arg: a=b", "unread.txt")))
    assert "have rancher-vsphere" in blockers(joining("rke2", VSPHERE, files=drop_in("cloud-provider-name: ''")))


@pytest.mark.parametrize(
    "base", [{"cni": "cilium"}, {"disable": "rke2-coredns"}, {"cloud-provider-name": "harvester"}, {"data-dir": "/a"}]
)
def test_a_server_brings_no_change_that_the_others_lack(base):
    assert f"{next(iter(base))}: the other servers" in blockers(joining("rke2", "", base))


def test_defaults_and_what_concerns_one_host_are_free():
    arguments = "--kubelet-arg v=2 --kube-proxy-extra-env A=b --etcd-snapshot-dir /a --etcd-snapshot-retention 9"
    base = {"cni": "canal", "disable": [], "prime": False, "etcd-snapshot-retention": 3, "etcd-s3": True}
    assert joined("rke2", arguments, base)["etcd-snapshot-retention"] == 3
    assert joined("rke2", f"{S3} --etcd-s3-secret-key ********", {"etcd-s3": False})
    # It selects no chart, and would rename the Node.
    assert "cloud-provider-name" not in joined("rke2", "--cloud-provider-name aws")


def test_the_data_directory_must_be_the_others_where_manifests_name_it():
    assert "data-dir: the other servers have /data" in blockers(joining("k3s", "-d /data"))
    assert joined("k3s", "-d /data", {"data-dir": "/data/"})
    assert joined("k3s", "-d /data --disable local-storage")


def test_where_the_servers_differ_the_user_chooses():
    assert "cp1 has none, cp2 has rancher-vsphere" in blockers(joining("rke2", "", second=VSPHERE))
    assert joined("rke2", "", {"cloud-provider-name": "rancher-vsphere"}, second=VSPHERE)
    assert "etcd-arg: the other servers set it" in blockers(joining("rke2", "", second="--etcd-arg a=b"))
    assert joined("rke2", "--disable a,b --cni canal", second="--disable b --disable a")


def test_a_cloud_provider_rules_out_an_external_address_and_is_kept():
    advice = "kubejoin_external_ip: RKE2 does not start with both this and a cloud provider. Fix: remove the external"
    assert advice in blockers(joining("rke2", VSPHERE, external_ip="192.0.2.1"))
    with pytest.raises(JoinError, match=advice):
        config(external_ip="192.0.2.1", distribution_config={"cloud-provider-name": "harvester"})
    assert "node-ip" not in joined("rke2", VSPHERE)


def test_an_agent_token_that_cannot_be_read_must_be_given():
    environment = {"K3S_AGENT_TOKEN": "********"}
    assert "agent-token: the other servers" in blockers(joining("k3s", "", environment=environment))
    assert joined("k3s", "", {"agent-token": "two"}, environment)["agent-token"] == "two"


def test_no_secret_leaves_a_servers_node():
    arguments = "--kube-apiserver-arg --a=hush --etcd-arg --b hush --etcd-s3-session-token --hush -t=hush"
    arguments += " --etcd-s3-proxy http://a:hush@b --etcd-s3-endpoint a:hush@b --vpn-auth hush --cni calico"
    flags = noted("rke2", arguments, {"RKE2_ETCD_EXTRA_ENV": "A=hush", "RKE2_OTHER": "hush"})["flags"]
    assert "hush" not in str(flags) and flags["cni"] == ["calico"]
    assert "etcd-s3-endpoint: the other servers set it" in blockers(joining("k3s", f"{S3} --etcd-s3-endpoint a:b@c"))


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
    [path] = DISTRIBUTIONS["k3s"].credentials.name_records("{{ a }}/../b")
    assert path.endswith("/secrets/%7B%7B%20a%20%7D%7D%2F..%2Fb.node-password.k3s")


def test_a_declared_version_names_its_distribution():
    assert CONFIG in written_files(user_data(kubernetes_version="v1.34.3+k3s1"))
    with pytest.raises(JoinError, match="is a release of k3s, not of rke2"):
        user_data(kubernetes_version="v1.34.3+k3s1", distribution="rke2")
    with pytest.raises(JoinError, match="give a token that expires"):
        user_data(kubernetes_version="v1.34.3+k3s1", token="password")


def test_dedicated_etcd_nodes_are_etcd():
    world = K3sWorld("--disable-etcd", labels=())
    world.nodes = [node(f"etcd{n}", f"10.0.0.1{n}", {ETCD_LABEL: "true"}) for n in (1, 2, 3)]
    assert not blockers(world.plan())
    world.nodes[0]["ready"] = False
    assert "the etcd member etcd1 at 10.0.0.11 is stale" in blockers(world.plan())


def test_the_rke2_providers_node_name_names_no_node():
    spec = {"agentConfig": {"nodeName": "prefix"}}
    manifest = {"apiVersion": "bootstrap.cluster.x-k8s.io/v1beta1", "kind": "RKE2Config", "metadata": {"name": "a"}}
    assert "prefix" not in str(manifests.settings(json.dumps({**manifest, "spec": spec}), "a", {}))


@pytest.mark.parametrize(
    "settings",
    [
        {"base": {"cloud-provider-name": "aws"}},
        {"base": {"node-name-from-cloud-provider-metadata": True}, "node_name": "wished"},
        {"files": drop_in("node-name-from-cloud-provider-metadata: true")},
    ],
)
def test_a_name_from_metadata_is_not_guessed(settings):
    planned = row(joining("rke2", "", **settings), "s2")
    assert not planned.problems and planned.name == "" and "RKE2 name the Node" in "".join(planned.notes)


def refused_agent(**changes):
    """The plan's row for an agent of ours that has lost its certificate."""
    world = K3sWorld("")
    world.groups = {"kube_control_plane": {"cp1": {}}, "kube_node": {"a1": {}}}
    world.nodes = [node("a1", "10.0.0.50", {"kubejoin.nodes/host": "a1"}, finished=True) | changes.pop("node", {})]
    ours = {"recorded_cluster": pki.authority(CA, "").pins[0], "paths": ["/etc/rancher/node/password"]}
    world.facts["a1"] = facts("a1", leftovers=["/var/lib/rancher/k3s/agent/kubelet.kubeconfig"], **ours | changes)
    return row(world.plan(), "a1")


def test_only_our_own_agent_gets_a_new_token():
    assert refused_agent().action.value == "new token"
    assert "correct the host's address" in str(refused_agent(ip="10.0.0.99").problems)
    assert refused_agent(recorded_cluster="").problems
    assert refused_agent(paths=[]).problems
    assert refused_agent(node={"labels": {}}).problems
    assert refused_agent(node={"leaving": True}).problems
    assert refused_agent(identity={"name": "other", "status": 401}).problems
