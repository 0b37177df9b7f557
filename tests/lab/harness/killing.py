"""Killing a join at a chosen stage."""

# Kills kubeadm, and the script around it, once a condition holds.
KILLER = """#!/bin/bash
[ "$1" = join ] || exec /usr/bin/kubeadm "$@"
rm "$0"
{before}
/usr/bin/kubeadm "$@" >/root/said 2>&1 &
until {condition}; do sleep 0.01; done
kill -9 $!
{after}
pkill -9 -f stage/join.sh
"""
CERTIFICATE = "/var/lib/kubelet/pki/kubelet-client-current.pem"
ETCD = "/etc/kubernetes/manifests/etcd.yaml"
WORKER_STAGES = {
    "discovery": {"condition": "grep -q preflight /root/said"},
    "before-kubelet": {
        "condition": "[ -e /etc/kubernetes/pki/ca.crt ]",
        "before": "systemctl mask --now kubelet",
        "after": "systemctl unmask kubelet",
    },
    "after-kubelet": {"condition": f"[ -e {CERTIFICATE} ]"},
    "no-certificate": {
        "condition": "[ -e /etc/kubernetes/kubelet.conf ]",
        "after": f"systemctl stop kubelet; rm -f {CERTIFICATE}",
    },
}
CONTROL_PLANE_STAGES = {
    "before the learner": {"condition": "[ -e /etc/kubernetes/manifests/kube-scheduler.yaml ]"},
    "learner without etcd": {"condition": f"[ -e {ETCD} ]", "after": f"rm {ETCD}"},
    "learner not promoted": {
        "condition": f"[ -e {ETCD} ]",
        "after": "until ss -tln | grep -q :2379; do sleep 0.2; done",
    },
    "promoted": {
        "condition": f"[ -e {CERTIFICATE} ]",
        "before": 'set -- "$@" --skip-phases control-plane-join/mark-control-plane',
    },
}


def arm(machine, condition, before="", after=""):
    machine.write("/usr/local/bin/kubeadm", KILLER.format(condition=condition, before=before, after=after), 0o755)
