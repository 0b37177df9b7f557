"""A host that is wiped, or whose join has failed, holds no key to the cluster."""

import json

from tests.lab.harness.clusters import JOIN, PKI
from tests.lab.harness.machines import until

# kubeadm's own preflight checks refuse it, after the keys are in place.
FAILS_PREFLIGHT = "systemd-run -u squatter python3 -m http.server 10259; until ss -tln | grep :10259; do :; done"


def test_a_control_plane_that_fails_preflight_keeps_no_key(lab, cluster, controller):
    [cp2] = lab.boot(cp2=12)
    controller.inventory({"cp1": {}, "cp2": {"pre_commands": [FAILS_PREFLIGHT]}}, {})
    controller.join().failed_with("Port-10259")
    assert cp2.private_keys() == []

    # Nobody is left on the controller to clean up.
    cp2.sh("systemctl stop squatter")
    slowly = ["touch /root/started; sleep 3", FAILS_PREFLIGHT]
    controller.inventory({"cp1": {}, "cp2": {"pre_commands": slowly}}, {})
    with controller.start(JOIN, ANSIBLE_PIPELINING="0", ANSIBLE_SSH_ARGS="") as run:
        run.await_state(cp2.path("/root/started").exists, "the join to start")
        run.kill()
    until(lambda: cp2.succeeds("flock -n /var/lib/kubejoin/lock true"), "the join to end")
    assert json.loads(cp2.path("/var/lib/kubejoin/record.json").read_text())["state"] == "failed"
    assert cp2.private_keys() == [] and not list(cp2.path("/root/.ansible").rglob("*_serve.py"))

    # As an earlier release left such a host.
    for name in ("ca.crt", "ca.key", "sa.key", "front-proxy-ca.key", "etcd/ca.key"):
        cp2.write(f"{PKI}/{name}", cluster.admin.path(f"{PKI}/{name}").read_text(), 0o600)
    assert "Summary: 1 removed" in controller.remove("cp2").succeeded().output
    assert cp2.private_keys() == []
    assert "Summary: 1 absent" in controller.remove("cp2").succeeded().output


def test_the_kubelets_folders_are_wiped_wherever_they_are(lab, cluster, controller):
    machines = lab.boot(w1=21, w2=22, w3=23)
    moved = {"kubelet_args": {"root-dir": "/srv/kubelet", "cert-dir": "/srv/certificates"}}
    machines[1].sh("mkdir /srv/disk; mount --mkdir --bind /srv/disk /var/lib/kubelet/pki")
    for machine in machines:
        machine.sh("mount --mkdir -t tmpfs tmpfs /srv/kubelet")
        machine.write("/srv/certificates/mine.crt", "not the kubelet's")
        machine.write("/srv/volume/data", "a volume's data")
    controller.inventory({"cp1": {}}, {"w1": moved, "w2": {}, "w3": moved})
    controller.join().succeeded()
    volume = "pods/0/volumes/kubernetes.io~nfs/data"
    machines[2].sh(f"systemctl stop kubelet; mount --mkdir --bind /srv/volume /srv/kubelet/{volume}")
    machines[2].sh("echo '-----BEGIN PRIVATE KEY-----' >/srv/kubelet/pods/0/a-pods-secret")
    cluster.miss("w3")

    # The inventory no longer says where they are.
    controller.inventory({"cp1": {}}, {"w1": {}, "w2": {}, "w3": {}})
    controller.remove("w1,w2,w3").succeeded()
    for machine in machines:
        assert machine.private_keys() == []
        assert machine.sh("cat /srv/certificates/mine.crt /srv/volume/data") == "not the kubelet'sa volume's data"


def test_backups_and_copies_go_and_nothing_is_deleted_through_a_mount(cluster, controller):
    [cp2] = cluster.add(cp2=12)
    backup = "/etc/kubernetes/tmp/kubeadm-backup-etcd-2026-01-01-00-00-00"
    cp2.sh(f"mkdir -p {backup}/etcd /root/.kube /home/ops/.kube; cp -r /var/lib/etcd/member {backup}/etcd")
    cp2.sh("cp /etc/kubernetes/admin.conf /root/.kube/config")
    cp2.sh("sed s/kubernetes-admin@kubernetes/edited/ /etc/kubernetes/admin.conf >/home/ops/.kube/config")
    cp2.write("/srv/share/precious", "data")
    controller.inventory({"cp1": {}, "cp2": {}}, {})
    for point in (f"{backup}/share", f"{PKI}/share"):
        cp2.sh(f"mount --mkdir --bind /srv/share {point}")
        controller.remove("cp2").failed_with(f"{point} is a mount")
        cp2.sh(f"umount {point}")
    assert cluster.voters() == {"cp1", "cp2"}

    run = controller.remove("cp2").succeeded()
    assert cp2.path("/srv/share/precious").exists() and not cp2.path(backup).exists()
    # The user's own file may lead to other clusters too.
    assert cp2.private_keys() == ["/home/ops/.kube/config"] and "/home/ops/.kube/config" in run.output


def test_a_wipe_is_checked(cluster, controller):
    [w1] = cluster.add(w1=21)
    careless = '#!/bin/sh\n/usr/bin/kubeadm "$@"; [ "$1" != reset ] || cp -a /root/pki /var/lib/kubelet/\n'
    w1.write("/usr/local/bin/kubeadm", careless, 0o755)
    w1.sh("cp -a /var/lib/kubelet/pki /root/pki; mkdir /srv/kubernetes; cp -a /etc/kubernetes/. /srv/kubernetes")
    w1.sh("mount --bind -o ro /srv/kubernetes /etc/kubernetes")
    controller.inventory({"cp1": {}}, {"w1": {}})
    controller.remove("w1").failed_with("/etc/kubernetes/kubelet.conf")
    assert "w1" in cluster.nodes()
    w1.sh("umount /etc/kubernetes")
    controller.remove("w1").succeeded()
    w1.sh("rm -r /root/pki")
    assert w1.private_keys() == [] and "w1" not in cluster.nodes()


def test_the_users_own_copies_of_keys_are_named(cluster, controller):
    [cp2] = cluster.add(cp2=12)
    cp2.sh("cd /etc/kubernetes; cp -a pki pki.bak; mkdir /root/.kube; touch /var/lib/etcd/snapshot.db")
    cp2.sh("cd /etc/kubernetes; for to in admin.conf.bak /root/.kube/old /root/admin.conf; do cp admin.conf $to; done")
    controller.inventory({"cp1": {}, "cp2": {}}, {})
    run = controller.remove("cp2").succeeded()
    assert len(left := cp2.private_keys()) > 10
    assert all(path in run.output for path in (*left, "/var/lib/etcd/snapshot.db"))
