# shellcheck shell=bash disable=SC2154

# From the project's archive. A package's files stay, and its unit runs the new program with the same arguments.
prepare_unpack_containerd() {
  local file arguments
  mkdir -p "$kubejoin_stage/bin"
  tar -xzf "$kubejoin_artifacts"/containerd*.tar.gz -C "$kubejoin_stage/bin" --strip-components=1
  for file in "$kubejoin_stage"/bin/*; do kubejoin_install "$file" "$prepare_bin/${file##*/}" 755; done
  touch "$kubejoin_home/restart-containerd"
  if systemctl cat containerd >"$kubejoin_stage/unit" 2>/dev/null; then
    arguments=$(sed -n 's/^ExecStart=.*containerd\( \|$\)/ /p' "$kubejoin_stage/unit" | tail -n 1)
    printf '%s\n' '[Service]' ExecStart= "ExecStart=$prepare_bin/containerd$arguments" |
      prepare_write /etc/systemd/system/containerd.service.d/zz-kubejoin.conf || :
  fi
  prepare_unit containerd "ExecStart=$prepare_bin/containerd" Type=notify Delegate=yes KillMode=process TasksMax=infinity OOMScoreAdjust=-999
  systemctl daemon-reload
}

# Where the release is, unless the controller has sent it.
prepare_replace_containerd() {
  local program
  prepare_uses_containerd || return 0
  program=$(systemctl show -p ExecStart containerd | sed -n 's/.*path=\([^ ]*\).*/\1/p')
  [[ $("$program" --version) =~ \ v?1\.[0-9]+\. ]] || return 0
  if [ $# != 0 ]; then
    # The other build needs a newer glibc than RHEL 9 has.
    prepare_fetch_with_checksum "$1" "containerd-static-${1##*/v}-linux-$(kubejoin_architecture).tar.gz" sum
    kubejoin_verify SHA256SUMS
  fi
  prepare_unpack_containerd
}
