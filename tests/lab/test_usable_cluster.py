"""From bare hosts to a cluster that can be used: the virtual address, manifests, registries, and mistakes."""

import hashlib
import json
import shutil
import subprocess
import time

import pytest

from tests import support
from tests.lab import demo, secrets
from tests.lab.harness import image, rancher, repository
from tests.lab.harness.clusters import ENDPOINT, Cluster, cluster_documents, network_plugin
from tests.lab.harness.machines import until
from tests.lab.harness.registry import PASSWORD, registry_settings

CREATE = ("-e", "kubejoin_create=cp1")
VIP = "10.77.0.100"
CONFIG_MAP = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "fetched"}, "data": {"a": "b"}}


def documents(**cluster):
    """With no endpoint of their own."""
    found = cluster_documents(**cluster)
    del found[1]["controlPlaneEndpoint"]
    return found


def holders(lab, *names):
    return [name for name in names if VIP in lab.machines[name].sh("ip address")]


def answers(lab):
    command = [*lab.as_controller, "curl", "-skfm", "1", "--noproxy", "*", f"https://{VIP}:6443/readyz"]
    return subprocess.run(command, capture_output=True).returncode == 0


def without_keepalived(machine):
    """With Debian's package on offer, in place of Debian's archive."""
    deb, folder = image.package("keepalived"), machine.path("/srv/debs")
    folder.mkdir()
    shutil.copy(deb, folder / "a.deb")
    sums = f"Filename: ./a.deb\nSize: {deb.stat().st_size}\nSHA256: {hashlib.sha256(deb.read_bytes()).hexdigest()}\n"
    machine.write("/srv/debs/Packages", image.run("dpkg-deb", "-f", deb) + sums)
    machine.sh("dpkg --remove keepalived; rm -f /etc/apt/sources.list.d/*")
    machine.write("/etc/apt/sources.list", "deb [trusted=yes] file:/srv/debs ./\n")


@pytest.mark.slow
def test_one_command_makes_a_cluster_whose_address_outlasts_its_holder(lab, controller):
    lab.clear()
    first, second, _, _, newer = lab.boot(cp1=11, cp2=12, cp3=13, w1=21, w2=22)
    without_keepalived(second)
    repository.use_containerd_2(newer)
    support.write_json(controller.folder / "network.json", network_plugin())
    lab.machines["lb"].write("/srv/fetched.json", json.dumps(CONFIG_MAP))
    remote = {
        "url": f"{rancher.MIRROR}/fetched.json",
        "sha256": hashlib.sha256(json.dumps(CONFIG_MAP).encode()).hexdigest(),
    }
    control_planes, workers = {"cp1": {}, "cp2": {"prepare": True}, "cp3": {}}, {"w1": {}, "w2": {}}
    common = {"distribution_config": documents(), **registry_settings(lab)}
    controller.inventory(control_planes, workers, vip=True, endpoint=VIP, manifests=["network.json", remote], **common)

    for endpoint, cause in (
        ("10.77.0.10", "another machine answers"),
        (first.ip, "own address"),
        ("10.9.0.1", "not on"),
        ("10.77.0.255", "last address"),
    ):
        controller.join(*CREATE, "--check", "-e", f"kubejoin_endpoint={endpoint}").failed_with(cause)
    run = controller.join(*CREATE, "-vvv").succeeded()
    cluster = Cluster(lab, second)
    assert "5 joined" in run.output and demo.get_nodes(lab, controller.output("")).count(" Ready ") == 5
    assert cluster.voters() == set(control_planes) and holders(lab, *control_planes) == ["cp1"]
    assert "kubejoin" in cluster.kubectl("get configmap fetched -o yaml --show-managed-fields")
    secrets.assert_none_in(run.output, [PASSWORD])
    for name in workers:
        cluster.run_pod(name, name, containers=[{"name": "app", "image": "images.example.com/team/app:1"}])
        assert lab.machines[name].sh("stat -c %a /etc/containerd/config.toml") == "600\n"

    first.power_off()
    # Its network outlives a container, and would go on answering.
    image.run("ip", "-n", lab.switch, "link", "set", "v11", "down")
    lost = time.monotonic()
    until(lambda: answers(lab), "another holder", 30)
    assert time.monotonic() - lost < 10
    [heir] = holders(lab, "cp2", "cp3")

    # From here on, no variable names the address.
    lab.boot(cp1=11)
    cluster.miss("cp1")
    controller.inventory(control_planes, workers, **common)
    replaced = controller.join("-e", "kubejoin_replace=cp1").succeeded()
    assert "does not read" not in replaced.output and holders(lab, *control_planes) == [heir]

    cluster.admin = lab.machines["cp1"]
    controller.remove(heir).succeeded()
    assert answers(lab) and len(holders(lab, *control_planes)) == 1 and holders(lab, heir) == []
    assert not lab.machines[heir].succeeds("pgrep keepalived")
    assert controller.join("--limit", "w1,w2,cp1").succeeded().changed == 0


