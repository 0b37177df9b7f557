"""Rolling through a cluster with three control planes, while it is in use."""

import pytest

from tests.lab.harness import load
from tests.lab.harness.clusters import ENDPOINT, UPDATE

CONTROL_PLANES, WORKERS = ("cp1", "cp2", "cp3"), ("w1", "w2", "w3")


def test_a_killed_roll_is_finished_and_reboots_each_host_once(lab, cluster, controller):
    cluster.add(cp2=12, cp3=13, w1=21, w2=22, w3=23)
    commands = ["echo ran >>/root/maintained", "test ! -e /root/broken"]
    hosts = ({name: {} for name in group} for group in (CONTROL_PLANES, WORKERS))
    controller.inventory(*hosts, maintenance_commands=commands, batch=2)
    everything = ("-e", "kubejoin_reboot=all")
    with load.undisturbed(cluster, 3), lab.allowing_reboots() as rebooted:
        cluster.kubectl("cordon cp3")
        with controller.start(UPDATE, *everything) as running:
            running.await_state(lambda: "cp2" in rebooted, "cp2 to reboot")
            assert running.kill().status == -9, running.log.read_text()
        lab.machines["w3"].write("/root/broken", "")
        controller.update(*everything).failed_with("w3: the step 'maintenance_commands[1]' failed", "stays cordoned")
        assert cluster.is_cordoned("w3") and "w3" not in rebooted
        lab.machines["w3"].path("/root/broken").unlink()
        controller.update(*everything).succeeded()
    assert rebooted[:3] == [*CONTROL_PLANES] and sorted(rebooted[3:]) == [*WORKERS]
    assert [lab.machines[name].sh("wc -l </root/maintained") for name in rebooted[:5]] == ["1\n"] * 5
    assert [name for name in rebooted if cluster.is_cordoned(name)] == ["cp3"]
    assert "kubejoin-reboots" not in cluster.kubectl("-n kube-system get configmaps")
    controller.status()[0].succeeded()

    # Its kubelet works, through the endpoint, and stops its etcd and API server.
    second, stopping = lab.machines["cp2"], '{"kubejoin_kubelet_args": {"pod-manifest-path": "/etc/kubernetes/typo"}}'
    second.sh(f"sed -i 's|server: .*|server: https://{ENDPOINT}|' /etc/kubernetes/kubelet.conf")
    controller.update("-e", stopping, "--limit", "cp2,cp3").failed_with("are back, and it works again", "1 not started")

    lab.machines["cp3"].power_off()
    controller.status()[0].failed_with("etcd is degraded: the etcd member cp3")
    controller.update("-e", "kubejoin_reboot=cp2", "--limit", "cp2").failed_with("etcd would have no quorum")


@pytest.mark.slow
def test_three_control_planes_are_renewed_in_turn_and_after_they_have_expired(lab, cluster, controller):
    machines = [cluster.admin, *cluster.add(cp2=12, cp3=13, w1=21)[:2]]
    controller.inventory({name: {} for name in CONTROL_PLANES}, {"w1": {}})
    before = [each.sh("cat /etc/kubernetes/pki/etcd/peer.crt") for each in machines]
    with load.undisturbed(cluster, 2):
        assert "3 updated" in controller.update("-e", "kubejoin_renew=kube_control_plane").succeeded().output
    assert not any(each.sh("cat /etc/kubernetes/pki/etcd/peer.crt") in before for each in machines)

    for machine in machines:
        cluster.expire_control_plane(machine)
    controller.update("-e", "kubejoin_renew=cp1").failed_with("cp2 is out of order in the same way")
    controller.update("-e", "kubejoin_renew=all").succeeded()
    controller.status()[0].succeeded()
