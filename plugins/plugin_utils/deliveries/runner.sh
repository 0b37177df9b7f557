# shellcheck shell=bash disable=SC2154,SC2034,SC2155,SC2001,SC2015

# The steps have a shell of their own, so that no `exit`, `exec` or `trap` of a user's can reach this one.
kubejoin_run() {
  kubejoin_keep_lock # if ssh
  exec 9>"$kubejoin_home/lock" && flock -n 9 || kubejoin_fail "another join is running on this host" # unless ssh
  export HOME=${HOME:-/root} PATH=$PATH:/usr/local/bin:/usr/sbin:/sbin:/opt/bin:/opt/rke2/bin
  (kubejoin_steps) 9>&- </dev/null
  local status=$? step=$(sed -n 's/.*"step": "\(.*\)"}/\1/p' "$kubejoin_home/record.json")
  if [ "$status $step" != "0 done" ]; then
    kubejoin_has_leftovers || rm -f "$kubejoin_claim" # if ssh
    kubejoin_record failed "$step"
    echo "kubejoin: failed in the step: $step" >&2 && exit $((status ? status : 1))
  fi
  rm -rf "$kubejoin_stage" "$kubejoin_claim" && kubejoin_record joined "done" &&
    mkdir -p /run/cluster-api && echo success >/run/cluster-api/bootstrap-success.complete
}

# Daemons that a command starts must not inherit the lock, so it is moved to where the steps close it.
kubejoin_keep_lock() {
  eval "exec 9>&$KUBEJOIN_LOCK_HELD"
  [ "$KUBEJOIN_LOCK_HELD" = 9 ] || eval "exec $KUBEJOIN_LOCK_HELD>&-"
}

kubejoin_record() {
  printf '{"format": 1, "cluster": "%s", "state": "%s", "step": "%s"}\n' "$kubejoin_cluster" "$1" "$2" >"$kubejoin_home/record.new"
  mv "$kubejoin_home"/record.{new,json}
}

# It tests the status of the step before, so that a `set +e` in a user's command hides no failure.
kubejoin_step() {
  local status=$? && ((status == 0)) || exit $status
  [[ $1 == "done" || $1 == report ]] || kubejoin_await_reboot # if rebooting
  kubejoin_current=$1 # if rebooting
  set -e && echo "kubejoin: step: $1"
  kubejoin_record running "$1" # unless member
}

kubejoin_fail() { echo "$1" >&2; exit 1; }

kubejoin_require_boot() {
  grep -qx "$1" /proc/sys/kernel/random/boot_id ||
    kubejoin_fail "it has rebooted since the plan was made, or its address leads to another machine"
}

kubejoin_need() {
  local program
  for program; do command -v "$program" >/dev/null || kubejoin_fail "$program is not installed"; done
}

kubejoin_time_left() {
  echo $((kubejoin_deadline > SECONDS ? kubejoin_deadline - SECONDS : 1))
}

kubejoin_wait() {
  local since=$SECONDS shown=$SECONDS
  until "$@" >"$kubejoin_stage/try" 2>&1; do
    cp "$kubejoin_stage/try" "$kubejoin_stage/waiting" # if ssh
    ((SECONDS < kubejoin_deadline)) || kubejoin_fail "gave up after kubejoin_join_timeout: $(cat "$kubejoin_stage/try")"
    if ((SECONDS - shown >= 13)); then shown=$SECONDS; echo "waiting: $(tail -n 1 "$kubejoin_stage/try")"; fi
    kubejoin_watch || exit # if watched
    if ((SECONDS - since < 10)); then sleep 0.2; else sleep 2; fi
  done
  rm -f "$kubejoin_stage/waiting" # if ssh
}

kubejoin_place() {
  install -D -m "$3" "$1" "$2"
}

kubejoin_place_if_absent() {
  [ -e "$2" ] || kubejoin_place "$@"
}

