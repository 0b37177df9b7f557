# shellcheck shell=bash disable=SC2154

# The last words of a static pod that has been started again, and has crashed again, while it had all that it needs.
kubeadm_crashes() {
  local name seen log
  for name in etcd kube-{apiserver,controller-manager,scheduler}; do
    [[ $1 == *"container=$name pod="* ]] || continue
    seen=$kubejoin_stage/crashed-$name
    if [ ! -e "$seen" ] || { [ "$name" != etcd ] && ! kubeadm_has_etcd >/dev/null 2>&1; }; then touch "$seen"; fi
    log=$(find /var/log/pods/kube-system_"$name"-* -name '*.log' -newer "$seen" 2>/dev/null | sort -V | tail -n 1)
    [ -n "$log" ] || continue
    echo "$name keeps crashing:"
    tail -n 3 "$log" | cut -d ' ' -f 4-
    return
  done
}

# kubeadm waits for minutes on a kubelet or a static pod that keeps failing, and only their logs say why.
kubejoin_watch() {
  local journal found
  ((SECONDS >= ${kubeadm_next_look-0})) || return 0
  kubeadm_next_look=$((SECONDS + 3))
  if [ -z "${kubeadm_since-}" ]; then
    # Until then, a kubelet fails for want of its configuration.
    grep -qs 'Starting the kubelet' "$kubejoin_stage/waiting" || kubeadm_kubelet_pair >/dev/null || return 0
    kubeadm_since=$(date +%s)
  fi
  journal=$(journalctl -u kubelet --since "@$kubeadm_since" -o cat --no-pager)
  kubeadm_since=$(date +%s)
  # What it said last before it exited, or else an error that it retries for ever.
  found=$(grep -E '^[EF][0-9]{4}|Main process exited, code=exited' <<<"$journal" | grep -B 1 'Main process' | grep '^[EF][0-9]' | tail -n 1)
  found=${found:-$(grep -E '^E.*(Unable to register node.*(denied|is invalid|not allowed)|failed to get sandbox image)' <<<"$journal" | tail -n 1)}
  found=${found:+the kubelet keeps reporting: ${found#*] }}
  found=${found:-$(kubeadm_crashes "$(grep CrashLoopBackOff <<<"$journal")")} # if control_plane
  [ -n "$found" ] || return 0
  # It counts once it has gone on through two more restarts of the kubelet.
  ((SECONDS - ${kubeadm_last_error--99} < 45)) || kubeadm_first_error=$SECONDS
  kubeadm_last_error=$SECONDS
  ((SECONDS - kubeadm_first_error >= 18)) || return 0
  cut -c -700 <<<"$found"
  return 1
}

kubeadm_watched() {
  "$@" >"$kubejoin_stage/waiting" 2>&1 &
  while kill -0 $! 2>/dev/null; do
    if ! kubejoin_watch >"$kubejoin_stage/trouble"; then
      kill $!
      tail -n 3 "$kubejoin_stage/waiting"
      kubejoin_fail "$(cat "$kubejoin_stage/trouble")"
    fi
    timeout 3 tail -s 0.05 --pid $! -f /dev/null || :
  done
  wait $!
}

kubeadm_kubelet_errors() {
  grep -qi 'kubelet.* not healthy\|kubelet-check\|waiting for the kubelet' "$kubejoin_stage/waiting" || return 0
  journalctl -u kubelet -n 200 -o cat --no-pager 2>/dev/null | grep -i '^E[0-9]\|error' | grep -v config.yaml | tail -n 2 || :
}
