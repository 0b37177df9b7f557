"""Findings on real hosts, and networks out of the ordinary."""

import pytest
import yaml

from tests.lab.harness import image
from tests.lab.harness.clusters import ENDPOINT, Cluster

AUDIT_POLICY = "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: None}]\n"
FAULTS = {
    "nat": (
        "sysctl net.ipv4.conf.all.arp_ignore=1; ip address add 10.77.0.11/32 dev lo",
        "its address 10.77.0.11 is also that of cp1",
    ),
    "proxy": (
        "echo https_proxy=http://ops:hunter2@10.77.0.10:9 >>/etc/environment",
        "its proxy would catch the traffic to 10.77.0.10",
    ),
    "runtime": (
        "sed -i '1a disabled_plugins = [\"io.containerd.grpc.v1.cri\"]' /etc/containerd/config.toml; "
        "systemctl restart containerd",
        "containerd has its CRI plugin disabled",
    ),
    "cgroups": (
        "containerd config default | sed 's/SystemdCgroup = false/SystemdCgroup = true/' >/etc/containerd/config.toml; "
        "systemctl restart containerd",
        "containerd uses the cgroup driver systemd, and the kubelet cgroupfs",
    ),
    "runtimes": (
        "mkdir /run/crio; systemd-run systemd-socket-activate -l /run/crio/crio.sock --accept true",
        "several container runtimes answer",
    ),
    "swap": ("echo /swapfile none swap sw 0 0 >/etc/fstab", "swap will be on after the next boot"),
    "forwarding": ("sysctl net.ipv4.ip_forward=0", "IPv4 forwarding is off"),
    "port": ("systemd-run systemd-socket-activate -l 10250 --accept true", "port 10250 is in use"),
    "program": ("rm /usr/bin/curl", "curl is not installed"),
    "filtered": ("ip route add blackhole 10.77.0.10", f"from this host, {ENDPOINT} has no route"),
}


@pytest.mark.slow
def test_findings(lab, controller):
    lab.clear()
    [first] = lab.boot(cp1=11)
    first.write("/etc/audit.yaml", AUDIT_POLICY)
    volume = {"name": "audit", "hostPath": "/etc/audit.yaml", "mountPath": "/audit.yaml", "pathType": "File"}
    api_server = {"extraArgs": [{"name": "audit-policy-file", "value": "/audit.yaml"}], "extraVolumes": [volume]}
    cluster = Cluster.found(lab, first, apiServer=api_server, certificatesDir="/etc/kubernetes/ssl")
    *machines, second, looped, uncertified = lab.boot(
        **{name: 31 + n for n, name in enumerate(FAULTS)}, cp2=12, cp3=13, name=21
    )
    for machine in machines:
        machine.sh(FAULTS[machine.name][0])
    looped.sh("sysctl net.ipv4.conf.all.arp_ignore=1; ip route add local 10.77.0.10 dev lo")
    uncertified.sh("echo 10.77.0.10 other.lab >>/etc/hosts")
    by_name = {"registration_method": "address", "registration_address": "other.lab"}
    controller.inventory({"cp1": {}, "cp2": {}, "cp3": {}}, {**{name: {} for name in FAULTS}, "name": by_name})
    run = controller.join("--check", "-vvvv").failed_with(
        *(f"{name}: {message}" for name, (_, message) in FAULTS.items()),
        "cp2, cp3: lacks /etc/audit.yaml, which the API server reads",
        f"cp3: from this host, {ENDPOINT} leads back to the host itself",
        "name: from this host, other.lab:8443 is not in the API server's certificate",
    )
    assert "hunter2" not in run.output
    lab.destroy(*FAULTS, "cp3")

    # Its own certificatesDir, lost+found, a second interface, and Kubespray's `ip`.
    second.sh("mkdir -p /var/lib/etcd/lost+found")
    image.run(
        "ip",
        "-n",
        lab.switch,
        *f"link add second master br0 up type veth peer name eth1 netns {uncertified.id}".split(),
    )
    uncertified.sh("ip link set eth1 up; ip address add 10.78.0.21/24 dev eth1")
    for machine in (first, second):
        machine.sh(f"ip address add 10.78.0.{machine.number}/24 dev eth0")
    controller.inventory(
        {"cp1": {}, "cp2": {"files": [{"path": "/etc/audit.yaml", "content": AUDIT_POLICY}]}}, {"name": {}}
    )
    (controller.folder / "host_vars").mkdir()
    (controller.folder / "host_vars/name.yml").write_text("ip: 10.78.0.21")
    second.sh("touch /usr/libexec/kubernetes")
    controller.join("--limit", "cp2").failed_with("the controller manager needs /usr/libexec/kubernetes/")
    assert cluster.voters() == {"cp1"}
    second.sh("rm /usr/libexec/kubernetes")
    assert "holds lost+found" in controller.join().succeeded().output
    assert cluster.voters() == {"cp1", "cp2"} and second.path("/etc/kubernetes/ssl/ca.key").exists()
    assert cluster.nodes()["name"]["status"]["addresses"][0]["address"] == "10.78.0.21"

    # A kubelet that exits says why only in its journal.
    lab.boot(broken=22)
    base = {"timeouts": {"kubeletHealthCheck": "5s"}}
    controller.inventory({"cp1": {}}, {"broken": {"kubelet_args": {"no-such-flag": 1}, "distribution_config": base}})
    controller.join().failed_with("unknown flag: --no-such-flag")


