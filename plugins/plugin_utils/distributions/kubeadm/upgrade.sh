# shellcheck shell=bash disable=SC2154,SC2034

kubeadm_stage_apt() {
  local name wanted=("${kubeadm_packages[@]/%/=$prepare_version-*}")
  # First, since the next repository would let any `apt upgrade` take them along.
  apt-mark hold "${kubeadm_packages[@]}"
  prepare_apt_update || :
  [[ $(apt-cache madison "${kubeadm_packages[0]}") == *" $prepare_version-"* ]] || prepare_fetch_apt "${wanted[@]}"
  prepare_apt install --download-only "${wanted[@]}"
  (cd "$kubejoin_stage" && apt-get -q -o APT::Sandbox::User=root download "${wanted[@]}")
  for name in "${kubeadm_packages[@]}"; do
    dpkg-deb --fsys-tarfile "$kubejoin_stage/$name"_*.deb | tar -xO "./usr/bin/$name" >"$kubeadm_staged/$name"
  done
}

kubeadm_dnf() {
  dnf -y --setopt=keepcache=1 --disableexcludes=all "$@"
}

kubeadm_stage_dnf() {
  local name archive wanted=("${kubeadm_packages[@]/%/-$prepare_version}")
  kubeadm_dnf -q list "${wanted[0]}" >/dev/null 2>&1 || prepare_fetch_dnf "${wanted[@]}"
  # Into its cache for the installation, and as files for us.
  kubeadm_dnf install --downloadonly "${wanted[@]}"
  kubeadm_dnf -q install --downloadonly --destdir "$kubejoin_stage" "${wanted[@]}"
  for name in "${kubeadm_packages[@]}"; do
    archive=$(find "$kubejoin_stage" -name "$name-$prepare_version-*.rpm" | sed q)
    # One that is installed already has not been downloaded.
    [ -n "$archive" ] || { cp "/usr/bin/$name" "$kubeadm_staged" && continue; }
    rpm2archive - <"$archive" | tar -xzO "./usr/bin/$name" >"$kubeadm_staged/$name"
  done
}

kubeadm_stage() {
  local name
  rm -rf "$kubeadm_staged" && mkdir "$kubeadm_staged"
  kubeadm_stage_apt # if apt
  kubeadm_stage_dnf # if dnf
  for name in "${kubeadm_files[@]}"; do prepare_fetch_with_checksum "$prepare_binaries/$(kubejoin_architecture)" "$name"; done # unless airgap
  [ ${#kubeadm_files[@]} = 0 ] || kubejoin_verify SHA256SUMS
  for name in "${kubeadm_files[@]}"; do mv "$kubejoin_artifacts/$name" "$kubeadm_staged"; done
  chmod 755 "$kubeadm_staged"/*
  (PATH=$kubeadm_staged:$PATH && kubeadm_has kubeadm kubelet) ||
    kubejoin_fail "the programs are not v$prepare_version for this machine: $("$kubeadm_staged/kubelet" --version 2>&1)"
  for name in "$kubejoin_artifacts"/*.tar; do [ ! -e "$name" ] || ctr -n k8s.io images import "$name" >/dev/null || kubejoin_fail "${name##*/} is no image archive"; done # if airgap
}

kubeadm_has() {
  [[ $* != *kubeadm* || $(kubeadm version -o short) == "v$prepare_version" ]] &&
    [[ $* != *kubelet* || $(kubelet --version) == "Kubernetes v$prepare_version" ]]
}

# It checks its flags and gates first, and then stops for want of this file.
kubeadm_try_kubelet() {
  local said
  said=$("$kubeadm_staged/kubelet" "$@" --config=/nonexistent 2>&1 | grep -m1 'command failed\|^Error') || :
  [[ $said == */nonexistent* ]] || kubejoin_fail "v$prepare_version refuses a flag or a feature gate, so take that out first: $said"
}

kubeadm_list_images() {
  "$kubeadm_staged/kubeadm" config images list --config "$1" >"$kubeadm_staged/images"
}

kubeadm_install() {
  local index name packages=()
  for name in "${kubeadm_packages[@]}"; do [[ $* != *$name* ]] || packages+=("$name"); done
  if [ ${#packages[@]} != 0 ]; then
    DEBIAN_FRONTEND=noninteractive dpkg --configure -a --force-confold || : # if apt
    prepare_apt install "${packages[@]/%/=$prepare_version-*}" # if apt
    apt-mark hold "${packages[@]}" # if apt
    kubeadm_dnf install "${packages[@]/%/-$prepare_version}" # if dnf
    :
  fi
  for index in "${!kubeadm_files[@]}"; do
    name=${kubeadm_files[index]}
    [[ $* != *$name* ]] || kubejoin_install "$kubeadm_staged/$name" "${kubeadm_paths[index]}" 755
  done
  hash -r
  kubeadm_has kubeadm || kubejoin_fail "after installing, $(command -v kubeadm) is not v$prepare_version"
}

kubeadm_unset_proxy() {
  local name
  for name in $(compgen -e); do [[ ${name,,} != *_proxy ]] || unset "$name"; done
}

kubeadm_note() {
  echo "v$prepare_version $1" >"$kubeadm_mark.new" && sync "$kubeadm_mark.new" && mv "$kubeadm_mark"{.new,}
}

kubeadm_upgrade() {
  if [ ! -e "$kubeadm_mark" ]; then
    rm -rf "$kubeadm_before" && mkdir -m 700 "$kubeadm_before"
    cp -p /etc/kubernetes/manifests/*.yaml /var/lib/kubelet/config.yaml "$kubeadm_before" 2>/dev/null || :
  fi
  kubeadm_note "$1"
  kubeadm upgrade "$@" 2>&1 | tee "$kubejoin_stage/waiting"
  ((PIPESTATUS[0] == 0))
  kubeadm_note configured
  # Each holds a copy of etcd's data. Those from before this upgrade are not ours.
  [ ! -d /etc/kubernetes/tmp ] ||
    find /etc/kubernetes/tmp -mindepth 1 -maxdepth 1 -name 'kubeadm-*' -newer "$kubeadm_staged/version" -exec rm -rf {} +
}

kubeadm_restart_kubelet() {
  local process
  systemctl daemon-reload
  systemctl restart kubelet
  process=$(systemctl show -p MainPID --value kubelet)
  sleep 3
  [[ $process != 0 && $process == "$(systemctl show -p MainPID --value kubelet)" ]] ||
    kubejoin_fail "the new kubelet exits: $(journalctl -u kubelet -n 5 -o cat --no-pager)"
  [ "$("/proc/$process/exe" --version)" = "Kubernetes v$prepare_version" ] ||
    kubejoin_fail "its unit runs $(readlink "/proc/$process/exe"), which is not v$prepare_version"
  rm -rf "$kubeadm_mark" "$kubeadm_staged"
}
