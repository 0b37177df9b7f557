"""The status, and bringing members to the inventory."""

from tests import support
from tests.lab import secrets
from tests.lab.harness.machines import until

PASSWORD = "sesame street"


def taints(cluster, name):
    return {f"{each['key']}:{each['effect']}" for each in cluster.nodes()[name]["spec"].get("taints", ())}


def command_line(machine):
    return machine.sh("tr '\\0' ' ' </proc/$(systemctl show -p MainPID --value kubelet)/cmdline")


def test_drift_is_seen_and_mended_and_what_is_anothers_stays(lab, cluster, controller):
    w1, w2 = lab.boot(w1=21, w2=22)
    at_start = "example.com/agent-not-ready:NoExecute"
    before = {"labels": {"rack": "a", "old": "x"}, "taints": ["gpu:NoSchedule", at_start]}
    before["kubelet_args"] = {"max-pods": 50, "v": 1}
    controller.inventory({"cp1": {}}, {"w1": before, "w2": {}, "vm": {"via": "cloud-init", "labels": {"old": "x"}}})
    controller.join().succeeded()
    lab.boot_from(controller.output("vm"), "vm", 23).assert_joined()
    controller.join("-e", "kubejoin_wait_for_first_boot=true").succeeded()
    cluster.kubectl(f"taint node w1 theirs:NoSchedule {at_start}-")
    cluster.kubectl("label node w1 theirs=1")
    run, report = controller.status()
    assert run.succeeded().changed == 0 and not any(host["drift"] for host in report["hosts"].values())
    first = report["hosts"]["cp1"]
    assert (first["ready"], first["version"], first["etcd"]) == (True, "v1.34.3", "leader")
    assert controller.update().succeeded().changed == 0

    login = {"configs": {"images.example.com": {"auth": {"username": "a", "password": PASSWORD}}}}
    after = {"labels": {"rack": "b"}, "taints": [at_start], "kubelet_args": {"max-pods": 60}}
    after["registries"] = {"mirrors": {"docker.io": {"endpoint": ["https://images.example.com"]}}, **login}
    later = {"via": "cloud-init", "labels": {"new": "y"}, "kubelet_args": {"v": 2}}
    controller.inventory({"cp1": {}}, {"w1": after, "w2": {}, "vm": later})
    run, report = controller.status()
    drift = "\n".join(report["hosts"]["w1"]["drift"])
    assert all(word in drift for word in ("rack=b", "old=x", "gpu:NoSchedule", "max-pods=60", "v=1", "registries"))
    assert "theirs" not in drift and "not-ready" not in drift and len(report["hosts"]["vm"]["drift"]) == 3

    planned = controller.update("--check", "--diff").succeeded()
    assert "-kubejoin_labels: rack=a\n+kubejoin_labels: rack=b" in planned.output and "max-pods=50" in command_line(w1)
    controller.update("--limit", "vm").succeeded()
    assert cluster.nodes()["w1"]["metadata"]["labels"]["rack"] == "a"
    secrets.assert_none_in(controller.update("-vvvv", "--diff").succeeded().output, [PASSWORD])
    labels = {name: node["metadata"]["labels"] for name, node in cluster.nodes().items()}
    assert (labels["w1"]["rack"], labels["w1"]["theirs"], labels["vm"]["new"]) == ("b", "1", "y")
    assert "old" not in {*labels["w1"], *labels["vm"]} and taints(cluster, "w1") == {"theirs:NoSchedule"}
    assert "--max-pods=60" in command_line(w1) and "--v=" not in command_line(w1)
    assert PASSWORD in w1.sh("cat /etc/containerd/config.toml")
    assert controller.update().succeeded().changed == 0

    # Dead, and not in the inventory.
    w2.power_off()
    cluster.miss("w2")
    controller.inventory({"cp1": {}}, {"w1": after, "w2": {}})
    run, report = controller.status()
    run.failed_with("the Node w2 is not Ready", "the Nodes vm")
    assert report["hosts"]["w2"]["ready"] is False and report["hosts"]["w1"]["drift"] == []
    assert report["unaccounted"] == {"nodes": ["vm"], "etcd_members": [], "tokens": []}


