# shellcheck shell=bash disable=SC2154

rancher_check_server() {
  local served status
  served=$(kubejoin_curl -f "https://$KUBEJOIN_ADDRESS/cacerts" | sha256sum)
  [[ $served == "$1"* ]] || kubejoin_fail "CA mismatch: the server's CA file is not the pinned one. Use this cluster's CA or token, unedited"
  status=$(kubejoin_curl -o /dev/null -w '%{http_code}' -H "@$kubejoin_stage/authorization" "https://$KUBEJOIN_ADDRESS/v1-$rancher/readyz")
  [ "$status" != 401 ] || kubejoin_fail "wrong token: the server refuses it. Use a live token of this cluster, or let the run make one"
}

# Then the agent never offers its certificate, and needs its token again at every start.
rancher_check_trust() {
  ! curl -q -sg --noproxy '*' -m 10 -o /dev/null "https://$KUBEJOIN_ADDRESS/cacerts" ||
    kubejoin_fail "its system trusts the cluster's CA, so a token that expires would fail at the next restart. Give the agent token in kubejoin_token"
}

rancher_set_token() {
  local config=/etc/rancher/$rancher/config.yaml
  grep -hv '^token:' "$config" | cat - "$1" >"$kubejoin_stage/config.yaml"
  systemctl stop "$rancher_unit"
  kubejoin_place "$kubejoin_stage/config.yaml" "$config" 600
}

# Only the RPM's unit switches it on.
rancher_use_selinux() {
  [ "$(getenforce 2>/dev/null)" = Enforcing ] || return 0
  semodule -l | grep -qw rke2 || kubejoin_fail "SELinux is enforcing: install rke2-selinux in a pre command, or set selinux: false"
  grep -q '^selinux:' "$1" || echo 'selinux: true' >>"$1"
}

rancher_configure() {
  local config=/etc/rancher/$rancher/config.yaml
  kubejoin_fill_blanks # if blanks
  [ ! -e "$config" ] || grep -qxF "$2" "$config" || install -m 600 "$config" "$config.before-kubejoin"
  kubejoin_place "$1" "$config" 600
}

rancher_place_unit() {
  systemctl cat "$rancher_unit.service" >/dev/null 2>&1 || kubejoin_place "$@"
}

rancher_profile() {
  local settings=/etc/sysctl.d/60-rke2-cis.conf
  if [ "$1" = cis ]; then
    mkdir -p /etc/sysctl.d
    printf '%s\n' vm.panic_on_oom=0 vm.overcommit_memory=1 kernel.panic=10 kernel.panic_on_oops=1 >$settings
    sysctl -q -p $settings
  fi
  getent group etcd >/dev/null || groupadd -r etcd # if server
  id etcd >/dev/null 2>&1 || useradd -r -M -g etcd -s /sbin/nologin etcd # if server
}

rancher_api() {
  local agent=$rancher_data/agent
  kubejoin_curl -f --cert "$agent/client-kubelet.crt" --key "$agent/client-kubelet.key" "$@"
}

# The server tells whom its certificate names.
rancher_learn_name() {
  local review='{"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}'
  review=$(rancher_api -H 'Content-Type: application/json' -d "$review" "$1/apis/authentication.k8s.io/v1/selfsubjectreviews") &&
    [[ $review =~ system:node:([-.a-z0-9]+) ]] && KUBEJOIN_NODE_NAME=${BASH_REMATCH[1]}
}

rancher_registered() {
  local server
  systemctl -q is-active "$rancher_unit" && server=$(sed -n 's/^ *server: *//p' "$rancher_data/agent/kubelet.kubeconfig") &&
    rancher_learn_name "$server" && # if renamed
    rancher_api -o /dev/null "$server/api/v1/nodes/$KUBEJOIN_NODE_NAME"
}

kubejoin_patch_node() {
  rancher_api -o /dev/null -X PATCH -H 'Content-Type: application/merge-patch+json' -d "$1" \
    "$(sed -n 's/^ *server: *//p' "$rancher_data/agent/kubelet.kubeconfig")/api/v1/nodes/$KUBEJOIN_NODE_NAME"
}

rancher_serves() {
  rancher_api -o /dev/null "https://127.0.0.1:$1/readyz"
}

rancher_known_failure() {
  case $1 in
    *'token CA hash does not match'*) echo "CA mismatch: the token pins another CA than the server's. Look for a token in config.yaml.d" ;;
    *'Node password rejected'*) echo "node password rejected: this name was another installation's. Delete the Secret kube-system/$KUBEJOIN_NODE_NAME.node-password.$rancher, or use another name" ;;
    *'critical configuration value mismatch'*) echo "critical value mismatch: give this server the others' $(sed -n 's/.*critical configuration mismatched: \([-A-Za-z.]*\).*/\1/p' <<<"$1" | sort -u | xargs)" ;;
    *'401 Unauthorized'* | *'not authorized'*) echo "wrong token: the server refuses it. Look for a token in config.yaml.d or in the unit's environment" ;;
    *) return 1 ;;
  esac
}

# The unit never times out, and retries every failure for ever. So it is started without waiting, and its journal watched.
rancher_start() {
  local since cause journal
  kubejoin_need "$rancher"
  systemctl -q disable "$1" 2>/dev/null || :
  systemctl daemon-reload
  since=$(date +@%s.%6N)
  systemctl -q enable "$rancher_unit"
  rancher_registered 2>/dev/null || systemctl restart --no-block "$rancher_unit"
  until rancher_registered 2>/dev/null; do
    # A server logs the 401s that it gives to others, and a mirror's are not final.
    journal=$(journalctl -u "$rancher_unit" --since "$since" -o cat --no-pager | sed '/Sending HTTP\|Failed to get image from endpoint/d')
    if cause=$(rancher_known_failure "$journal") || ((SECONDS >= kubejoin_deadline)); then
      # A member is left running, and so is a server that may already vote in etcd.
      [[ ! -e $kubejoin_claim || $kubejoin_role != worker && -d $rancher_data/server/db/etcd/member ]] || systemctl -q disable --now "$rancher_unit"
      kubejoin_fail "${cause:-gave up after kubejoin_join_timeout: $(tail -n 5 <<<"$journal")}"
    fi
    tail -n 1 <<<"$journal" >"$kubejoin_stage/waiting"
    sleep 0.5
  done
  rm -f "$kubejoin_stage/waiting"
}