# The file, the number of one of its blanks, and the value.
kubejoin_fill() {
  [[ $3 != *[[:space:]\"\'\\]* ]] || kubejoin_fail "a value found at boot holds spaces, quotes or backslashes" # if instance_data
  set -- "$1" "$2" "$(sed 's/[&|]/\\&/g' <<<"$3")" # if instance_data
  sed -i "/ # filled at boot: $2$/s|\".*\"|\"$3\"|" "$1"
}

kubejoin_has_leftovers() {
  [ -n "$(ls -d "${kubejoin_leftovers[@]}" 2>/dev/null)" ]
}

kubejoin_check_host() {
  kubejoin_has_leftovers || { rm -f "$kubejoin_claim"; return; }
  [ -e "$kubejoin_claim" ] || kubejoin_fail "this machine has joined a cluster before: boot a clean image"
}

kubejoin_claim() {
  local claim="$kubejoin_cluster $kubejoin_role $KUBEJOIN_NODE_NAME $KUBEJOIN_NODE_IP"
  kubejoin_check_host # if ssh commands prepare
  [ -s "$kubejoin_claim" ] || { mkdir -p "${kubejoin_claim%/*}" && echo "$claim" >"$kubejoin_claim" && sync "$kubejoin_claim"; }
  grep -qxF "$claim" "$kubejoin_claim" || kubejoin_fail "an earlier attempt used another cluster, role, name or address"
}

kubejoin_curl() {
  curl -q -sSg --noproxy '*' --connect-timeout 4 -m 10 --cacert "$kubejoin_stage/ca.crt" "$@"
}

# Any HTTP answer will do: the point is a server that proves this name under the cluster's CA.
kubejoin_answers() {
  kubejoin_source=$(kubejoin_curl -o /dev/null -w '%{local_ip}' "https://$1/healthz")
}

kubejoin_any_answers() {
  for KUBEJOIN_ADDRESS; do ! kubejoin_answers "$KUBEJOIN_ADDRESS" || return 0; done
  return 1
}

kubejoin_choose_address() {
  kubejoin_wait kubejoin_any_answers "${kubejoin_addresses[@]}"
  echo "$KUBEJOIN_ADDRESS is the first address that answers and is in the server's certificate"
}

kubejoin_find_address() {
  kubejoin_wait kubejoin_answers "$kubejoin_required" # if required
  kubejoin_choose_address # if several_addresses
  kubejoin_wait kubejoin_answers "$KUBEJOIN_ADDRESS" # unless several_addresses
}

kubejoin_use_name() {
  export KUBEJOIN_NODE_NAME=${1,,}
  [[ $KUBEJOIN_NODE_NAME =~ ^[a-z0-9]([-.a-z0-9]{0,61}[a-z0-9])?$ && $KUBEJOIN_NODE_NAME != localhost* ]] ||
    kubejoin_fail "'$1' cannot be a node's name: set kubejoin_node_name"
}

kubejoin_use_ips() {
  [[ -n $1 && $1 != 127.* && $1 != ::1 ]] || kubejoin_fail "found no address for this node: set kubejoin_node_ip"
  export KUBEJOIN_NODE_IP=$1 KUBEJOIN_NODE_IPS=$1${2:+,$2}
}

kubejoin_ip_towards() {
  ip route get "$1" 2>/dev/null | sed -n 's/.* src \([^ ]*\).*/\1/p' | grep . || echo "${kubejoin_source-}"
}

kubejoin_ip_with() {
  ip -o address show "$@" scope global | sed -n '1s/.* inet6\? \([^/ ]*\).*/\1/p' | grep . ||
    kubejoin_fail "this machine has no address that fits '$*'"
}

# A kubelet that is given an address which the machine lacks registers with none.
kubejoin_have_ip() {
  for _ in {1..20}; do [[ $(ip -o address show to "$1" 2>&1) ]] && return; sleep 1; done
  kubejoin_fail "this machine lacks the address $1: make its network and kubejoin_node_ip (or ip) agree"
}

# At later boots too: on a missing disk's empty folder, a kubelet would make new keys, and etcd a new cluster.
kubejoin_require_mounts() {
  local unit
  { echo '[Unit]'; realpath "$@" | sed 's/%/%%/g; s/.*/RequiresMountsFor=&\nAssertPathIsMountPoint=&/'; } >"$kubejoin_stage/mounts"
  for unit in "${kubejoin_services[@]}"; do
    kubejoin_place "$kubejoin_stage/mounts" "/etc/systemd/system/$unit.service.d/kubejoin-mounts.conf" 644
  done
  systemctl daemon-reload
}
