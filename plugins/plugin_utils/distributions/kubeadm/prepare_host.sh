# shellcheck shell=bash disable=SC2154,SC2034,SC1091

# Each way of installing that this script knows, with the pattern of its systems.
prepare_system() {
  prepare_os=$(. /etc/os-release && [ "${VARIANT_ID-}" = coreos ] && echo "$ID-coreos $VERSION_ID" || echo "$ID ${VERSION_ID-}")
  kubejoin_architecture >/dev/null
  while (($#)) && [[ ! $prepare_os =~ ^($2)$ ]]; do shift 2; done
  prepare_way=${1-}
  [ -n "$prepare_way" ] || kubejoin_fail "$prepare_os is not supported: prepare it yourself, and leave kubejoin_prepare off" # unless os_family
  [ -n "$prepare_way" ] || kubejoin_fail "$prepare_os is not a supported system of its kubejoin_os_family" # if os_family
  kubejoin_need systemctl # if airgap
  prepare_bin=/usr/local/bin
  [[ $prepare_os != flatcar* ]] || prepare_bin=/opt/bin # if flatcar
}

# Writes standard input to a file, and says by its status whether that changed anything.
prepare_write() {
  cat >"$kubejoin_stage/new"
  ! cmp -s "$kubejoin_stage/new" "$1" && kubejoin_install "$kubejoin_stage/new" "$1" "${2:-644}"
}

prepare_proxy_setting() {
  { env; cat /etc/environment; systemctl show -p Environment --value kubelet containerd | tr ' ' '\n'; } 2>/dev/null |
    sed -n "s/^\(export \)\?$1=//Ip" | tr -d "\"'" | sed -n '/./{p;q}'
}

prepare_proxy() {
  local unit secure
  secure=$(prepare_proxy_setting https_proxy)
  [ -n "$secure" ] || return 0
  http_proxy=$(prepare_proxy_setting http_proxy) https_proxy=$secure
  no_proxy=$(printf '%s,' "$(prepare_proxy_setting no_proxy)" localhost 127.0.0.1 "$1" "$(hostname -I 2>/dev/null)" | tr ', ' '\n' | awk 'NF && !seen[$0]++' | paste -sd,)
  export http_proxy https_proxy no_proxy NO_PROXY=$no_proxy
  # A file of its own, since a unit is readable by all and a proxy's URL may hold a password.
  if printf '%s\n' "HTTP_PROXY=$http_proxy" "HTTPS_PROXY=$https_proxy" "NO_PROXY=$no_proxy" "no_proxy=$no_proxy" | prepare_write /etc/kubernetes/kubejoin-proxy.env 600; then
    touch "$kubejoin_home/restart-containerd"
  fi
  for unit in containerd kubelet; do
    printf '%s\n' '[Service]' EnvironmentFile=/etc/kubernetes/kubejoin-proxy.env | prepare_write "/etc/systemd/system/$unit.service.d/kubejoin-proxy.conf" || :
  done
  systemctl daemon-reload
}

# The address families. IPv6 forwarding stops router advertisements, so it is on only where the cluster needs it.
prepare_kernel() {
  local module settings=/etc/sysctl.d/90-kubejoin.conf
  printf '%s\n' overlay br_netfilter | prepare_write /etc/modules-load.d/kubejoin.conf || :
  for module in overlay br_netfilter; do [ -e /sys/module/$module ] || modprobe $module; done
  {
    printf 'net.bridge.bridge-nf-call-%s = 1\n' iptables ip6tables
    [[ $* != *4* ]] || echo 'net.ipv4.ip_forward = 1'
    [[ $* != *6* ]] || printf 'net.ipv6.conf.%s.forwarding = 1\n' all default
  } | prepare_write $settings || :
  sysctl -q -e -p $settings
}
