"""A pod's status may show an error for a minute after its cause has gone. Such a node still joins."""

import json
import time

import pytest

from tests.lab.harness.clusters import IDLE_IMAGE, JOIN, UPDATE
from tests.lab.harness.machines import until
from tests.lab.harness.registry import REGISTRY, registry_settings

pytestmark = pytest.mark.slow
AWAIT_GO = "until [ -e /lab/go ]; do busybox sleep 1; done"


def run_on_w1(cluster, name, script, image=IDLE_IMAGE, first=":"):
    """A DaemonSet of the network, whose containers share the host's /run/lab."""
    mounts = [{"name": "run", "mountPath": "/lab"}]

    def container(script):
        return {"image": image, "command": ["busybox", "sh", "-c", script], "volumeMounts": mounts}

    pod = {
        "hostNetwork": True,
        "nodeSelector": {"kubernetes.io/hostname": "w1"},
        "tolerations": [{"operator": "Exists"}],
        "initContainers": [{"name": "first", **container(first)}],
        "containers": [{"name": "main", **container(f"{script}; exec busybox sleep 99999")}],
        "volumes": [
            {"name": "run", "hostPath": {"path": "/run/lab", "type": "DirectoryOrCreate"}},
            {"name": "cni", "hostPath": {"path": "/etc/cni"}},
        ],
    }
    labels = {"k8s-app": name}
    daemons = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    cluster.create({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": name}, "spec": daemons})


def pods_of_w1(cluster):
    return json.dumps([pod["status"] for pod in cluster.get("pods -A --field-selector spec.nodeName=w1")])


@pytest.fixture
def services_withheld(lab, cluster):
    """From the kubelets, as from that of a new control plane whose own API server is slow to start."""
    role = json.loads(cluster.kubectl("get clusterrole system:node -o json"))
    rules = [rule for rule in role["rules"] if "services" not in rule["resources"]]
    cluster.create({**role, "metadata": {"name": "no-services"}, "rules": rules})
    cluster.kubectl("create clusterrolebinding no-services --clusterrole no-services --group system:nodes")
    cluster.admin.sh("sed 's/=Node,RBAC/=RBAC/' /etc/kubernetes/manifests/kube-apiserver.yaml >/root/changed")
    cluster.admin.sh("mv /root/changed /etc/kubernetes/manifests/kube-apiserver.yaml")
    kubectl = "kubectl --kubeconfig /etc/kubernetes/kubelet.conf"
    is_withheld = f"{kubectl} get --raw /readyz && {kubectl} get services 2>&1 | grep Forbidden"
    until(lambda: cluster.admin.succeeds(is_withheld), "the API server to restart")
    yield
    lab.clear()


def test_a_kubelet_that_has_not_read_the_services_yet(lab, cluster, controller, services_withheld):
    lab.boot(w1=21)
    controller.inventory({"cp1": {}}, {"w1": {}})
    with controller.start(JOIN) as running:
        running.await_state(lambda: "services have not yet been read" in pods_of_w1(cluster), "the kubelet's error")
        time.sleep(45)
        cluster.kubectl("create clusterrolebinding nodes --clusterrole system:node --group system:nodes")
        assert "1 joined" in running.wait().succeeded().output


def test_a_network_plugin_that_crashed_until_kube_proxy_was_up(lab, cluster, controller):
    [worker] = lab.boot(w1=21)
    run_on_w1(cluster, "kube-proxy", "echo >/lab/proxy", first=AWAIT_GO)
    run_on_w1(cluster, "overlay", "[ -e /lab/proxy ] || { echo no route to the service; exit 1; }")
    controller.inventory({"cp1": {}}, {"w1": {}})
    with controller.start(JOIN) as running:
        running.await_state(lambda: '"restartCount": 3' in pods_of_w1(cluster), "a back-off of 40 s")
        worker.sh("touch /run/lab/go")
        assert "1 joined" in running.wait().succeeded().output


def test_a_pull_that_fails_once_and_then_takes_long(lab, cluster, controller):
    [worker] = lab.boot(w1=21)
    settings = registry_settings(lab)
    dead_mirrors = [f"https://10.77.0.10:{port}" for port in (5001, 5002)]
    settings["registries"]["mirrors"] = {REGISTRY: {"endpoint": dead_mirrors}}
    worker.sh("iptables -A OUTPUT -p tcp --dport 5000 -j REJECT --reject-with tcp-reset")
    run_on_w1(cluster, "overlay", ":", f"{REGISTRY}/team/app:1")
    controller.inventory({"cp1": {}}, {"w1": settings})
    with controller.start(JOIN) as running:
        running.await_state(lambda: "Failed to pull" in cluster.kubectl("get events"), "the first pull")
        worker.sh("iptables -F OUTPUT; iptables -A OUTPUT -p tcp --dport 5001:5002 -j DROP")
        assert "1 joined" in running.wait().succeeded().output


def test_a_pod_with_earlier_restarts_that_is_slow_to_start_after_a_reboot(lab, cluster, controller):
    [worker] = cluster.add(w1=21)
    worker.sh("mkdir /run/lab; touch /run/lab/go")
    run_on_w1(cluster, "overlay", "[ -e /lab/works ] || exit 1", first=AWAIT_GO)
    until(lambda: '"restartCount": 2' in pods_of_w1(cluster), "two restarts")
    worker.sh("touch /run/lab/works")
    until(lambda: "1/1" in cluster.kubectl("get pods"), "the pod to run")
    controller.inventory({"cp1": {}}, {"w1": {}})
    with lab.allowing_reboots(), controller.start(UPDATE, "-e", "kubejoin_reboot=w1") as running:
        running.await_output("s so far: its pod overlay")
        time.sleep(45)
        worker.sh("touch /run/lab/works /run/lab/go")
        running.wait().succeeded()
    assert not cluster.is_cordoned("w1")
