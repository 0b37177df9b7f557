# shellcheck shell=bash disable=SC2154

# logind may hold a reboot back for a while, or have it scheduled.
kubejoin_is_shutting_down() {
  [ /run/systemd/shutdown/scheduled -nt "$kubejoin_home/record.json" ] ||
    [[ $(systemctl list-jobs --no-legend shutdown.target) == *shutdown* ]] ||
    [[ $(busctl --auto-start=no get-property org.freedesktop.login1 /org/freedesktop/login1 org.freedesktop.login1.Manager PreparingForShutdown) == *true ]]
} 2>/dev/null

# `reboot` returns at once. Its command is noted as done, and the next step left for the next boot.
kubejoin_await_reboot() {
  [[ ${kubejoin_current-} == *\[* ]] && kubejoin_is_shutting_down || return 0
  touch "$kubejoin_stage/rebooted-in-$kubejoin_current"
  echo "the join goes on after the reboot"
  exec sleep infinity
}

kubejoin_has_rebooted() {
  [ -e "$kubejoin_stage/rebooted-in-$kubejoin_current" ]
}

kubejoin_count_boot() {
  [ -e /run/kubejoin-counted ] || { touch /run/kubejoin-counted && echo >>"$kubejoin_stage/boots"; }
  (($(wc -l <"$kubejoin_stage/boots") <= 5)) ||
    kubejoin_fail "five boots have not finished the join: let a command that reboots end there. To go on, empty $kubejoin_stage/boots"
}
