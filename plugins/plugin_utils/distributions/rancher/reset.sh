# shellcheck shell=bash disable=SC2154

rancher_kill_pods() {
  local shim
  for shim in $(pgrep -f "^$rancher_data/data/.*/containerd-shim"); do pkill -KILL -P "$shim" || :; kill -KILL "$shim"; done
}

rancher_reset() {
  local unit
  for unit; do
    if systemctl cat "$unit" >/dev/null 2>&1; then systemctl -q disable --now "$unit"; fi
    rm -f "/etc/systemd/system/$unit.service.d/kubejoin.conf"
  done
  # Stopping the unit leaves the pods running.
  if command -v "$rancher-killall.sh" >/dev/null; then "$rancher-killall.sh"; else rancher_kill_pods; fi
  rm -rf "$rancher_data"/{server,agent/{etc,pod-manifests}} /etc/rancher/node "/etc/rancher/$rancher"/{config,"$rancher"}.yaml
  rm -f "$rancher_data"/agent/*.{crt,key,kubeconfig}
}
