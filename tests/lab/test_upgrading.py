"""Upgrades of clusters that plain kubeadm has built."""

import re

import pytest

from tests import support
from tests.lab import secrets
from tests.lab.harness import load, repository
from tests.lab.harness.clusters import UPDATE, Cluster
from tests.lab.harness.machines import OLDEST, PREVIOUS, VERSION, until

UPGRADE = ("-e", f"kubejoin_upgrade={VERSION}")
MANIFEST = "/etc/kubernetes/manifests/kube-scheduler.yaml"
SNAPSHOT = f"/var/lib/kubejoin/snapshots/etcd-before-v{VERSION}.db"
PATCHES = [{"target": "kubeletconfiguration", "patch": {"maxPods": 77, "imageGCHighThresholdPercent": 99}}]
# Kills kubeadm between its two moves of a manifest, and the script around it.
KILLER = """#!/bin/bash
[ "$1" = upgrade ] || exec /usr/bin/kubeadm "$@"
rm "$0"
/usr/bin/kubeadm "$@" &
until backup=$(ls /etc/kubernetes/tmp/kubeadm-backup-manifests-*/kube-apiserver.yaml 2>/dev/null); do sleep 0.01; done
kill -9 $!
rm -f /etc/kubernetes/manifests/kube-apiserver.yaml
pkill -9 -f stage/join.sh
"""


def old_cluster(lab, version=PREVIOUS, **others):
    lab.clear()
    cluster = Cluster.found(lab, *lab.boot(version, cp1=11), version)
    cluster.add(version, **others)
    return cluster


def by_apt(lab, name, folder):
    repository.install_as_packages(lab.machines[name], PREVIOUS, folder / "old-key")
    return {
        "mirror": repository.MIRROR,
        "repository_key": repository.serve_repository(lab.machines["lb"], folder / "key"),
    }


def assert_upgraded(cluster, version=VERSION):
    nodes = cluster.nodes().values()
    assert {node["status"]["nodeInfo"]["kubeletVersion"] for node in nodes} == {f"v{version}"}
    assert not any(node["spec"].get("unschedulable") for node in nodes)
    images = cluster.kubectl("-n kube-system get pods -l tier=control-plane -o 'jsonpath={..spec..image}'")
    assert set(re.findall(r":v(\S+)", images)) == {version}
    assert not re.search("coredns|kube-proxy", cluster.kubectl("-n kube-system get deployments,daemonsets"))
    assert cluster.admin.sh("ls -A /etc/kubernetes/tmp") == ""


def restore_as_the_guide_says(cluster):
    guide = (support.ROOT / "docs/upgrading.md").read_text().partition("## Restoring the snapshot")[2]
    stop, restore, start = re.findall(r"```sh\n(.*?)```", guide, re.DOTALL)[:3]
    restore = restore.replace("10.0.0.11", cluster.admin.ip)
    cluster.admin.sh(
        "set -e\n" + stop + re.sub(r"MEMBERS=\S+", f"MEMBERS=cp1=https://{cluster.admin.ip}:2380", restore) + start
    )


