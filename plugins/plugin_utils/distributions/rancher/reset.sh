# shellcheck shell=bash disable=SC2154

rancher_kill_pods() {
  local shim
  for shim in $(pgrep -f "^$rancher_data/data/.*/containerd-shim"); do pkill -KILL -P "$shim" || :; kill -KILL "$shim"; done
}

# A removed k3s server leaves a tombstone and exits. Started again, it would rejoin, or found a cluster of its own.
rancher_fence() {
  mkdir -p "/run/systemd/system/$1.service.d"
  printf '%s\n' '[Service]' "ExecStartPre=/usr/bin/test ! -e \"$rancher_data/server/db/etcd/tombstone\"" \
    >"/run/systemd/system/$1.service.d/kubejoin-fence.conf"
  systemctl daemon-reload
}

# Any folder in it may be a mount point, which cannot be removed: etcd's own disk, or a share with the snapshots.
rancher_empty() (
  cd "$1" || exit
  find . -path ./db/snapshots -prune -o ! -type d -exec rm -f {} +
  find . -mindepth 1 -type d -empty ! -path './db/snapshots/*' -delete 2>/dev/null || :
)

rancher_stop() {
  local unit
  for unit; do
    if systemctl cat "$unit" >/dev/null 2>&1; then systemctl -q disable --now "$unit"; fi
    rm -f "/etc/systemd/system/$unit.service.d/kubejoin.conf" "/run/systemd/system/$unit.service.d/kubejoin-fence.conf"
  done
}

# Where the install script, another tool or the user may have put a token. The rest of each file stays.
rancher_forget_tokens() {
  local file
  for file in "/etc/rancher/$rancher"/config.yaml.{before-kubejoin,d/*} /etc/systemd/system/"$rancher"*.env \
    /etc/{default,sysconfig}/"$rancher"* /usr/local/lib/systemd/system/"$rancher"-*.env; do
    [ ! -f "$file" ] || sed -Ei --follow-symlinks "/^\"?(agent-)?token\"?:|^${rancher^^}_(AGENT_)?TOKEN=/d" "$file"
  done
}

# The program, its images, local volumes and etcd snapshots stay, which the uninstall script would take too.
rancher_reset() {
  local snapshots=$rancher_data/server/db/snapshots
  rancher_forget_tokens
  # Already now, since the killall script of an old release unmounts etcd's disk.
  rm -rf "$rancher_data/server/db/etcd/member" || :
  # Stopping the unit leaves the pods running.
  if command -v "$rancher-killall.sh" >/dev/null; then env "${rancher^^}_DATA_DIR=$rancher_data" "$rancher-killall.sh"; else rancher_kill_pods; fi
  [ ! -d "$snapshots" ] || mountpoint -q "$snapshots" || mv "$snapshots" "$rancher_data/snapshots-until-$(date +%s)"
  rm -rf "$rancher_data"/{server/db/etcd/member,agent/{etc,pod-manifests}} /etc/rancher/node "/etc/rancher/$rancher"/{config,"$rancher"}.yaml
  rm -rf "$rancher_data"/agent/{*.{crt,key,kubeconfig},tls-[0-9]*}
  [ ! -d "$rancher_data/server" ] || rancher_empty "$rancher_data/server"
}