def test_a_founding_is_finished_once_its_endpoint_and_manifests_are_corrected(lab, controller):
    lab.clear()
    [first] = lab.boot(cp1=11)
    lab.machines["lb"].sh("systemctl stop mute; systemd-run --collect -u mute python3 -m http.server -d /srv 8444")
    init = {"timeouts": {"kubernetesAPICall": "8s"}}
    config = documents(init=init, encryptionAlgorithm="ECDSA-P256")
    controller.inventory({"cp1": {}}, {}, distribution_config=config, manifests=["network.json"])
    support.write_json(controller.folder / "network.json", {**network_plugin(), "spek": {}})

    def found(endpoint, *more):
        return controller.join(*CREATE, "-e", f"kubejoin_endpoint={endpoint}", *more)

    found("10.77.0.10:6443", "--check").failed_with("kubejoin_endpoint: 10.77.0.10:6443 refuses connections")
    found("10.77.0.11:8443", "--check").failed_with("the API server will listen on 6443")
    found("10.77.0.10:8444").failed_with("the endpoint 10.77.0.10:8444 does not lead to it")
    found(ENDPOINT).failed_with("apply manifests[0]", "spek")
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "stringData": {"pin": 987654321}}
    support.write_json(controller.folder / "network.json", secret)
    assert "987654321" not in found(ENDPOINT).failed_with("stringData.pin").output
    support.write_json(controller.folder / "network.json", network_plugin())
    found(ENDPOINT).succeeded()
    assert demo.get_nodes(lab, controller.output("")).count(" Ready ") == 1
    assert first.sh("grep -L 'EC PRIVATE' /etc/kubernetes/pki/{,etcd/}*.key || :") == ""

    # Applied once.
    Cluster(lab, first).kubectl("-n kube-system delete daemonset network")
    assert found(ENDPOINT).succeeded().changed == 0

    shutil.rmtree(controller.output(""))
    assert controller.play("kubejoin.nodes.get_kubeconfig", "--check").succeeded().changed == 1
    assert not controller.output("").exists()
    secrets.assert_none_in(controller.play("kubejoin.nodes.get_kubeconfig", "-vvv").succeeded().output, [])
    assert "cp1" in demo.get_nodes(lab, controller.output(""))
    assert controller.play("kubejoin.nodes.get_kubeconfig").succeeded().changed == 0


@pytest.mark.slow
def test_the_address_and_the_manifests_at_first_boot_beside_another_cluster(lab, controller):
    lab.clear()
    # Another cluster's holder, with the same router id and a higher address.
    [neighbour] = lab.boot(other=99)
    vrrp = "state MASTER\ninterface eth0\nvirtual_router_id 100\nvirtual_ipaddress {\n10.77.1.100/32\n}"
    neighbour.write(
        "/root/k.conf", f"vrrp_instance a {{\n{vrrp}\nauthentication {{\nauth_type PASS\nauth_pass other\n}}\n}}\n"
    )
    neighbour.sh("systemd-run keepalived -n -f /root/k.conf")
    support.write_json(controller.folder / "network.json", network_plugin())
    settings = {"via": "cloud-init", "vip": True, "endpoint": VIP, "kubernetes_version": "v1.34.3"}
    settings |= {"distribution_config": documents(), "manifests": ["network.json"], "embed_lasting_secrets": True}
    controller.inventory({"cp1": {}, "cp2": {}}, {}, **settings)
    controller.join(*CREATE).succeeded()
    for machine in [lab.boot_from(controller.output(f"cp{n}"), f"cp{n}", 10 + n) for n in (1, 2)]:
        machine.assert_joined()
    finishing = ("-e", "kubejoin_kubeconfig=kubejoin-out/admin.conf", "-e", "kubejoin_wait_for_first_boot=true")
    assert "2 joined" in controller.join(*finishing).succeeded().output
    assert holders(lab, "cp1", "cp2") == ["cp1"] and "10.77.1.100" in neighbour.sh("ip address")
    assert demo.get_nodes(lab, controller.output("")).count(" Ready ") == 2
