"""Stale inventories and failed logins: nothing is destroyed unless it is the host that the user named."""

import pytest

from tests.lab.harness.killing import CERTIFICATE

KUBELET_CONF = "/etc/kubernetes/kubelet.conf"


def with_kubeconfig(cluster, controller):
    (controller.folder / "admin.conf").write_text(cluster.admin.path("/etc/kubernetes/admin.conf").read_text())
    return "-e", "kubejoin_kubeconfig=admin.conf"


@pytest.mark.parametrize("joined_by", ["us", "kubeadm"])
def test_a_dead_hosts_address_leads_to_another_node_that_has_no_certificate(lab, cluster, controller, joined_by):
    if joined_by == "us":
        _, w3 = lab.boot(w2=22, w3=23)
        controller.inventory({"cp1": {}}, {"w2": {}, "w3": {}})
        controller.join().succeeded()
    else:
        _, w3 = cluster.add(w2=22, w3=23)
    lab.destroy("w2")
    w3.sh("systemctl stop kubelet; rm /var/lib/kubelet/pki/kubelet-client-*")
    cluster.miss("w2", "w3")
    before = w3.path(KUBELET_CONF).read_text()

    for others in ({"w3": {}}, {}):
        controller.inventory({"cp1": {}}, {"w2": {"machine": "w3"}, **others})
        controller.join("-e", "kubejoin_replace=w2", "--limit", "w2").failed_with("w2: the machine", "w3")
        controller.remove("w2").failed_with("w2: the machine", "w3")
    # Its address alone gives it away.
    w3.sh("python3 -c 'import socket; socket.sethostname(\"localhost\")'; rm /var/lib/kubelet/kubeadm-flags.env")
    controller.join("-e", "kubejoin_replace=w2", "-e", "kubejoin_node_name=w2").failed_with("w2: the machine", "w3")
    assert w3.path(KUBELET_CONF).read_text() == before and cluster.nodes().keys() == {"cp1", "w2", "w3"}


def test_control_planes_that_are_swapped_expired_or_listed_by_their_full_name(lab, cluster, controller):
    cp2, cp3 = cluster.add(cp2=12, cp3=13)
    cluster.expire_certificate(cp3)
    controller.inventory({"cp1": {}, "cp2": {"machine": "cp3"}, "cp3": {"machine": "cp2"}}, {})
    for ready in (True, False):
        if not ready:
            cp2.sh("systemctl stop kubelet")
            cluster.miss("cp2")
        controller.remove("cp2").failed_with("cp2: the machine", "cp3")
    # With its Node gone, only the member at the machine's address was left to go by.
    cluster.kubectl("delete node cp2 cp3")
    controller.remove("cp2").failed_with("cp2: the machine", "cp3")
    assert cluster.voters() == {"cp1", "cp2", "cp3"} and cp3.path("/var/lib/etcd/member").exists()

    cp2.sh("systemctl start kubelet")
    cluster.await_ready("cp2")
    labels = {"node-role.kubernetes.io/control-plane": ""}
    cluster.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "cp3", "labels": labels}})
    # A silent SSH port is no death while the member answers.
    cp3.sh("iptables -A INPUT -p tcp --dport 22 -j REJECT --reject-with icmp-host-unreachable")
    controller.inventory({"cp1": {}, "cp2": {}, "cp3": {"node_name": "cp3"}}, {})
    controller.remove("cp3").failed_with("etcd member cp3 is alive")

    cp3.power_off()
    controller.inventory({"cp1": {}, "cp2": {}, "cp3.lab.test": {}}, {})
    controller.remove("cp3.lab.test").failed_with("cp3.lab.test:", "kubejoin_node_name to cp3")
    assert cluster.voters() == {"cp1", "cp2", "cp3"}
    controller.remove("cp3.lab.test", "-e", "kubejoin_node_name=cp3").succeeded()
    assert cluster.voters() == cluster.nodes().keys() == {"cp1", "cp2"}


