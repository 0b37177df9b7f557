# shellcheck shell=bash disable=SC2154

# The version, where its files are, and the program's file for amd64 and for arm64.
rancher_install() {
  local program sums image prefix=/usr/local
  [[ $("$rancher" --version 2>/dev/null) != *" $1 "* ]] || return 0
  ! rpm -q rke2-common >/dev/null 2>&1 || kubejoin_fail "another release is installed from RPMs: install $1 the same way" # if rke2
  sums=sha256sum-$(kubejoin_architecture).txt
  program=$3
  [ "$(kubejoin_architecture)" = amd64 ] || program=$4
  kubejoin_fetch "$2" "$sums" "$program"
  kubejoin_verify "$sums"
  for image in "$kubejoin_artifacts"/*images*; do
    [ ! -e "$image" ] || kubejoin_install "$image" "$rancher_data/agent/images/${image##*/}" 644
  done
  [ -w $prefix/bin ] || prefix=/opt # if k3s
  kubejoin_install "$kubejoin_artifacts/$program" $prefix/bin/k3s 755 # if k3s
  if [ ! -w $prefix ] || mountpoint -q $prefix; then prefix=/opt/rke2; fi # if rke2
  rancher_unpack "$kubejoin_artifacts/$program" $prefix # if rke2
  hash -r
  [[ $("$rancher" --version) == *" $1 "* ]] || kubejoin_fail "after installing, $(command -v "$rancher") is not $1"
}

rancher_unpack() {
  local unpacked=$kubejoin_artifacts/unpacked unit
  mkdir -p "$unpacked" "$2"
  tar -xzf "$1" -C "$unpacked"
  tar -xzf "$1" -C "$2" --no-overwrite-dir --no-same-owner --exclude bin/rke2
  # Not where the archive has them: /usr/local may be mounted only after systemd has read its units.
  for unit in "$2"/lib/systemd/system/rke2-*.service; do
    sed -i "s|/usr/local|$2|g" "$unit"
    kubejoin_install "$unit" "/etc/systemd/system/${unit##*/}" 644
  done
  # Last, so that a version found here means a whole installation.
  kubejoin_install "$unpacked/bin/rke2" "$2/bin/rke2" 755
}
