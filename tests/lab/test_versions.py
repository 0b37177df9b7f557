"""The oldest supported Kubernetes and Python, with etcd outside the cluster."""

from tests import conda
from tests.lab.harness import image
from tests.lab.harness.clusters import PKI, Cluster, external_etcd
from tests.lab.harness.killing import WORKER_STAGES, arm
from tests.lab.harness.machines import OLDEST, until

CRI_SOCKET = "kubeadm.alpha.kubernetes.io/cri-socket"


def test_control_planes_and_workers_join_and_leave(lab, controller):
    first, second, server, worker = lab.boot(OLDEST, cp1=11, cp2=12, etcd=20, w1=21)
    cluster = Cluster.found(lab, first, OLDEST, etcd=external_etcd(server, first, OLDEST))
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
    for machine in [lab.boot_from(controller.output(name), name, n, OLDEST) for name, n in (("cp3", 13), ("w2", 22))]:
        machine.assert_joined()
    controller.join("-e", "kubejoin_wait_for_first_boot=true").succeeded()
    assert cluster.ready() == {"cp1", "cp2", "cp3", "w1", "w2"} and not cluster.secrets()
    assert {node["status"]["nodeInfo"]["kubeletVersion"][:5] for node in cluster.nodes().values()} == {"v1.30"}
    assert not second.path("/etc/kubernetes/manifests/etcd.yaml").exists()
    assert controller.join().succeeded().changed == 0
    controller.status()[0].succeeded()
    assert controller.update("--limit", "w1", "-e", '{"kubejoin_kubelet_args": {"v": 2}}').succeeded().changed

    controller.play("kubejoin.nodes.remove_nodes", "-e", "kubejoin_remove=cp2").succeeded()
    assert "cp2" not in cluster.nodes() and not second.path(f"{PKI}/ca.key").exists()
