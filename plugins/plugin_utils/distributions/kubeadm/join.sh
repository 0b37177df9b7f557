# shellcheck shell=bash disable=SC2154

kubeadm_is() {
  local found
  found=$(kubeadm version -o short)
  [[ $found == "$1".* ]] || kubejoin_fail "kubeadm is $found, not $1: install $1, or set kubejoin_kubeadm_version"
}

kubeadm_runtime() {
  local socket
  for socket; do [ ! -S "$socket" ] || return 0; done
  echo "no container runtime listens at $*"
  return 1
}

# kubeadm only warns of a service that the next boot will not start.
kubeadm_start_at_boot() {
  local unit
  for unit in kubelet.service containerd.service crio.service cri-docker.socket; do
    [ $unit = kubelet.service ] || systemctl -q is-active $unit || continue
    case $(systemctl is-enabled $unit) in
      enabled) ;;
      masked*) kubejoin_fail "$unit is masked: run systemctl unmask $unit" ;;
      *) systemctl -q --no-reload add-wants multi-user.target $unit ;;
    esac
  done
}

kubeadm_kubelet_pair() {
  local pair
  pair=$(sed -n 's/^ *client-certificate: *//p' /etc/kubernetes/kubelet.conf 2>/dev/null) && [ -e "$pair" ] && echo "$pair"
}

# A kubelet may get its certificate and then exit, again and again, for a setting that has been corrected by now.
kubeadm_needs_new_flags() {
  local node
  [ "$kubejoin_role" != founder ] || return
  node=$(kubejoin_curl --cert "$(kubeadm_kubelet_pair)" "https://$KUBEJOIN_ADDRESS/api/v1/nodes/$KUBEJOIN_NODE_NAME") || return
  [[ $node != *KubeletReady* ]] || return
  for _ in 1 2 3 4; do
    [ "$(systemctl show -p SubState --value kubelet)" != auto-restart ] || return 0
    sleep 1
  done
  return 1
}

# A retry goes on from where the last attempt stopped. It never resets: that can wipe an etcd member that already votes.
kubeadm_attempt() {
  local ignored=DirAvailable--etc-kubernetes-manifests flags=()
  if kubejoin_has_leftovers; then
    ignored+=,$kubeadm_own_traces
    flags=(--skip-phases "$kubeadm_skipped")
    # kubeadm would take the node's own Node for another host's.
    if kubeadm_kubelet_pair >/dev/null && ! kubeadm_needs_new_flags; then flags+=(--skip-phases kubelet-start); fi
    # Some patch releases try to promote a voter until they time out.
    if [ -n "${kubeadm_etcd_phases-}" ] && kubeadm_votes >/dev/null 2>&1; then flags+=(--skip-phases "$kubeadm_etcd_phases"); fi
  elif [ "$(ls -A "$kubeadm_etcd_dir" 2>/dev/null)" = lost+found ]; then
    ignored+=,DirAvailable-${kubeadm_etcd_dir//\//-}
  fi
  [ "$kubeadm_ignores_all" = True ] || flags+=(--ignore-preflight-errors "$ignored")
  timeout "$(kubejoin_time_left)" kubeadm "$@" --config "$kubeadm_config" "${flags[@]}" >"$kubejoin_stage/waiting" 2>&1 &
  while kill -0 $! 2>/dev/null; do
    if ! kubejoin_watch >"$kubejoin_stage/trouble"; then
      kill $!
      tail -n 3 "$kubejoin_stage/waiting"
      kubejoin_fail "$(cat "$kubejoin_stage/trouble")"
    fi
    sleep 0.1
  done
  wait $!
}

# The number of attempts, then the command.
kubeadm_run() {
  local attempt status
  kubejoin_claim
  if kubejoin_claim_is_settled && ! kubeadm_needs_new_flags; then return; fi
  for ((attempt = 1; ; attempt++)); do
    kubejoin_fill_blanks
    status=0
    kubeadm_attempt "${@:2}" || status=$?
    cat "$kubejoin_stage/waiting"
    [ $status != 0 ] || break
    [ $status != 124 ] || echo "kubeadm did not finish within kubejoin_join_timeout"
    if grep -qi 'kubelet.* not healthy\|kubelet-check\|waiting for the kubelet' "$kubejoin_stage/waiting"; then
      journalctl -u kubelet -n 200 -o cat --no-pager 2>/dev/null | grep -i '^E[0-9]\|error' | grep -v config.yaml | tail -n 2 || :
    fi
    # A failed check of the host does not pass by waiting, unless it is about the runtime or a registry.
    if ((attempt >= $1 || SECONDS >= kubejoin_deadline)) || grep '\[ERROR ' "$kubejoin_stage/waiting" | grep -qv 'ERROR CRI\|ERROR ImagePull'; then
      return $status
    fi
    sleep $((attempt * 3 + RANDOM % 5))
    kubejoin_find_address
  done
  rm -f /etc/kubernetes/bootstrap-kubelet.conf "$kubejoin_stage/waiting"
  kubejoin_settle_claim
}

kubeadm_registered() {
  local pair
  pair=$(kubeadm_kubelet_pair) || { echo "the kubelet has no certificate"; return 1; }
  kubejoin_curl -f -o /dev/null --cert "$pair" "https://$KUBEJOIN_ADDRESS/api/v1/nodes/$KUBEJOIN_NODE_NAME" 2>&1 |
    sed 's/.*error: 404.*/the kubelet has not registered the Node/' | { ! grep .; }
}
