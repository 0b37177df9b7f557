# shellcheck shell=bash

# kubeadm does this at the end of the phase that a retry skips, and refuses to upgrade a Node without it.
kubeadm_annotate() {
  local flag
  flag=$(grep -o 'container-runtime-endpoint=[^ "]*' /var/lib/kubelet/kubeadm-flags.env) || return 0
  kubejoin_patch_node '{"metadata":{"annotations":{"kubeadm.alpha.kubernetes.io/cri-socket":"'"${flag#*=}"'"}}}'
}
