# shellcheck shell=bash disable=SC2154,SC2155,SC2046,SC2015

kubeadm_is() {
  kubeadm version -o short | grep -F "$1." || kubejoin_fail "kubeadm is not $1: install $1, or set kubejoin_kubeadm_version"
}

kubeadm_runtime() {
  [ -n "$(ls "$@" 2>/dev/null)" ] || ! echo "no container runtime listens at $*"
}

# kubeadm only warns of a service that the next boot will not start.
kubeadm_start_at_boot() {
  [[ $(systemctl is-enabled kubelet) != masked* ]] || kubejoin_fail "kubelet.service is masked: run systemctl unmask kubelet.service" # if ssh
  systemctl -q --no-reload add-wants multi-user.target kubelet.service \
    $(systemctl list-units --state=active --plain --no-legend {containerd,crio}.service cri-docker.socket | cut -d' ' -f1)
}

kubeadm_kubelet_pair() { ls "$(sed -n 's/^ *client-certificate: *//p' /etc/kubernetes/kubelet.conf)"; } 2>/dev/null

kubeadm_node() {
  kubejoin_curl "$@" "https://$KUBEJOIN_ADDRESS/api/v1/nodes/$KUBEJOIN_NODE_NAME"
}

kubejoin_patch_node() {
  kubeadm_node -f -o /dev/null --cert "$(kubeadm_kubelet_pair)" -X PATCH -H 'Content-Type: application/merge-patch+json' -d "$1"
}

# kubeadm takes over any Node that is not Ready, and two kubelets then share it. Only a silent one is free.
kubeadm_check_name() {
  kubejoin_has_leftovers || kubeadm_node -H "@$kubejoin_stage/authorization" -o "$kubejoin_stage/earlier" || :
  ! grep -qs KubeletHas "$kubejoin_stage/earlier" || kubejoin_fail "$kubeadm_taken"
}

# A kubelet may get its certificate and then exit, again and again, for a setting that has been corrected by now.
kubeadm_needs_new_flags() {
  local node
  [ "$kubejoin_role" != founder ] || return
  node=$(kubeadm_node --cert "$(kubeadm_kubelet_pair)") || return
  [[ $node != *KubeletReady* ]] || return
  for _ in 1 2 3 4; do
    [ "$(systemctl show -p SubState --value kubelet)" != auto-restart ] || return 0
    sleep 1
  done
  return 1
}

# A retry goes on from where the last attempt stopped. It never resets: that can wipe an etcd member that already votes.
kubeadm_attempt() {
  local ignored=DirAvailable--etc-kubernetes-manifests flags=(--config "$kubeadm_config")
  ! kubejoin_has_leftovers || ignored+=,$kubeadm_own_traces
  ! kubejoin_has_leftovers || flags+=(--skip-phases "$kubeadm_skipped") # if skipping
  # kubeadm would take the node's own Node for another host's.
  ! kubeadm_kubelet_pair >/dev/null || kubeadm_needs_new_flags || flags+=(--skip-phases kubelet-start) # if ssh
  ! kubeadm_kubelet_pair >/dev/null || flags+=(--skip-phases kubelet-start) # unless ssh
  # Some patch releases try to promote a voter until they time out.
  ! kubeadm_votes >/dev/null 2>&1 || flags+=(--skip-phases "$kubeadm_etcd_phases") # if joining_etcd
  [ "$(ls -A "$kubeadm_etcd_dir" 2>/dev/null)" != lost+found ] || kubejoin_has_leftovers || # if control_plane
    ignored+=,DirAvailable-${kubeadm_etcd_dir//\//-} # if control_plane
  ignored= # if ignoring_all
  kubeadm_watched timeout "$(kubejoin_time_left)" kubeadm "$@" "${flags[@]}" ${ignored:+--ignore-preflight-errors "$ignored"} # if watched
  timeout "$(kubejoin_time_left)" kubeadm "$@" "${flags[@]}" ${ignored:+--ignore-preflight-errors "$ignored"} >"$kubejoin_stage/waiting" 2>&1 # unless watched
}

# The number of attempts, then the command. A failed check of the host does not pass by waiting, unless it is about the
# runtime or a registry.
kubeadm_run() {
  local attempt status=0 said=$kubejoin_stage/waiting
  kubejoin_claim
  if grep -qx settled "$kubejoin_claim" && ! kubeadm_needs_new_flags; then return; fi # if ssh
  ! grep -qx settled "$kubejoin_claim" || return 0 # unless ssh
  for ((attempt = 1; attempt <= $1; attempt++)); do
    ((attempt == 1)) || sleep $((attempt * 3 + RANDOM % 5)) # unless ssh
    ((attempt == 1)) || kubejoin_choose_address # if several_addresses
    kubejoin_fill_blanks # if blanks
    kubeadm_attempt "${@:2}" && status=0 || status=$? # if founder
    ((status == 0)) || kubeadm_blame_endpoint # if founder
    cat "$said" # if founder
    kubeadm_attempt "${@:2}" && status=0 || status=$?; cat "$said" # unless founder
    ((status && SECONDS < kubejoin_deadline)) && ! grep '\[ERROR ' "$said" | grep -qv 'ERROR CRI\|ERROR ImagePull' || break
  done
  ((status != 124)) || echo "kubeadm did not finish within kubejoin_join_timeout" # if watched
  ((status == 0)) || { kubeadm_kubelet_errors; return "$status"; } # if watched
  ((status == 0)) || { journalctl -u kubelet -n 5 -o cat --no-pager; return "$status"; } # unless watched
  rm -f /etc/kubernetes/bootstrap-kubelet.conf "$said" && echo settled >>"$kubejoin_claim"
}

kubeadm_registered() {
  kubeadm_kubelet_pair >/dev/null || { echo "the kubelet has no certificate"; return 1; }
  kubeadm_node -f -o /dev/null --cert "$(kubeadm_kubelet_pair)" 2>&1 |
    sed 's/.*error: 404.*/the kubelet has not registered the Node/' | { ! grep .; }
}

# Of machines that have got a certificate for the same name at the same time, the first to mark the Node keeps it.
kubeadm_mark_node() {
  local mark='"path": "/metadata/annotations/kubejoin.nodes~1machine", "value"' own=(--cert "$(kubeadm_kubelet_pair)")
  kubeadm_machine=$(sha256sum <"${own[1]}" | cut -c-32)
  kubeadm_node "${own[@]}" -o /dev/null -X PATCH -H 'Content-Type: application/json-patch+json' \
    -d "[{\"op\": \"test\", $mark: null}, {\"op\": \"add\", $mark: \"$kubeadm_machine\"}]"
  kubeadm_node "${own[@]}" -f -o "$kubejoin_stage/node" && grep -q kubejoin.nodes/machine "$kubejoin_stage/node"
}

kubeadm_check_mark() {
  grep -q "$kubeadm_machine" "$kubejoin_stage/node" || grep -qs NodeStatusUnknown "$kubejoin_stage/earlier" ||
    { systemctl -q disable --now kubelet; kubejoin_fail "$kubeadm_taken"; }
}