def test_an_expired_certificate_still_says_whose_machine_it_is(cluster, controller):
    [w1] = cluster.add(w1=21)
    cluster.expire_certificate(w1)
    controller.inventory({"cp1": {}}, {"w1": {}})
    controller.remove("w1").succeeded()
    assert "w1" not in cluster.nodes() and w1.private_keys() == []


def test_a_failed_login_is_no_death(lab, cluster, controller):
    [w1] = cluster.add(w1=21)
    w1.sh("useradd -m ops; cp -r ~root/.ssh ~ops; chown -R ops ~ops; echo 'ops ALL=ALL' >>/etc/sudoers")
    logins = {"ops": "sudo password", "nobody-here": "Permission denied"}
    for user, error in logins.items():
        controller.inventory({"cp1": {}}, {"w1": {"ansible_user": user}})
        controller.remove("w1").failed_with("w1:", error)
    w1.sh("systemctl stop kubelet")
    cluster.miss("w1")
    for user, error in logins.items():
        controller.inventory({"cp1": {}}, {"w1": {"ansible_user": user}})
        controller.remove("w1").failed_with("w1:", error)
    assert "w1" in cluster.nodes() and not cluster.is_cordoned("w1")


def test_a_ready_node_goes_only_on_proof(lab, cluster, controller):
    cluster.add(w2=22)
    kubeconfig = with_kubeconfig(cluster, controller)
    # Another cluster's inventory.
    for entry in ({"ansible_host": "10.77.0.99"}, {"ansible_host": "10.77.0.99", "via": "cloud-init"}):
        controller.inventory({}, {"w2": entry})
        controller.remove("w2", *kubeconfig).failed_with("w2:", "10.77.0.22")
    # Unreachable, at the right address.
    lab.machines["w2"].sh("systemctl stop ssh.service ssh.socket || :")
    controller.inventory({}, {"w2": {}})
    controller.remove("w2", *kubeconfig).failed_with("w2 is Ready")
    controller.inventory({}, {"w2": {"via": "cloud-init"}})
    controller.remove("w2", *kubeconfig).failed_with("w2 is Ready", "kubejoin_node_name")
    assert "w2" in cluster.ready() and not cluster.is_cordoned("w2")
    controller.remove("w2", *kubeconfig, "-e", "kubejoin_node_name=w2").succeeded()
    assert "w2" not in cluster.nodes()


def test_an_address_alone_does_not_make_a_node_the_named_host(cluster, controller):
    [w3] = cluster.add(w3=23)
    controller.inventory({"cp1": {}}, {"w2": {"machine": "w3"}})
    controller.remove("w2").failed_with("kubejoin_node_name to w3")
    assert "w3" in cluster.ready() and w3.succeeds(f"test -e {CERTIFICATE}")
    controller.remove("w2", "-e", "kubejoin_node_name=w3").succeeded()
    assert "w3" not in cluster.nodes()


def test_a_clone_is_replaced_and_the_original_is_not_touched(lab, cluster, controller):
    [original], [clone] = cluster.add(w1=21), lab.boot(w2=22)
    clone.sh("systemctl stop kubelet")
    for path in (KUBELET_CONF, "/etc/kubernetes/pki/ca.crt", CERTIFICATE):
        clone.write(path, original.sh(f"cat {path}"), 0o600)
    uid = cluster.nodes()["w1"]["metadata"]["uid"]
    controller.inventory({"cp1": {}}, {"w1": {}, "w2": {}})
    controller.join("-e", "kubejoin_replace=w2").succeeded()
    assert cluster.ready() == {"cp1", "w1", "w2"} and cluster.nodes()["w1"]["metadata"]["uid"] == uid


def test_a_control_plane_is_known_by_its_files_whatever_its_group(cluster, controller):
    kubeconfig = with_kubeconfig(cluster, controller)
    cluster.kubectl("delete node cp1")
    controller.inventory({}, {"cp1": {}})
    controller.remove("cp1", *kubeconfig).failed_with("etcd can only be reached on a control plane")
    assert cluster.admin.path("/etc/kubernetes/pki/ca.key").exists()
