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
