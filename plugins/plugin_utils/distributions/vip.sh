# shellcheck shell=bash disable=SC2154

kubejoin_vip_install() {
  ! command -v keepalived >/dev/null || return 0
  if command -v apt-get >/dev/null; then
    kubejoin_wait kubejoin_vip_update_lists
    DEBIAN_FRONTEND=noninteractive apt-get -qy -o DPkg::Lock::Timeout=300 --no-install-recommends install keepalived
  else
    dnf -y install keepalived
  fi
}

# Only a lock is worth waiting for. The installation says if anything else matters.
kubejoin_vip_update_lists() {
  ! LC_ALL=C apt-get -q update 2>&1 | grep 'Could not get lock'
}

kubejoin_vip_is_here() {
  [[ $(ip -o address show to "$kubejoin_vip") ]]
}

kubejoin_vip_check_host() {
  kubejoin_need keepalived ip
  kubejoin_vip_interface=$(ip -o "-$kubejoin_vip_family" route show match "$kubejoin_vip" | grep -v ' via \|^default' | sed -n 's/.* dev \([^ ]*\).*/\1/p;q')
  [ -n "$kubejoin_vip_interface" ] || kubejoin_fail "$kubejoin_vip is on none of this host's networks: correct kubejoin_endpoint"
  ! kubejoin_vip_is_here || systemctl -q is-active kubejoin-vip || kubejoin_fail "$kubejoin_vip is this host's own address"
}

# Any machine answers its neighbours, whatever its firewall lets in.
kubejoin_vip_check_free() {
  ! kubejoin_vip_is_here || return 0
  ip neighbour flush to "$kubejoin_vip"
  (echo >"/dev/udp/$kubejoin_vip/9") 2>/dev/null || :
  sleep 1
  [[ $(ip neighbour show to "$kubejoin_vip") != *lladdr* ]] || kubejoin_fail "another machine has $kubejoin_vip: choose a free address"
}

kubejoin_vip_start() {
  local unit=/etc/systemd/system/kubejoin-vip.service
  sed -i "s|@INTERFACE@|$kubejoin_vip_interface|; s|@KEEPALIVED@|$(command -v keepalived)|" $unit /etc/keepalived/kubejoin.conf
  systemctl daemon-reload
  systemctl -q enable kubejoin-vip
  systemctl restart kubejoin-vip
}

# A member that hears no holder for four seconds takes the address. With a holder alive, it is deaf.
kubejoin_vip_check_standby() {
  sleep 6
  systemctl -q is-active kubejoin-vip || kubejoin_fail "keepalived does not run: $(journalctl -u kubejoin-vip -n 3 -o cat)"
  kubejoin_vip_is_here || return 0
  systemctl -q disable --now kubejoin-vip
  kubejoin_fail "it does not hear the holder of $kubejoin_vip: allow VRRP (IP protocol 112) between the control planes"
}

kubejoin_vip_is_held() {
  kubejoin_vip_is_here || ! echo "keepalived has not taken $kubejoin_vip: $(journalctl -u kubejoin-vip -n 1 -o cat)"
}

# It starts again as a standby, so nothing is left to undo. If no other takes the address, it comes back here.
kubejoin_vip_hand_over() {
  kubejoin_vip_is_here || return 0
  systemctl restart kubejoin-vip
  for _ in {1..10}; do
    sleep 1
    if ! kubejoin_vip_is_here && kubejoin_answers "$KUBEJOIN_ADDRESS" 2>/dev/null; then return; fi
  done
  kubejoin_fail "no other control plane has taken $kubejoin_vip: check the unit kubejoin-vip on them"
}
