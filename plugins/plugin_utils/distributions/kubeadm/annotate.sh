# shellcheck shell=bash

# kubeadm does this at the end of the phase that a retry skips, and refuses to upgrade a Node without it.
kubeadm_annotate() {
  local flag
  flag=$(grep -o 'container-runtime-endpoint=[^ "]*' /var/lib/kubelet/kubeadm-flags.env) || return 0
  kubeadm_node -f -o /dev/null --cert "$(kubeadm_kubelet_pair)" -X PATCH -H 'Content-Type: application/merge-patch+json' \
    -d '{"metadata":{"annotations":{"kubeadm.alpha.kubernetes.io/cri-socket":"'"${flag#*=}"'"}}}'
}
