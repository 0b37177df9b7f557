#!/bin/bash
# kubeadm's documented steps, with the programs and images from a folder. Arguments: the version, a key, a socket's path.
set -e
version=v$1
options=(-F /dev/null -i "$2" -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o LogLevel=error)
options+=(-o ControlMaster=auto -o ControlPersist=20s -o "ControlPath=$3")

on() { ssh "${options[@]}" "root@10.77.0.$1" "set -e; ${*:2}" >&2; }
kubectl() { on 11 kubectl --kubeconfig /etc/kubernetes/admin.conf "$@"; }

# The machine, its Node, its folder, and kubeadm's arguments.
upgrade() {
  scp "${options[@]}" "$3"/* "root@10.77.0.$1:/root"
  on "$1" "for image in *.tar; do ctr -n k8s.io images import \$image; done; install kubeadm /usr/bin"
  on "$1" kubeadm upgrade "${@:4}"
  kubectl drain "$2" --ignore-daemonsets
  on "$1" "install kubelet kubectl /usr/bin; systemctl daemon-reload; systemctl restart kubelet"
  kubectl wait node "$2" "--for=jsonpath={.status.nodeInfo.kubeletVersion}=$version" --timeout 2m
  kubectl wait node "$2" --for=condition=Ready --timeout 2m
  kubectl uncordon "$2"
}

upgrade 11 cp1 whole apply "$version" --yes --ignore-preflight-errors CoreDNSUnsupportedPlugins,CoreDNSMigration
for first in 0 2; do
  upgrade $((21 + first)) w$first small node &
  upgrade $((22 + first)) w$((first + 1)) small node
  wait $!
done
