"""The oldest supported Kubernetes and Python, with etcd outside the cluster."""

import shutil

import pytest

from tests import conda
from tests.lab.harness import image
from tests.lab.harness.clusters import Cluster
from tests.lab.harness.killing import WORKER_STAGES, arm
from tests.lab.harness.machines import until

pytestmark = pytest.mark.slow
OLDEST = "1.30.3"
CRI_SOCKET = "kubeadm.alpha.kubernetes.io/cri-socket"
PKI = "/etc/kubernetes/pki"
# kubeadm 1.30 runs crictl, which neither Debian nor conda-forge has. The images that it would pull are there.
CRICTL_STAND_IN = "#!/bin/sh\nexec ctr version >/dev/null\n"


def start_etcd(server, first):
    first.sh(
        f"for n in etcd-ca apiserver-etcd-client; do kubeadm init phase certs $n --kubernetes-version {OLDEST}; done"
    )
    shutil.copytree(first.path(f"{PKI}/etcd"), server.path(f"{PKI}/etcd"))
    first.path(f"{PKI}/etcd/ca.key").unlink()
    server.sh(f"kubeadm init phase certs etcd-server --kubernetes-version {OLDEST}")
    url = f"https://{server.ip}:2379"
    tls = f"--cert-file {PKI}/etcd/server.crt --key-file {PKI}/etcd/server.key --trusted-ca-file {PKI}/etcd/ca.crt"
    server.sh(f"systemd-run etcd --data-dir /root/etcd --listen-client-urls {url} --advertise-client-urls {url} {tls}")
    pair = {"certFile": f"{PKI}/apiserver-etcd-client.crt", "keyFile": f"{PKI}/apiserver-etcd-client.key"}
    return {"external": {"endpoints": [url], "caFile": f"{PKI}/etcd/ca.crt", **pair}}


def boot(lab, seed=None, **numbers):
    machines = (
        [lab.boot_from(seed, name, n, OLDEST) for name, n in numbers.items()] if seed else lab.boot(OLDEST, **numbers)
    )
    for machine in machines:
        machine.write("/usr/local/bin/crictl", CRICTL_STAND_IN, 0o755)
    return machines


def test_control_planes_and_workers_join_and_leave(lab, controller):
    first, second, server, worker = boot(lab, cp1=11, cp2=12, etcd=20, w1=21)
    cluster = Cluster.found(lab, first, OLDEST, etcd=start_etcd(server, first))
    first_boot = {"via": "cloud-init"}
    python = image.cached("python-3.9", "", lambda to: conda.install(["python=3.9"], to))
    for machine in (first, second, worker):
        image.run("cp", "-a", python, machine.path("/opt/python"))
    oldest = {"ansible_python_interpreter": "/opt/python/bin/python3.9"}
    controller.inventory({"cp1": oldest, "cp2": oldest, "cp3": first_boot}, {"w1": oldest, "w2": first_boot})
    arm(worker, **WORKER_STAGES["after-kubelet"])
    controller.join().failed_with("1 joined", "1 failed")
    until(lambda: "w1" in cluster.nodes(), "the kubelet to register")
    cluster.kubectl(f"annotate node w1 {CRI_SOCKET}-")
    assert controller.join().succeeded().row("w1").startswith("w1 worker resume")
    assert cluster.nodes()["w1"]["metadata"]["annotations"][CRI_SOCKET].endswith("/containerd.sock")
    for machine in (*boot(lab, controller.output("cp3"), cp3=13), *boot(lab, controller.output("w2"), w2=22)):
        machine.assert_joined()
    controller.join("-e", "kubejoin_wait_for_first_boot=true").succeeded()
    assert cluster.ready() == {"cp1", "cp2", "cp3", "w1", "w2"} and not cluster.secrets()
    assert {node["status"]["nodeInfo"]["kubeletVersion"][:5] for node in cluster.nodes().values()} == {"v1.30"}
    assert not second.path("/etc/kubernetes/manifests/etcd.yaml").exists()
    assert controller.join().succeeded().changed == 0

    controller.play("kubejoin.nodes.remove_nodes", "-e", "kubejoin_remove=cp2").succeeded()
    assert "cp2" not in cluster.nodes() and not second.path(f"{PKI}/ca.key").exists()
