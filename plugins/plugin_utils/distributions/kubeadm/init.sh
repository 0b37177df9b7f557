# shellcheck shell=bash disable=SC2154

# Every API server's certificate names "kubernetes", whatever address it is reached at.
kubeadm_found_only_once() {
  local address refusal=$kubejoin_home/refused-to-found
  if kubejoin_has_leftovers; then return; fi
  kubejoin_need curl
  for _ in 1 2 3; do
    for address; do
      if kubejoin_curl -m 5 -o /dev/null --connect-to "kubernetes:443:$address" https://kubernetes/healthz 2>/dev/null; then
        echo "$address" >"$refusal"
      fi
    done
    # For good: a retry must not find the cluster down for a moment and found a second one.
    [ ! -e "$refusal" ] || kubejoin_fail "$(cat "$refusal") serves this cluster already, so it is not founded again"
    sleep 1
  done
}

# kubeadm refuses kubeconfigs that name another server. No other node can have joined through the wrong endpoint.
kubeadm_forget_old_endpoint() {
  [ -e /etc/kubernetes/admin.conf ] && ! grep -qxF "    server: https://$KUBEJOIN_ADDRESS" /etc/kubernetes/admin.conf || return 0
  kubejoin_claim
  ! grep -qx settled "$kubejoin_claim" || kubejoin_fail "this cluster is founded already, with another endpoint"
  rm -f /etc/kubernetes/{admin,super-admin,kubelet,controller-manager,scheduler}.conf "$1"/apiserver.{crt,key}
}

kubeadm_blame_endpoint() {
  kubejoin_answers "$(kubeadm_own_url "$kubeadm_port" | cut -d/ -f3)" 2>/dev/null && ! kubejoin_answers "$KUBEJOIN_ADDRESS" 2>"$kubejoin_stage/try" || return 0
  echo "the API server is up, but the endpoint $KUBEJOIN_ADDRESS does not lead to it: $(cat "$kubejoin_stage/try")"
  kubejoin_fail "Correct kubejoin_endpoint or the load balancer, or set kubejoin_vip, and run the same command again"
}
