# shellcheck shell=bash disable=SC2154

kubejoin_ip_towards() {
  local source
  source=$(ip route get "$1" 2>/dev/null | sed -n 's/.* src \([^ ]*\).*/\1/p') || :
  echo "${source:-${kubejoin_source-}}"
}

kubejoin_ip_with() {
  ip -o address show "$@" scope global | sed -n '1s/.* inet6\? \([^/ ]*\).*/\1/p' | grep . ||
    kubejoin_fail "this machine has no address that fits '$*'"
}