def test_a_small_cluster_is_checked_upgraded_and_can_be_restored(lab, controller):
    cluster = old_cluster(lab, w1=21)
    first, worker = cluster.admin, lab.machines["w1"]
    repository.write_release_folder(controller.folder / "release")
    own = {**by_apt(lab, "w1", controller.folder), "kubeadm_patches": PATCHES}
    controller.inventory({"cp1": {"airgap_dir": "release"}}, {"w1": own}, join_timeout="6m")

    controller.update("-e", "kubejoin_upgrade=1.35.0").failed_with("would skip a minor release", "nothing was changed")
    original = first.path(MANIFEST).read_text()
    edited = original.replace("bind-address=127.0.0.1", "bind-address=0.0.0.0").replace("Threshold: 8", "Threshold: 9")
    first.write(MANIFEST, edited)
    first.write(f"{MANIFEST}.bak", original)
    worker.sh("cp /var/lib/kubelet/config.yaml /root; echo 'podPidsLimit: 999' >>/var/lib/kubelet/config.yaml")
    controller.update(*UPGRADE, "--check").failed_with(
        "kube-scheduler.yaml: --bind-address, livenessProbe.failureThreshold.",
        "scheduler.yaml.bak in place",
        "config.yaml: podPidsLimit.",
    )
    assert "0.0.0.0" in first.path(MANIFEST).read_text()
    first.sh(f"mv {MANIFEST}.bak {MANIFEST}")
    worker.sh("cp /root/config.yaml /var/lib/kubelet")

    # The running kubelet knows this gate, and the next does not.
    flags = "/var/lib/kubelet/kubeadm-flags.env"
    worker.sh(f"""cp {flags} /root/flags; sed -i 's/"$/ --feature-gates=ElasticIndexedJob=true"/' {flags}""")
    worker.sh("systemctl restart kubelet")
    controller.update(*UPGRADE).failed_with("w1: the step 'try the new kubelet' failed", "unrecognized feature gate")
    assert PREVIOUS in first.sh("kubeadm version") and not first.path(SNAPSHOT).exists()
    worker.sh(f"cp /root/flags {flags}; systemctl restart kubelet")

    cluster.kubectl("create configmap earlier")
    run = controller.update(*UPGRADE, "-vvv").succeeded()
    secrets.assert_none_in(run.output, secrets.private_keys(first))
    assert_upgraded(cluster)
    assert worker.sh("apt-mark showhold; dpkg-query -W kubelet").split()[:5] == [
        *sorted(repository.KUBERNETES),
        "kubelet",
        f"{VERSION}-1.1",
    ]
    assert "maxPods: 77" in worker.sh("cat /var/lib/kubelet/config.yaml")
    assert SNAPSHOT in run.output and first.sh(f"stat -c %a {SNAPSHOT}") == "600\n"
    assert controller.update(*UPGRADE).succeeded().changed == 0

    cluster.kubectl("create configmap later")
    restore_as_the_guide_says(cluster)
    until(lambda: first.succeeds("kubectl --kubeconfig /etc/kubernetes/admin.conf get configmap earlier"), "the API")
    assert "later" not in cluster.kubectl("get configmaps")


@pytest.mark.slow
def test_an_upgrade_under_load_is_killed_twice_and_finished(lab, controller):
    cluster = old_cluster(lab, cp2=12, cp3=13, w1=21, w2=22)
    repository.write_release_folder(controller.folder / "release")
    repository.write_release_folder(controller.folder / "small", with_control_plane=False)
    control_planes = {name: {"airgap_dir": "release"} for name in ("cp1", "cp2", "cp3")}
    waiting = ["touch /root/there; until [ -e /root/go ]; do sleep 0.2; done"]
    workers = {
        "w1": {**by_apt(lab, "w1", controller.folder), "maintenance_commands": waiting},
        "w2": {"airgap_dir": "small"},
    }
    lab.boot(w3=23)
    controller.inventory(control_planes, {**workers, "w3": {}}, join_timeout="6m")
    with load.undisturbed(cluster, 2):
        with controller.start(UPDATE, *UPGRADE) as running:
            running.await_state(cluster.admin.path(SNAPSHOT).exists, "the snapshot")
            # Only now, or the plan would take it for the kubeadm to replace.
            lab.machines["cp2"].write("/usr/local/sbin/kubeadm", KILLER, 0o755)
            running.wait().failed_with("cp2: the step 'kubeadm upgrade node' failed")
        saved = cluster.admin.path(SNAPSHOT).stat().st_mtime
        assert PREVIOUS in lab.machines["w1"].sh("kubeadm version")
        controller.join("--limit", "w3").failed_with("half upgraded")
        with controller.start(UPDATE, *UPGRADE) as running:
            running.await_state(lab.machines["w1"].path("/root/there").exists, "the maintenance of w1")
            assert running.kill().status == -9, running.log.read_text()
        lab.machines["w1"].write("/root/go", "")
        controller.update(*UPGRADE).succeeded()
    assert_upgraded(cluster)
    assert cluster.admin.path(SNAPSHOT).stat().st_mtime == saved
    assert controller.update(*UPGRADE).succeeded().changed == 0
    assert "1 joined" in controller.join().succeeded().output


@pytest.mark.slow
def test_from_the_oldest_release(lab, controller):
    cluster = old_cluster(lab, OLDEST, w1=21)
    repository.write_release_folder(controller.folder / "release", "1.31.4")
    controller.inventory({"cp1": {}}, {"w1": {}}, airgap_dir="release", join_timeout="6m")
    controller.update("-e", "kubejoin_upgrade=1.31.4").succeeded()
    assert_upgraded(cluster, "1.31.4")
