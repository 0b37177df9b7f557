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

# The file, true or false for systemd's cgroups, and the sandbox image.
prepare_edit_containerd() {
  local runc=.containerd.runtimes.runc runtime=io.containerd.grpc.v1.cri
  sed -i -E '/^[[:space:]]*disabled_plugins/{:a; /\]/!{N; ba}; s/["'\''](io\.containerd\.(grpc\.v1\.cri|cri\.v1\.[a-z]+)|cri)["'\''][[:space:]]*,?//g}' "$1"
  if ! grep -q '^[[:space:]]*version[[:space:]]*=' "$1"; then
    ! grep -q '^[[:space:]]*\[plugins\.[a-z]' "$1" || kubejoin_fail "containerd's configuration is of version 1: convert it to version 2"
    { echo 'version = 2'; cat "$1"; } >"$1.next" && mv "$1.next" "$1"
  fi
  if grep -q '^[[:space:]]*version[[:space:]]*=[[:space:]]*2' "$1"; then
    prepare_set_in "$1" $runtime "" sandbox_image "\"$3\""
  else
    runtime=io.containerd.cri.v1.runtime
    prepare_set_in "$1" io.containerd.cri.v1.images .pinned_images sandbox "\"$3\""
  fi
  # Naming any option of a runtime takes away its default type.
  prepare_set_in "$1" $runtime $runc runtime_type '"io.containerd.runc.v2"' keep
  prepare_set_in "$1" $runtime $runc.options SystemdCgroup "$2"
}

prepare_containerd_suits() {
  local dump
  # Until 2.0.6, containerd 2 leaves a version 2 file's settings out of its dump. containerd 1 cannot migrate.
  dump=$(containerd --config "$1" config migrate 2>/dev/null || containerd --config "$1" config dump) && ! grep -qE "^disabled_plugins = .*['\".]cri['\".]" <<<"$dump" &&
    grep -qE "^ *sandbox(_image)? = ['\"]$3['\"]" <<<"$dump" &&
    [ "$(grep -qE '^ *SystemdCgroup = true' <<<"$dump" && echo true || echo false)" = "$2" ]
}

# Debian's and Fedora's own files look for network plugins where none are put. A folder that the user chose stays.
prepare_mend_stock_config() {
  if cmp -s "$1" /usr/etc/containerd/config.toml || [[ $(dpkg-query -s containerd 2>/dev/null) == *"config.toml $(md5sum <"$1" | cut -c-32)"* ]]; then
    sed -i -E 's|^( *bin_dir = ).*|\1"/opt/cni/bin"|' "$1"
  fi
}

# The cgroup driver, then the command that lists the images.
prepare_containerd() {
  local config=/etc/containerd/config.toml draft=$kubejoin_stage/containerd.toml systemd=false sandbox image
  if [ ! -S /run/containerd/containerd.sock ] && command -v crio >/dev/null; then
    systemctl -q enable --now crio
    return
  fi
  [[ $prepare_sockets == */run/containerd/containerd.sock* ]] || return 0
  [ "$1" != systemd ] || systemd=true
  sandbox=$("${@:2}" 2>/dev/null | grep /pause:)
  # Flatcar's own is read-only.
  if [ -e "$kubejoin_home/configure-containerd-anew" ]; then
    printf '%s\n' 'version = 2' '[plugins."io.containerd.grpc.v1.cri".cni]' '  bin_dir = "/opt/cni/bin"'
  else
    cat $config 2>/dev/null || cat /usr/share/containerd/config.toml 2>/dev/null || :
  fi >"$draft"
  if [ -e "$kubejoin_home/configure-containerd-anew" ] || ! prepare_containerd_suits "$draft" $systemd "$sandbox"; then
    prepare_mend_stock_config "$draft"
    prepare_edit_containerd "$draft" $systemd "$sandbox"
    prepare_containerd_suits "$draft" $systemd "$sandbox" ||
      kubejoin_fail "$config is unchanged, since editing it would not do: enable CRI, and set SystemdCgroup = $systemd and the sandbox image $sandbox"
    touch "$kubejoin_home/restart-containerd"
    [[ ! -e $config || -e $config.before-kubejoin ]] || cp -p $config $config.before-kubejoin
    kubejoin_install "$draft" $config "$(stat -c %a $config 2>/dev/null || echo 644)"
    [[ $prepare_os != flatcar* ]] || printf '%s\n' '[Service]' "Environment=CONTAINERD_CONFIG=$config" |
      prepare_write /etc/systemd/system/containerd.service.d/kubejoin.conf || :
  fi
  if [ -e "$kubejoin_home/restart-containerd" ]; then systemctl daemon-reload && systemctl restart containerd; fi
  systemctl -q enable --now containerd
  rm -f "$kubejoin_home"/{restart-containerd,configure-containerd-anew}
  for image in "$kubejoin_artifacts"/*.tar; do
    [ ! -e "$image" ] || ctr -n k8s.io images import "$image"
  done
}
