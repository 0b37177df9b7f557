"""OpenShift's objects on a real API server, and its configs under the real Ignition. No OpenShift takes part."""

import base64
import ipaddress
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests import openshift, support
from tests.lab.harness import image
from tests.lab.harness.clusters import Cluster
from tests.lab.harness.machines import until

CLIENT, SERVING = "kubernetes.io/kube-apiserver-client-kubelet", "kubernetes.io/kubelet-serving"
BOOTSTRAPPER = "--as system:serviceaccount:openshift-machine-config-operator:node-bootstrapper"
OWN_NAMES = [x509.DNSName("w1"), x509.IPAddress(ipaddress.ip_address("10.0.0.21"))]


def as_node(name):
    return f"--as system:node:{name} --as-group system:nodes"


@pytest.fixture(scope="module")
def with_openshifts_objects(lab):
    cluster = Cluster.found(lab, *lab.boot(cp1=11))
    cluster.kubectl("create namespace openshift-machine-api")
    data = json.dumps(openshift.pointer("worker"))
    cluster.kubectl(
        "-n openshift-machine-api create secret generic worker-user-data --from-file userData=/dev/stdin", data
    )
    cluster.kubectl(
        "create clusterrolebinding anyone --clusterrole system:node-bootstrapper --group system:authenticated"
    )
    return cluster


@pytest.fixture
def cluster(with_openshifts_objects):
    with_openshifts_objects.kubectl("delete csr,nodes --field-selector metadata.name!=cp1")
    return with_openshifts_objects


def file_request(
    cluster,
    title,
    node="w1",
    requester=BOOTSTRAPPER,
    signer=CLIENT,
    usage="client auth",
    names=(),
    group="system:nodes",
):
    attributes = ((x509.NameOID.ORGANIZATION_NAME, group), (x509.NameOID.COMMON_NAME, f"system:node:{node}"))
    builder = x509.CertificateSigningRequestBuilder(x509.Name([x509.NameAttribute(*each) for each in attributes]))
    if names:
        builder = builder.add_extension(x509.SubjectAlternativeName(names), False)
    pem = builder.sign(ec.generate_private_key(ec.SECP256R1()), hashes.SHA256()).public_bytes(
        serialization.Encoding.PEM
    )
    spec = {"request": openshift.encoded(pem), "signerName": signer, "usages": ["digital signature", *usage.split(",")]}
    resource = {
        "apiVersion": "certificates.k8s.io/v1",
        "kind": "CertificateSigningRequest",
        "metadata": {"name": title},
    }
    cluster.kubectl(f"create --validate=false {requester} -f -", json.dumps({**resource, "spec": spec}))


def approved(cluster):
    return {csr["metadata"]["name"] for csr in cluster.get("csr") if "Kubejoin" in str(csr["status"].get("conditions"))}


def test_exactly_the_hosts_own_requests_are_approved(cluster, controller):
    worker = {"via": "ignition", "node_ip": "10.0.0.21", "labels": {"node-role.kubernetes.io/infra": ""}}
    kubeconfig = str(cluster.admin.path("/etc/kubernetes/admin.conf"))
    controller.inventory(
        {}, {"w1": worker, "twin": {**worker, "node_ip": "10.0.0.22"}}, kubeconfig=kubeconfig, join_timeout="1m"
    )
    assert "Plan for the openshift cluster" in controller.join().succeeded().output
    assert image.ignition_findings((controller.output("w1") / "config.ign").read_text()) == ""
    assert controller.join().succeeded().changed == 0

    file_request(cluster, "requester", requester="--as someone")
    file_request(cluster, "name", node="stranger")
    file_request(cluster, "signer", signer="kubernetes.io/kube-apiserver-client")
    file_request(cluster, "usage", usage="client auth,server auth")
    file_request(cluster, "group", group="kubeadm:cluster-admins")
    file_request(cluster, "address", names=OWN_NAMES)
    file_request(cluster, "client")
    for title in ("twin-a", "twin-b"):
        file_request(cluster, title, node="twin")
    serving = {"requester": as_node("w1"), "signer": SERVING, "usage": "server auth", "names": OWN_NAMES}
    with ThreadPoolExecutor() as pool:
        running = pool.submit(controller.join)
        until(lambda: approved(cluster), "the client certificate")
        status = {"conditions": [{"type": "Ready", "status": "True"}]}
        cluster.kubectl(
            "create -f -",
            json.dumps({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "w1"}, "status": status}),
        )
        extra = x509.IPAddress(ipaddress.ip_address("10.0.0.1"))
        file_request(cluster, "serving-address", **{**serving, "names": [*OWN_NAMES, extra]})
        file_request(cluster, "serving-uri", **{**serving, "names": [x509.UniformResourceIdentifier("w1")]})
        file_request(cluster, "serving-requester", **{**serving, "requester": "--as someone --as-group system:nodes"})
        file_request(cluster, "serving-usage", **{**serving, "usage": "server auth,client auth"})
        file_request(cluster, "serving", **serving)
        running.result().failed_with(
            "twin: the requests twin-a, twin-b ask for this one name with different keys", "1 joined"
        )
    assert approved(cluster) == {"client", "serving"}
    assert "node-role.kubernetes.io/infra" in cluster.nodes()["w1"]["metadata"]["labels"]
    assert controller.join("--limit", "w1").succeeded().changed == 0


