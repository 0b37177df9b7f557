"""The cluster changes between the plan and the act, or the run is killed between two acts."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.lab.harness.clusters import LEASE, PKI, REMOVE, Cluster, external_etcd
from tests.lab.harness.killing import CERTIFICATE
from tests.lab.harness.machines import OLDEST, until

API_SERVER = "/etc/kubernetes/manifests/kube-apiserver.yaml"


def is_draining(machine):
    return machine.succeeds("pgrep -f 'kubectl.* [d]rain'")


def test_the_last_working_api_server_stays(lab, controller):
    """On 1.30 a kubelet talks to the endpoint, so its Node stays Ready whatever its own API server does."""
    lab.clear()
    cp1, server = lab.boot(OLDEST, cp1=11, etcd=20)
    cluster = Cluster.found(lab, cp1, OLDEST, etcd=external_etcd(server, cp1, OLDEST))
    [cp2] = cluster.add(OLDEST, cp2=12)
    controller.inventory({"cp1": {}, "cp2": {}}, {})
    manifest = cp2.path(API_SERVER).read_text()

    def serves():
        return cp2.succeeds("curl -fsk https://127.0.0.1:6443/readyz")

    def crash():
        cp2.write(API_SERVER, manifest.replace("- kube-apiserver\n", "- kube-apiserver\n    - --no-such-flag\n"))
        until(lambda: not cp2.succeeds("pgrep -x kube-apiserver"), "the API server to end")

    until(serves, "cp2 to serve")
    with controller.start(REMOVE, "-e", "kubejoin_remove=cp1") as run:
        with cluster.lease_held():
            run.await_output("someone@elsewhere")
            crash()
        run.wait().failed_with("no working API server would be left")
    assert "cp2" in cluster.ready()
    controller.remove("cp1", "--check").failed_with("no working API server would be left", "cp2")
    assert cp1.path(f"{PKI}/ca.key").exists() and not cluster.is_cordoned("cp1")

    cp2.write(API_SERVER, manifest)
    until(serves, "cp2 to serve again")
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(controller.remove, ("cp1", "cp2")))
    [kept] = (machine for machine in (cp1, cp2) if machine.path(f"{PKI}/sa.key").exists())
    assert [run.status == 0 for run in runs] == [kept is cp2, kept is cp1], runs
    assert Cluster(lab, kept).nodes().keys() == {kept.name} and not Cluster(lab, kept).is_cordoned(kept.name)
    lab.clear()


@pytest.mark.parametrize("verb", ["remove", "replace"])
def test_a_dead_node_that_comes_back_after_the_plan_stays(lab, cluster, controller, verb):
    [w1] = cluster.add(w1=21)
    w1.sh("systemctl stop kubelet" + ("; systemctl stop ssh.service ssh.socket || :" if verb == "remove" else ""))
    cluster.miss("w1")
    controller.inventory({"cp1": {}}, {"w1": {}})
    playbook = {"remove": REMOVE, "replace": "kubejoin.nodes.join_cluster"}[verb]
    uid = cluster.nodes()["w1"]["metadata"]["uid"]
    with cluster.lease_held():
        impatient = ("-e", f"kubejoin_{verb}=w1", "-e", "kubejoin_join_timeout=3s")
        controller.play(playbook, *impatient).failed_with("someone@elsewhere")
    with controller.start(playbook, "-e", f"kubejoin_{verb}=w1") as run:
        with cluster.lease_held():
            run.await_output("someone@elsewhere")
            w1.sh("systemctl start kubelet")
            cluster.await_ready("w1")
        run.wait().failed_with("w1 has become Ready")
    assert cluster.nodes()["w1"]["metadata"]["uid"] == uid and w1.succeeds(f"test -e {CERTIFICATE}")
    assert not cluster.is_cordoned("w1")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "killed"])
def test_an_interrupted_drain_ends_and_the_next_run_knows(cluster, controller, number):
    cluster.add(w1=21)
    cluster.run_pod("guarded", "w1")
    cluster.kubectl("create pdb guarded --selector app=guarded --min-available 1")
    controller.inventory({"cp1": {}}, {"w1": {}})
    with controller.start(REMOVE, "-e", "kubejoin_remove=w1") as run:
        run.await_state(lambda: is_draining(cluster.admin), "the drain")
        assert json.loads(cluster.kubectl(f"get {LEASE} -o json"))["spec"]["holderIdentity"]
        run.kill(number)
    until(lambda: not is_draining(cluster.admin), "the drain to end", 3)
    cluster.kubectl("delete pdb guarded")
    assert cluster.pods_on("w1")

    if cluster.is_cordoned("w1"):
        controller.join().failed_with("w1: its removal was begun and not finished")
    controller.remove("w1").succeeded()
    assert "w1" not in cluster.nodes() and not cluster.kubectl(f"get {LEASE} --ignore-not-found")


def test_a_removal_that_stops_half_way_says_how_far_it_came(lab, cluster, controller):
    cp2, cp3 = cluster.add(cp2=12, cp3=13)
    controller.inventory({"cp1": {}, "cp2": {}, "cp3": {}}, {})
    # The quorum goes after the plan.
    with controller.start(REMOVE, "-e", "kubejoin_remove=cp2") as run:
        with cluster.lease_held():
            run.await_output("someone@elsewhere")
            cp3.sh("iptables -A INPUT -p tcp --dport 2379 -i eth0 -j REJECT --reject-with tcp-reset")
        run.wait().failed_with("quorum", "1 not removed")
    assert not cluster.is_cordoned("cp2") and cluster.voters() == {"cp1", "cp2", "cp3"}
    cp3.sh("iptables -F INPUT")

    cp2.write("/usr/local/bin/kubeadm", "#!/bin/sh\nexit 1\n", 0o755)
    failed = controller.remove("cp2").failed_with("1 partly removed", "its etcd member is removed")
    assert "not removed" not in failed.output and cluster.voters() == {"cp1", "cp3"}
    controller.join().failed_with("cp2: its removal was begun and not finished")
    cp2.path("/usr/local/bin/kubeadm").unlink()
    controller.remove("cp2").succeeded()
    assert cluster.nodes().keys() == {"cp1", "cp3"} and cp2.private_keys() == []

    [member] = (each for each in json.loads(cluster.etcd("member list -w json"))["members"] if each["name"] == "cp3")
    until(lambda: cluster.etcd(f"member remove {member['ID']:x} || :"), "etcd to let it go")
    controller.inventory({"cp1": {}, "cp3": {}}, {})
    # For some seconds, the load balancer still leads to cp3's own API server.
    until(lambda: "no API server answers" not in controller.join("--check").output, "the endpoint to drop cp3")
    controller.join().failed_with("cp3: it is a control plane with no etcd member")
    # Also where the cluster is read through that very control plane.
    controller.inventory({"cp3": {}, "cp1": {}}, {})
    assert "read from cp3" in controller.join().failed_with("cp3: it is a control plane with no etcd member").output
