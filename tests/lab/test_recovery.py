"""Killed joins, two runs at once, replacing and removing."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests import support
from tests.lab import secrets
from tests.lab.harness.clusters import Controller
from tests.lab.harness.killing import CERTIFICATE, CONTROL_PLANE_STAGES, WORKER_STAGES, arm
from tests.lab.harness.machines import until


@pytest.fixture
def three_control_planes(cluster):
    """Seen through cp3, so that cp1 can go."""
    _, cluster.admin = cluster.add(cp2=12, cp3=13)


def test_workers_killed_at_each_stage(lab, cluster, controller):
    machines = lab.boot(**{name: 31 + index for index, name in enumerate(WORKER_STAGES)})
    for machine in machines:
        arm(machine, **WORKER_STAGES[machine.name])
    controller.inventory({"cp1": {}}, {name: {} for name in WORKER_STAGES})
    controller.join().failed_with("Summary: 1 member, 4 failed")
    cluster.kubectl("delete node no-certificate --ignore-not-found")
    controller.join().succeeded()
    assert cluster.ready() >= WORKER_STAGES.keys() and not cluster.secrets()
    assert not any(machine.path("/etc/kubernetes/bootstrap-kubelet.conf").exists() for machine in machines)


def test_a_control_plane_killed_at_each_stage_and_then_removed(lab, cluster, controller):
    # The same machine each time, so each removal must have left it fit to join.
    [machine] = lab.boot(cp2=12)
    for stage in CONTROL_PLANE_STAGES:
        kill_resume_and_remove(cluster, controller, machine, stage)


def kill_resume_and_remove(cluster, controller, machine, stage):
    print(f"Stage: {stage}")
    arm(machine, **CONTROL_PLANE_STAGES[stage])
    controller.inventory({"cp1": {}, "cp2": {}}, {})
    controller.join().failed_with("1 failed")
    members = json.loads(cluster.etcd("member list -w json"))["members"]
    assert (len(members), any(each.get("isLearner") for each in members)) == (
        1 if stage.startswith("before") else 2,
        stage.startswith("learner"),
    )
    assert controller.join().succeeded().row("cp2").startswith("cp2 control plane resume")
    assert cluster.voters() == cluster.ready() == {"cp1", "cp2"} and not cluster.secrets()
    assert "control-plane" in str(cluster.nodes()["cp2"]["spec"]["taints"])
    assert ("[etcd]" in machine.path("/var/lib/kubejoin/join.log").read_text()) == (stage != "promoted")

    controller.remove("cp2").succeeded()
    assert "Reading configuration from" not in machine.path("/var/lib/kubejoin/join.log").read_text()
    assert cluster.voters() == cluster.nodes().keys() == {"cp1"}


@pytest.mark.slow
def test_a_control_plane_resumes_though_its_own_address_is_now_among_the_candidates(lab, cluster, controller):
    [cp2] = lab.boot(cp2=12)
    settings = {"registration_method": "internal-first", "post_commands": ["test -e /root/fixed"]}
    controller.inventory({"cp1": {}, "cp2": settings}, {})
    controller.join().failed_with("post_commands[0]")
    cluster.await_ready("cp2")
    cp2.write("/root/fixed", "")
    assert controller.join().succeeded().row("cp2").startswith("cp2 control plane resume cp2 10.77.0.11:6443")
    controller.remove("cp2").succeeded()


@pytest.mark.slow
def test_two_runs_at_once(lab, cluster, controller, tmp_path):
    machines = lab.boot(cp2=12, cp3=13, w1=21, w2=22)
    other = Controller(lab, tmp_path / "other")
    other.folder.mkdir()
    controller.inventory({"cp1": {}, "cp2": {}, "cp3": {}}, {"w1": {}, "w2": {}})
    other.inventory({"cp1": {}, "cp3": {}, "cp2": {}}, {"w1": {}, "w2": {}})
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(Controller.join, (controller, other)))
    assert all(run.status == 0 for run in runs), "\n".join(map(repr, runs))
    assert {machine.await_record()["state"] for machine in machines} == {"joined"}
    assert controller.join().succeeded().changed == 0
    assert cluster.voters() == {"cp1", "cp2", "cp3"} and len(cluster.ready()) == 5 and not cluster.secrets()


def test_removal_respects_disruption_budgets_and_works_on_dead_hosts(lab, cluster, controller):
    cluster.add(w1=21, w2=22)
    container = {"name": "a", "image": "registry.k8s.io/pause:3.10.1"}
    template = {
        "metadata": {"labels": {"app": "a"}},
        "spec": {"nodeName": "w1", "hostNetwork": True, "containers": [container]},
    }
    spec = {"selector": {"matchLabels": {"app": "a"}}, "template": template}
    cluster.kubectl(
        "create -f -",
        json.dumps({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": "a"}, "spec": spec}),
    )
    cluster.kubectl("create pdb a --selector app=a --min-available 1")
    until(lambda: "Running" in cluster.kubectl("get pods"), "the pod")
    controller.inventory({"cp1": {}}, {"w1": {}, "w2": {}})
    check = controller.remove("w1", "--check").succeeded()
    assert check.row("w1") == "w1 worker remove w1 the host is wiped; nodes/w1 is deleted" and check.changed
    controller.remove("w1", "-e", "kubejoin_join_timeout=6s").failed_with(
        "w1 could not be drained", "disruption budget"
    )
    assert not cluster.nodes()["w1"]["spec"].get("unschedulable") and lab.machines["w1"].succeeds(
        f"test -e {CERTIFICATE}"
    )

    cluster.kubectl("delete pdb a")
    lab.destroy("w2")
    template["spec"] |= {"nodeName": "w2", "terminationGracePeriodSeconds": 3600}
    patient = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": "b"}, "spec": spec}
    cluster.kubectl("create -f -", json.dumps(patient))
    silent = {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}
    cluster.kubectl(f"patch node w2 --subresource status -p '{json.dumps(silent)}'")
    until(lambda: cluster.get("pods --field-selector spec.nodeName=w2"), "the pod on the dead node")
    play = {"hosts": "kube_node", "gather_facts": False, "roles": ["kubejoin.nodes.remove"]}
    site = support.write_json(controller.folder / "site.yml", [play])
    run = controller.play(site, "-e", "kubejoin_remove=w1,w2", "-vvvv", "--diff").succeeded()
    assert "w2: it does not answer, so it is not reset" in run.output and "Summary: 2 removed" in run.output
    secrets.assert_none_in(run.output, secrets.private_keys(cluster.admin))
    assert cluster.nodes().keys() == {"cp1"} and not lab.machines["w1"].succeeds(f"test -e {CERTIFICATE}")
    assert controller.remove("w1").succeeded().changed == 0


def test_the_first_control_plane_is_replaced_and_no_write_is_lost(lab, cluster, three_control_planes, controller):
    write = "timeout 5 kubectl --kubeconfig /etc/kubernetes/admin.conf create configmap write-$n"
    write += " && echo write-$n >>/root/acknowledged"
    loop = f"for n in $(seq 1000); do [ ! -e /root/stop ] || break; {write}; sleep 0.5; done"
    with subprocess.Popen(cluster.admin.command(loop), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        try:
            lab.boot(cp1=11)
            controller.inventory({"cp1": {}, "cp2": {}, "cp3": {}}, {})
            until(
                lambda: cluster.admin.succeeds("test -s /root/acknowledged") and "cp1" not in cluster.ready(),
                "cp1 to be missed",
            )
            controller.join().failed_with("the name cp1 is taken by a Node that is not Ready")
            renamed = ("--limit", "cp1", "-e", "kubejoin_node_name=other")
            controller.join(*renamed).failed_with("etcd member cp1 at 10.77.0.11 is stale")
            controller.join("-e", "kubejoin_replace=cp2").failed_with("its Node cp2 is Ready")
            run = controller.join("-e", "kubejoin_replace=cp1", "-vvvv", "--diff").succeeded()
        finally:
            cluster.admin.write("/root/stop", "")
    secrets.assert_none_in(run.output, secrets.private_keys(cluster.admin))
    assert cluster.voters() == cluster.ready() == {"cp1", "cp2", "cp3"}
    acknowledged = set(cluster.admin.sh("cat /root/acknowledged").split())
    assert len(acknowledged) > 30 and acknowledged <= {each["metadata"]["name"] for each in cluster.get("configmaps")}


def test_the_leader_hands_over_and_without_quorum_nothing_is_changed(lab, cluster, three_control_planes, controller):
    controller.inventory({"cp1": {}, "cp2": {}, "cp3": {}}, {})
    listed = json.loads(cluster.etcd("member list -w json"))["members"]
    first = next(member["ID"] for member in listed if member["name"] == "cp1")
    cluster.etcd(f"--endpoints 10.77.0.11:2379,10.77.0.12:2379 move-leader {first:x}")
    controller.remove("cp1").succeeded()
    # A member that was handed the lead is told so. One that had to win an election is not.
    logs = (log for name in ("cp2", "cp3") for log in lab.machines[name].path("/var/log/pods").glob("*etcd*/etcd/*"))
    assert f"received MsgTimeoutNow from {first:x}" in "".join(log.read_text() for log in logs)
    assert cluster.voters() == {"cp2", "cp3"}

    [reimaged] = lab.boot(cp2=12)
    controller.inventory({"cp2": {}, "cp3": {}}, {})
    until(lambda: "no leader" in cluster.etcd("endpoint status 2>&1 || true"), "etcd to miss its member")
    controller.join("-e", "kubejoin_replace=cp2").failed_with("cp3: etcd has no quorum")
    controller.remove("cp2").failed_with("cp3: etcd has no quorum")
    assert not reimaged.path("/var/lib/kubejoin").exists() and cluster.admin.path("/var/lib/etcd/member").exists()