@pytest.mark.slow
def test_a_cluster_that_is_closed_to_anonymous_readers(lab, controller):
    lab.clear()
    first, _, _, _ = lab.boot(cp1=11, cp2=12, w1=21, w2=22)
    health = [{"path": path} for path in ("/livez", "/readyz", "/healthz")]
    header = {"apiVersion": "apiserver.config.k8s.io/v1beta1", "kind": "AuthenticationConfiguration"}
    file = {
        "path": "/etc/kubernetes/pki/auth.yaml",
        "content": yaml.safe_dump({**header, "anonymous": {"enabled": True, "conditions": health}}),
    }
    first.write(*file.values())
    cluster = Cluster.found(
        lab, first, apiServer={"extraArgs": [{"name": "authentication-config", "value": file["path"]}]}
    )
    controller.inventory({"cp1": {}, "cp2": {"files": [file]}}, {"w1": {}}, join_timeout="2m")
    assert "anonymous readers, so it joins by file" in controller.join().succeeded().output
    assert cluster.ready() == {"cp1", "cp2", "w1"}

    # As Kubespray's hardening leaves it.
    cluster.kubectl("-n kube-public delete rolebinding kubeadm:bootstrap-signer-clusterinfo")
    controller.inventory({"cp1": {}}, {"w2": {}}, join_timeout="2m")
    assert "cluster-info is closed" in controller.join().succeeded().output
    assert "w2" in cluster.ready() and not cluster.secrets()


@pytest.mark.slow
def test_ipv6_only(lab, controller):
    lab.clear()
    first, _, worker = lab.boot(cp1=14, cp2=15, w1=21)
    init = {"localAPIEndpoint": {"advertiseAddress": first.ipv6}}
    init["nodeRegistration"] = {"kubeletExtraArgs": [{"name": "node-ip", "value": first.ipv6}]}
    networking = {"serviceSubnet": "fd96::/112"}
    cluster = Cluster.found(lab, first, init=init, controlPlaneEndpoint="[fd77::10]:8443", networking=networking)
    worker.sh(f"ip address del {worker.ip}/24 dev eth0")
    controller.inventory(
        {"cp1": {}, "cp2": {}}, {"w1": {"ansible_host": worker.ipv6, "registration_method": "internal-first"}}
    )
    assert "[fd77::14]:6443" in controller.join().succeeded().row("w1")
    assert {node["status"]["addresses"][0]["address"] for node in cluster.nodes().values()} == {
        "fd77::14",
        "fd77::15",
        "fd77::21",
    }
    assert cluster.voters() == {"cp1", "cp2"}
    assert (
        yaml.safe_load(worker.sh("cat /etc/kubernetes/kubelet.conf"))["clusters"][0]["cluster"]["server"]
        == "https://[fd77::10]:8443"
    )
