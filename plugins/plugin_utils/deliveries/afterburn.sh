# shellcheck shell=bash disable=SC2034

# Flatcar calls Afterburn by its old name. The cloud controller of AWS wants the full name, and the others the short one.
kubejoin_metadata_name() {
  local afterburn
  afterburn=$(command -v afterburn || command -v coreos-metadata) || kubejoin_fail "Afterburn is not installed"
  "$afterburn" --cmdline --hostname=/run/kubejoin-hostname
  kubejoin_text=$(cat /run/kubejoin-hostname)
  grep -qwE 'ignition.platform.id=aws|oem.id=ec2' /proc/cmdline || kubejoin_text=${kubejoin_text%%.*}
}
