# shellcheck shell=bash disable=SC2154

# The file, a table without its quotes and then with them, a key and its value. Every other line stays as it is.
# With a sixth argument, a key that is there keeps its value.
prepare_set() {
  awk -v bare="[$2]" -v table="[$3]" -v key="$4" -v value="$5" -v keep="${6-}" '
    function finish() { if (inside && !done) print "  " key " = " value; if (inside) done = 1 }
    /^[ \t]*\[[A-Za-z["]/ { finish(); name = $0; sub(/#.*/, "", name); gsub(/[ \t\r"\047]/, "", name); inside = name == bare }
    inside && $0 ~ "^[ \t]*" key "[ \t]*=" { done = 1; if (!keep) sub(/=.*/, "= " value) }
    { print }
    END { finish(); if (!done) print "\n" table "\n  " key " = " value }
  ' "$1" >"$1.next"
  mv "$1.next" "$1"
}

prepare_set_in() {
  prepare_set "$1" "plugins.$2$3" "plugins.\"$2\"$3" "${@:4}"
}

# The settings that containerd would take from this file, each on a line that starts with its table.
prepare_read_containerd() {
  # Until 2.0.6, containerd 2 leaves a version 2 file's settings out of its dump. containerd 1 cannot migrate.
  prepare_settings=$(containerd --config "$1" config migrate 2>/dev/null || containerd --config "$1" config dump) || :
  prepare_settings=$(awk '{ gsub(/[ "\047]/, "") } /^\[/ { table = $0; next } { print table $0 }' <<<"$prepare_settings")
  prepare_handlers="runc $(sed -n 's/.*]default_runtime_name=//p' <<<"$prepare_settings")"
}

# Debian and Fedora look for network plugins where no cluster puts any. That stays only if it alone has some.
prepare_misses_plugins() {
  local folder
  folder=$(sed -nE 's/.*]bin_dirs?=\[?([^][]+).*/\1/p' <<<"$prepare_settings" | sed q)
  [[ $folder =~ ^/usr/lib(exec)?/cni/?$ ]] && [[ -e /opt/cni/bin/loopback || ! -e $folder/loopback ]]
}

prepare_require_version() {
  ! grep -q '^[[:space:]]*version[[:space:]]*=' "$1" || return 0
  ! grep -q '^[[:space:]]*\[plugins\.[a-z]' "$1" || kubejoin_fail "containerd's configuration is of version 1: convert it to version 2"
  { echo 'version = 2'; cat "$1"; } >"$1.next" && mv "$1.next" "$1"
}

# The file, true or false for systemd's cgroups, and the sandbox image.
prepare_edit_containerd() {
  local name runtime=io.containerd.grpc.v1.cri
  sed -i -E '/^[[:space:]]*disabled_plugins/{:a; /\]/!{N; ba}; s/["'\''](io\.containerd\.(grpc\.v1\.cri|cri\.v1\.[a-z]+)|cri)["'\''][[:space:]]*,?//g}' "$1"
  prepare_require_version "$1"
  if grep -q '^[[:space:]]*version[[:space:]]*=[[:space:]]*2' "$1"; then
    prepare_set_in "$1" $runtime "" sandbox_image "\"$3\""
  else
    runtime=io.containerd.cri.v1.runtime
    prepare_set_in "$1" io.containerd.cri.v1.images .pinned_images sandbox "\"$3\""
  fi
  # Again, since a disabled plugin's settings were left out.
  prepare_read_containerd "$1"
  for name in $prepare_handlers; do
    # Naming any option of a runtime takes away its default type.
    prepare_set_in "$1" $runtime ".containerd.runtimes.$name" runtime_type '"io.containerd.runc.v2"' keep
    prepare_set_in "$1" $runtime ".containerd.runtimes.$name.options" SystemdCgroup "$2"
  done
  if prepare_misses_plugins; then
    sed -i -E 's,/usr/lib(exec)?/cni/?(["'\'']),/opt/cni/bin\2,' "$1"
    grep -qE '^\s*bin_dirs?\s*=' "$1" || prepare_set_in "$1" $runtime .cni bin_dir '"/opt/cni/bin"'
  fi
}

prepare_containerd_suits() {
  local name
  prepare_read_containerd "$1"
  for name in $prepare_handlers; do
    [ "$([[ $prepare_settings == *".runtimes.$name.options]SystemdCgroup=true"* ]] && echo true || echo false)" = "$2" ] || return 1
  done
  ! grep -qE '^disabled_plugins=.*[[,.]cri[],.]' <<<"$prepare_settings" &&
    grep -qE "]sandbox(_image)?=$3$" <<<"$prepare_settings" && ! prepare_misses_plugins
}

prepare_has_crio() {
  [ ! -S /run/containerd/containerd.sock ] && command -v crio >/dev/null
}

prepare_uses_containerd() {
  ! prepare_has_crio && [[ $prepare_sockets == */run/containerd/containerd.sock* ]]
}

# The cgroup driver, then the command that lists the images.
prepare_containerd() {
  local config=/etc/containerd/config.toml draft=$kubejoin_stage/containerd.toml systemd=false sandbox image
  ! prepare_has_crio || systemctl -q enable --now crio
  prepare_uses_containerd || return 0
  [ "$1" != systemd ] || systemd=true
  sandbox=$("${@:2}" 2>/dev/null | grep /pause:)
  # sudo's PATH may find a package's containerd before the one that has replaced it.
  local PATH=$prepare_bin:$PATH
  # Flatcar's own is read-only.
  if [ -e "$kubejoin_home/configure-containerd-anew" ]; then
    printf '%s\n' 'version = 2' '[plugins."io.containerd.grpc.v1.cri".cni]' '  bin_dir = "/opt/cni/bin"'
  else
    cat $config 2>/dev/null || cat /usr/share/containerd/config.toml 2>/dev/null || :
  fi >"$draft"
  if ! prepare_containerd_suits "$draft" $systemd "$sandbox" || [ -e "$kubejoin_home/configure-containerd-anew" ]; then
    prepare_edit_containerd "$draft" $systemd "$sandbox"
    prepare_containerd_suits "$draft" $systemd "$sandbox" ||
      kubejoin_fail "$config is unchanged, since editing it would not do: enable CRI, and set SystemdCgroup = $systemd, the sandbox image $sandbox and the CNI folder /opt/cni/bin"
    touch "$kubejoin_home/restart-containerd"
    [[ ! -e $config || -e $config.before-kubejoin ]] || cp -p $config $config.before-kubejoin
    kubejoin_install "$draft" $config "$(stat -c %a $config 2>/dev/null || echo 644)"
    [[ $prepare_os != flatcar* ]] || printf '%s\n' '[Service]' "Environment=CONTAINERD_CONFIG=$config" | # if flatcar
      prepare_write /etc/systemd/system/containerd.service.d/kubejoin.conf || : # if flatcar
  fi
  # The socket is as old as the process, which has not read a file that is newer.
  if [[ -e $kubejoin_home/restart-containerd || $config -nt /run/containerd/containerd.sock ]]; then
    systemctl daemon-reload
    systemctl restart containerd
  fi
  systemctl -q enable --now containerd
  rm -f "$kubejoin_home"/{restart-containerd,configure-containerd-anew}
  for image in "$kubejoin_artifacts"/*.tar; do [ ! -e "$image" ] || ctr -n k8s.io images import "$image"; done # if airgap
}