def test_the_guides_inventory(cluster, controller):
    (controller.folder / "auth").mkdir()
    shutil.copy(cluster.admin.path("/etc/kubernetes/admin.conf"), controller.folder / "auth/kubeconfig")
    (controller.folder / "guide").write_text(support.blocks("docs/openshift.md", "ini")[0])
    controller.inventory({}, {})
    controller.join("-i", "guide").succeeded()
    assert image.ignition_findings((controller.output("w4") / "config.ign").read_text()) == ""


def test_the_platform_is_read_from_the_cluster(cluster, controller):
    group, schema = "config.openshift.io", {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    definition = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"infrastructures.{group}"},
        "spec": {
            "group": group,
            "scope": "Cluster",
            "names": {"kind": "Infrastructure", "plural": "infrastructures"},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}],
        },
    }
    infrastructure = {"apiVersion": f"{group}/v1", "kind": "Infrastructure", "metadata": {"name": "cluster"}}
    kubeconfig = str(cluster.admin.path("/etc/kubernetes/admin.conf"))
    worker, name = {"via": "ignition", "node_ip": "10.0.0.25"}, "ip-10-0-0-25.ec2.internal"
    cluster.kubectl("create -f -", json.dumps(definition))
    try:
        cluster.kubectl(f"wait --for condition=Established crd/infrastructures.{group}")
        cluster.kubectl("create -f -", json.dumps({**infrastructure, "status": {"platformStatus": {"type": "AWS"}}}))
        controller.inventory({}, {"w5": worker}, kubeconfig=kubeconfig)
        controller.join().failed_with("w5: kubejoin_node_name: on AWS the kubelet")
        controller.inventory({}, {"w5": {**worker, "node_name": name}}, kubeconfig=kubeconfig)
        controller.join().succeeded()
    finally:
        cluster.kubectl(f"delete crd infrastructures.{group}")


def test_what_openshift_cannot_do_is_refused(cluster, controller):
    boot = {"via": "ignition", "node_ip": "10.0.0.30"}
    workers = {"ssh": {}, "token": {**boot, "token": support.TOKEN}, "args": {**boot, "kubelet_args": {"v": 2}}}
    controller.inventory({"master": boot}, workers, kubeconfig=str(cluster.admin.path("/etc/kubernetes/admin.conf")))
    controller.join().failed_with(
        "master: OpenShift's own operators add control planes",
        "ssh: kubejoin_via: an OpenShift node can only be made by booting it",
        "token: kubejoin_token: OpenShift has no join secrets",
        "args: kubejoin_kubelet_args: the machine-config-operator decides",
    )
    controller.play("kubejoin.nodes.remove_nodes", "-e", "kubejoin_remove=master").failed_with(
        "operators remove control planes"
    )
    controller.update("-e", "kubejoin_upgrade=1.35.0").failed_with("`oc adm upgrade`")


def test_a_rendered_pool_applies_and_the_hosts_own_files_win(cluster, controller, tmp_path):
    shutil.copytree(support.ROOT / "docs/examples/machine-config", tmp_path, dirs_exist_ok=True)
    openshift.run_module(
        tmp_path,
        "machine_config",
        {"src": "manifests", "templates": "templates", "pull_secret": "pull-secret.yaml", "dest": "out"},
    )
    [rendered] = tmp_path.glob("out/machine-configs/*")
    # A config server too answers in the spec that the machine asks for.
    served = json.dumps(yaml.safe_load(rendered.read_text())["spec"]["config"]).replace("3.5.0", "3.3.0")
    assert image.ignition_findings(served) == ""

    mine = {"via": "ignition", "node_ip": "10.0.0.23", "files": [{"path": "/etc/motd", "content": "mine"}]}
    controller.inventory({}, {"w3": mine}, kubeconfig=str(cluster.admin.path("/etc/kubernetes/admin.conf")))
    controller.join().succeeded()
    config = json.loads((controller.output("w3") / "config.ign").read_text())
    config["ignition"]["config"]["merge"][0]["source"] = f"data:,{quote(served)}"
    image.apply_ignition(support.write_json(tmp_path / "config.ign", config), root := tmp_path / "root", tmp_path)
    assert [(root / "etc" / name).read_text() for name in ("motd", "hostname", "cluster-dns")] == [
        "mine",
        "w3\n",
        "172.30.0.10",
    ]
    assert (root / "var/lib/kubelet/config.json").read_text() == '{"auths":{"example.com":{"auth":"bWFkZTp1cA=="}}}\n'
    assert "api-int.example.com" in (root / "etc/systemd/system/hello.service").read_text()


def test_an_edited_bootstrap_config_applies(lab, tmp_path):
    folder, root = openshift.install_directory(tmp_path / "install"), tmp_path / "root"
    openshift.run_module(tmp_path, "bootstrap_ignition", {"path": "install", "private": ["10.0.0.2"]})[0].succeeded()
    image.apply_ignition(folder / "bootstrap.ign", root, tmp_path)
    assert (root / openshift.INFRASTRUCTURE[1:]).read_text().count("10.0.0.2") == 2
    certificate = root / "opt/openshift/tls/machine-config-server.crt"
    (tmp_path / "root.crt").write_text(support.key_pair("root-ca").certificate)
    for name in (("-verify_ip", "10.0.0.2"), ("-verify_hostname", "api-int.example.com")):
        assert "OK" in image.run(
            "openssl", "verify", "-CAfile", tmp_path / "root.crt", "-purpose", "sslserver", *name, certificate
        )
    for path, key, expected in (
        (openshift.TLS_SECRET, "tls.crt", certificate),
        (openshift.USER_DATA.format("worker"), "userData", folder / "worker.ign"),
    ):
        assert base64.b64decode(yaml.safe_load((root / path[1:]).read_text())["data"][key]) == expected.read_bytes()