def test_a_bad_kubelet_argument_is_taken_back_and_reaches_one_host(cluster, controller):
    w1, w2 = cluster.add(w1=21, w2=22)
    flags, started = w1.sh("cat /var/lib/kubelet/kubeadm-flags.env"), "systemctl show -p MainPID kubelet"
    process = w2.sh(started)
    # The kubelet runs with the second, and only the API server misses it.
    for arguments, cause in (({"max-podz": 1}, "unknown flag: --max-podz"), ({"address": "127.0.0.1"}, "cannot reach")):
        controller.inventory({"cp1": {}}, {name: {"kubelet_args": arguments} for name in ("w1", "w2")}, batch=2)
        controller.update().failed_with(cause, "are back", "1 not started")
        assert w1.sh("cat /var/lib/kubelet/kubeadm-flags.env") == flags and w2.sh(started) == process
    cluster.kubectl("get --raw /api/v1/nodes/w1/proxy/healthz")

    controller.inventory({"cp1": {}}, {"w1": {"machine": "w2"}, "w2": {"machine": "w1"}})
    controller.update("-e", "kubejoin_reboot=w1").failed_with("which is another host's", "nothing was changed")


def test_a_taint_that_evicts_is_judged_as_a_drain(cluster, controller):
    cluster.add(w1=21)
    scratch = [{"name": "scratch", "emptyDir": {}}]
    cluster.run_pod("tolerant", "w1", volumes=scratch, tolerations=[{"key": "gpu", "operator": "Exists"}])
    cluster.run_pod("cache", "w1", volumes=scratch)
    cluster.kubectl("create pdb strict --selector app=cache --min-available 1")
    until(lambda: cluster.get("pdb")[0]["status"]["currentHealthy"], "the budget's status")
    pods = cluster.pods_on("w1")
    controller.inventory({"cp1": {}}, {"w1": {"taints": ["gpu:NoExecute"], "join_timeout": "6s"}})
    assert "tolerant" not in controller.update().failed_with("emptyDir data of default/cache-").output
    allowing = ("-e", "kubejoin_drain_allow=emptydir")
    controller.update(*allowing).failed_with("a disruption budget holds cache-")
    assert (
        cluster.pods_on("w1") == pods and not cluster.is_cordoned("w1") and "gpu:NoExecute" not in taints(cluster, "w1")
    )
    cluster.kubectl("delete pdb strict")
    controller.update(*allowing, "-e", "kubejoin_join_timeout=1m").succeeded()
    assert cluster.pods_on("w1") == {name for name in pods if name.startswith("tolerant")}
    assert "gpu:NoExecute" in taints(cluster, "w1") and not cluster.is_cordoned("w1")


def test_an_expired_cluster_comes_back_and_its_only_control_plane_can_be_rebooted(lab, cluster, controller):
    [w1] = cluster.add(w1=21)
    first = cluster.admin
    cluster.expire_certificate(w1)
    cluster.expire_control_plane(first)
    first.sh("mkdir -p /root/.kube; cp /etc/kubernetes/admin.conf /root/.kube/config")
    controller.inventory({"cp1": {}}, {"w1": {}})
    controller.status()[0].failed_with("expired on", "kubejoin_renew=all")
    controller.update("-e", "kubejoin_renew=all", "--check").succeeded()
    assert not first.succeeds("kubectl get nodes")

    run = controller.update("-e", "kubejoin_renew=all", "-vvvv").succeeded()
    secrets.assert_none_in(run.output, secrets.private_keys(first))
    assert first.sh("kubectl get nodes").count(" Ready ") == 2 and not cluster.tokens()
    assert not any(each.path("/etc/kubernetes/bootstrap-kubelet.conf").exists() for each in (first, w1))
    controller.status()[0].succeeded()
    assert controller.update("-e", "kubejoin_renew=all").succeeded().changed == 0

    with lab.allowing_reboots() as rebooted:
        assert "only control plane" in controller.update("-e", "kubejoin_reboot=cp1").succeeded().output
    assert rebooted == ["cp1"] and not cluster.is_cordoned("cp1")


def test_a_taint_that_a_role_was_given_outlasts_a_plain_update(lab, cluster, controller):
    def by_role(role, given):
        roles = [{"role": f"kubejoin.nodes.{role}", "kubejoin_taints": given}]
        play = {"hosts": "w1", "gather_facts": False, "roles": roles}
        controller.play(support.write_json(controller.folder / "site.yml", [play])).succeeded()

    lab.boot(w1=21)
    controller.inventory({"cp1": {}}, {"w1": {}})
    by_role("worker", ["dedicated=batch:NoSchedule"])
    assert controller.update().succeeded().changed == 0 and taints(cluster, "w1") == {"dedicated:NoSchedule"}
    by_role("update", [])
    assert not taints(cluster, "w1")
