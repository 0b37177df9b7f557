# shellcheck shell=bash disable=SC2154

kubeadm_registries_draft() {
  local plugin=io.containerd.cri.v1.images config=/etc/containerd/config.toml folders
  { cat $config 2>/dev/null || cat /usr/share/containerd/config.toml 2>/dev/null || :; } | sed '/ # kubejoin.nodes$/d' >"$1"
  ! grep -E '^\s*\[.*registry\.(mirrors\.|configs\..*\.tls)' "$1" ||
    kubejoin_fail "$config has mirrors or TLS settings in the old form, which containerd refuses beside ours: move them to kubejoin_registries"
  prepare_require_version "$1"
  ! grep -q '^[[:space:]]*version[[:space:]]*=[[:space:]]*2' "$1" || plugin=io.containerd.grpc.v1.cri
  prepare_read_containerd "$1" 2>/dev/null
  folders=$(sed -n 's/.*\.registry]config_path=//p' <<<"$prepare_settings" | sed q)
  [[ -z $folders || $folders == /etc/containerd/certs.d* ]] ||
    kubejoin_fail "containerd reads its registries from $folders: move those to /etc/containerd/certs.d, and remove config_path"
  prepare_set_in "$1" $plugin .registry config_path '"/etc/containerd/certs.d"'
  sed "s/^\[plugins\.\"@PLUGIN@\"/[plugins.\"$plugin\"/" "$kubejoin_stage/registries/passwords.toml" >>"$1"
  # Its errors would quote the passwords.
  prepare_read_containerd "$1" 2>/dev/null
  [[ $prepare_settings == *.registry]config_path=/etc/containerd/certs.d* ]] ||
    kubejoin_fail "$config is unchanged, since containerd would not take these settings: remove its own password for the same registry, or the import that hides them"
}

# The files that the settings name. Only a change of config.toml needs a restart.
kubeadm_configure_registries() {
  local config=/etc/containerd/config.toml draft=$kubejoin_stage/containerd.toml folder=/etc/containerd/certs.d path mode
  local PATH=/opt/bin:/usr/local/bin:$PATH
  kubejoin_need containerd
  for path; do [ -e "$path" ] || kubejoin_fail "kubejoin_registries names $path, which this host lacks: add it to kubejoin_files"; done
  kubeadm_registries_draft "$draft"
  for path in "$folder"/*/hosts.toml; do ! grep -qsx '# kubejoin.nodes' "$path" || rm "$path"; done
  for path in "$kubejoin_stage"/registries/hosts/*/hosts.toml; do
    [ ! -e "$path" ] || install -D -m 644 -b -S .before-kubejoin "$path" "$folder/${path##*/registries/hosts/}"
  done
  if cmp -s "$draft" $config && [ ! $config -nt /run/containerd/containerd.sock ]; then return; fi
  [[ ! -e $config || -e $config.before-kubejoin ]] || cp -p $config $config.before-kubejoin
  mode=$(stat -c %a $config 2>/dev/null || echo 644)
  [ ! -s "$kubejoin_stage/registries/passwords.toml" ] || mode=600
  install -D -m "$mode" "$draft" $config.new && mv $config.new $config
  [ ! -e /usr/share/containerd/config.toml ] || printf '%s\n' '[Service]' "Environment=CONTAINERD_CONFIG=$config" |
    install -D -m 644 /dev/stdin /etc/systemd/system/containerd.service.d/kubejoin.conf
  systemctl daemon-reload
  systemctl restart containerd
}
