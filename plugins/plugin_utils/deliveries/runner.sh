# shellcheck shell=bash disable=SC2154,SC2034

kubejoin_record() {
  printf '{"format": 1, "cluster": "%s", "state": "%s", "step": "%s"}\n' "$kubejoin_cluster" "$1" "$2" >"$kubejoin_home/record.new"
  mv "$kubejoin_home/record.new" "$kubejoin_home/record.json"
}

kubejoin_begin() {
  if [ -n "${KUBEJOIN_LOCK_HELD-}" ]; then
    # Daemons that a command starts must not inherit the lock.
    eval "exec 9>&$KUBEJOIN_LOCK_HELD"
    [ "$KUBEJOIN_LOCK_HELD" = 9 ] || eval "exec $KUBEJOIN_LOCK_HELD>&-"
  else
    exec 9>"$kubejoin_home/lock"
    flock -n 9 || { echo "kubejoin: another join is running on this host"; exit 1; }
  fi
  export HOME=${HOME:-/root} PATH=$PATH:/usr/local/bin:/usr/sbin:/sbin:/opt/bin:/opt/rke2/bin
  rm -f "$kubejoin_home/record.json"
}

# It tests the status of the step before, so that a `set +e` in a user's command hides no failure.
kubejoin_step() {
  local status=$?
  [ $status = 0 ] || exit $status
  set -e
  echo "kubejoin: step: $1"
  kubejoin_record running "$1"
}

# Runs outside the shell of the steps, where no `exit`, `exec` or `trap` of a user's can reach it.
kubejoin_end() {
  local status=$? step
  step=$(sed -n 's/.*"step": "\(.*\)"}/\1/p' "$kubejoin_home/record.json")
  if [ $status != 0 ] || [ "$step" != "done" ]; then
    kubejoin_has_leftovers || rm -f "$kubejoin_claim"
    kubejoin_record failed "$step"
    echo "kubejoin: failed in the step: $step" >&2
    exit $((status ? status : 1))
  fi
  set -e
  rm -rf "$kubejoin_stage" "$kubejoin_claim"
  mkdir -p /run/cluster-api
  echo success >/run/cluster-api/bootstrap-success.complete
  kubejoin_record joined "done"
}

kubejoin_fail() {
  echo "$1" >&2
  exit 1
}

kubejoin_need() {
  local program
  for program; do command -v "$program" >/dev/null || kubejoin_fail "$program is not installed"; done
}

kubejoin_time_left() {
  echo $((kubejoin_deadline > SECONDS ? kubejoin_deadline - SECONDS : 1))
}

# A distribution may replace it with one that fails, and says why, when waiting is in vain.
kubejoin_watch() { :; }

kubejoin_wait() {
  local since=$SECONDS shown=$SECONDS
  until "$@" >"$kubejoin_stage/try" 2>&1; do
    mv "$kubejoin_stage/try" "$kubejoin_stage/waiting"
    ((SECONDS < kubejoin_deadline)) || kubejoin_fail "gave up after kubejoin_join_timeout: $(cat "$kubejoin_stage/waiting")"
    if ((SECONDS - shown >= 13)); then shown=$SECONDS; echo "waiting: $(tail -n 1 "$kubejoin_stage/waiting")"; fi
    kubejoin_watch || exit
    if ((SECONDS - since < 10)); then sleep 0.2; else sleep 2; fi
  done
  rm -f "$kubejoin_stage/waiting"
}

kubejoin_place() {
  install -D -m "$3" "$1" "$2"
}

kubejoin_place_if_absent() {
  [ -e "$2" ] || kubejoin_place "$@"
}

kubejoin_fill() {
  local line mark=" # filled at boot: $2"
  [[ $3 != *[[:space:]\"\'\\]* ]] || kubejoin_fail "a value found at boot holds spaces, quotes or backslashes"
  while IFS= read -r line; do
    [[ $line != *"$mark" ]] || line="${line%%\"*}\"$3\"$mark"
    printf '%s\n' "$line"
  done <"$1" >"$kubejoin_stage/filled"
  cat "$kubejoin_stage/filled" >"$1"
}

kubejoin_has_leftovers() {
  local path
  for path in "${kubejoin_leftovers[@]}"; do [ ! -e "$path" ] || return 0; done
  return 1
}

kubejoin_check_host() {
  kubejoin_has_leftovers || rm -f "$kubejoin_claim"
  [ -e "$kubejoin_claim" ] || ! kubejoin_has_leftovers || kubejoin_fail "this machine has joined a cluster before: boot a clean image"
}

kubejoin_claim() {
  local claim="$kubejoin_cluster $kubejoin_role $KUBEJOIN_NODE_NAME $KUBEJOIN_NODE_IP"
  kubejoin_check_host
  mkdir -p "${kubejoin_claim%/*}"
  [ -e "$kubejoin_claim" ] || echo "$claim" >"$kubejoin_claim"
  [ "$(head -n 1 "$kubejoin_claim")" = "$claim" ] || kubejoin_fail "an earlier attempt used another cluster, role, name or address"
}

kubejoin_settle_claim() {
  echo settled >>"$kubejoin_claim"
}

kubejoin_claim_is_settled() {
  grep -qx settled "$kubejoin_claim"
}

kubejoin_curl() {
  curl -q -sSg --noproxy '*' --connect-timeout 4 -m 10 --cacert "$kubejoin_stage/ca.crt" "$@"
}

# Any HTTP answer will do: the point is a server that proves this name under the cluster's CA.
kubejoin_first_to_answer() {
  for KUBEJOIN_ADDRESS; do
    if kubejoin_source=$(kubejoin_curl -o /dev/null -w '%{local_ip}' "https://$KUBEJOIN_ADDRESS/healthz"); then return 0; fi
  done
  return 1
}

kubejoin_find_address() {
  local address
  kubejoin_need curl
  for address in "${kubejoin_required[@]}"; do kubejoin_wait kubejoin_first_to_answer "$address"; done
  kubejoin_wait kubejoin_first_to_answer "${kubejoin_addresses[@]}"
  echo "$KUBEJOIN_ADDRESS is the first address that answers and is in the server's certificate"
}

kubejoin_use_name() {
  export KUBEJOIN_NODE_NAME=${1,,}
  [[ $KUBEJOIN_NODE_NAME =~ ^[a-z0-9]([-.a-z0-9]{0,61}[a-z0-9])?$ && $KUBEJOIN_NODE_NAME != localhost* ]] ||
    kubejoin_fail "'$1' cannot be a node's name: set kubejoin_node_name"
}

kubejoin_use_ips() {
  local IFS=,
  [[ -n $1 && $1 != 127.* && $1 != ::1 ]] || kubejoin_fail "found no address for this node: set kubejoin_node_ip"
  export KUBEJOIN_NODE_IP=$1 KUBEJOIN_NODE_IPS="$*"
}

# A kubelet that is given an address which the machine lacks registers with none.
kubejoin_have_ips() {
  local ip limit=$((SECONDS + 20))
  for ip; do
    until [[ $(ip -o address show to "$ip" 2>&1) ]]; do
      ((SECONDS < limit)) || kubejoin_fail "this machine lacks the address $ip: make its network and kubejoin_node_ip (or ip) agree"
      sleep 1
    done
  done
}
