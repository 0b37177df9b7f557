# shellcheck shell=bash disable=SC2154,SC2016

prepare_has_kubernetes() {
  command -v kubectl >/dev/null && [ "$(kubeadm version -o short 2>/dev/null)" = "v$prepare_version" ] &&
    [ "$(kubelet --version 2>/dev/null)" = "Kubernetes v$prepare_version" ]
}

# Lists the packages that are lacking. A mark outlasts an interruption, after which the programs alone prove nothing.
prepare_list() {
  local name socket has_runtime=
  prepare_lacking=() prepare_kubernetes=()
  if [ -e "$kubejoin_home/installing" ] || ! prepare_has_kubernetes; then prepare_kubernetes=(kubeadm kubelet kubectl); fi
  for socket in $prepare_sockets; do [ ! -S "$socket" ] || has_runtime=yes; done
  [[ -n $has_runtime ]] || command -v containerd >/dev/null || command -v crio >/dev/null || prepare_lacking+=(containerd)
  for name in $prepare_programs; do
    [[ $name == kube* ]] || command -v "$name" >/dev/null || prepare_lacking+=("$name")
  done
}

prepare_as_packages() {
  local name
  for name in "${prepare_lacking[@]}"; do
    case $prepare_way:$name in
      *:crictl) echo cri-tools ;;
      apt:ip) echo iproute2 ;; # if apt
      apt:curl) echo curl ca-certificates ;; # if apt
      dnf:ip) echo iproute ;; # if dnf
      dnf:conntrack) echo conntrack-tools ;; # if dnf
      dnf:containerd) if [[ $prepare_os == amzn* ]]; then echo containerd; else echo containerd.io; fi ;; # if dnf
      *) echo "$name" ;;
    esac
  done
  for name in "${prepare_kubernetes[@]}"; do
    if [ "$prepare_way" = apt ]; then echo "$name=$prepare_version-*"; else echo "$name-$prepare_version"; fi
  done
  [ "$prepare_way" != dnf ] || prepare_modules_package # if dnf
}

# RHEL 10's images lack br_netfilter. Without the version, dnf would bring it for a kernel that does not run.
prepare_modules_package() {
  if [[ $prepare_os != *\ 10* ]] || modprobe -qn br_netfilter; then return; fi
  if [[ $(uname -r) == *uek* ]]; then echo "kernel-uek-modules-extra-$(uname -r)"; else echo "kernel-modules-extra-$(uname -r)"; fi
}

prepare_apt() {
  LC_ALL=C DEBIAN_FRONTEND=noninteractive apt-get -qy -o DPkg::Lock::Timeout=300 -o Dpkg::Options::=--force-confold \
    --no-install-recommends --allow-downgrades --allow-change-held-packages "$@"
}

# apt waits for dpkg's lock but not for that of its lists, which a new machine's own update often holds.
prepare_apt_update() {
  until prepare_apt update --error-on=any "$@" >"$kubejoin_stage/apt" 2>&1; do
    if ((SECONDS >= kubejoin_deadline)) || ! grep -q 'Could not get lock' "$kubejoin_stage/apt"; then cat "$kubejoin_stage/apt"; return 1; fi
    sleep 2
  done
}

prepare_download_key() {
  [ -e "$prepare_key" ] || curl -q -fsSLg --retry 3 -o "$prepare_key" "$1"
}

prepare_apt_refused() {
  kubejoin_fail "the repository does not answer, or its signature is wrong, so nothing was installed. For an old release, give a current key in kubejoin_repository_key, or use kubejoin_airgap_dir"
}

# Writes the source to this file, and reads the repository's index by it alone.
prepare_apt_source() {
  local key=/etc/apt/keyrings/kubejoin-kubernetes.asc
  kubejoin_install "$prepare_key" $key 644
  echo "deb [signed-by=$key] $prepare_packages/deb/ /" >"$1"
  prepare_apt_update -o Dir::Etc::SourceList="$1" -o Dir::Etc::SourceParts=- -o APT::Get::List-Cleanup=0 || { rm "$1" $key; return 1; }
}

prepare_add_apt_source() {
  if [ ! -e "$prepare_key" ] && ! command -v curl >/dev/null; then prepare_apt install curl ca-certificates; fi
  prepare_download_key "$prepare_packages/deb/Release.key"
  [ ! -e "$1" ] || mv "$1" "$1.kubejoin.save"
  prepare_apt_source "$1" && return
  [ ! -e "$1.kubejoin.save" ] || mv "$1.kubejoin.save" "$1"
  prepare_apt_refused
}

prepare_fetch_apt() {
  # As apt writes it: file:/a for file:///a.
  local list=/etc/apt/sources.list.d/kubernetes.list uri=${prepare_packages/#file:\/\//file:}/deb
  DEBIAN_FRONTEND=noninteractive dpkg --configure -a --force-confold || :
  ! grep -qs kubejoin $list || rm $list
  # Another repository's fault is shown, and need not stop this.
  prepare_apt_update || :
  # With one repository under two keys, apt does nothing at all any more. So beside the host's source, ours is not kept.
  if [[ $(apt-get indextargets --no-release-info --format '$(REPO_URI)') != *"$uri/"* ]]; then
    prepare_add_apt_source $list
  elif [ -e "$prepare_key" ]; then
    prepare_apt_source "$kubejoin_stage/kubernetes.list" || prepare_apt_refused
  elif [[ $* =~ kube|cri-tools ]] && grep ^E: "$kubejoin_stage/apt" | grep -qF "$uri"; then
    prepare_apt_refused
  fi
  prepare_apt install --download-only "$@"
}

prepare_fetch_dnf() {
  local key=/etc/pki/rpm-gpg/kubejoin-kubernetes.asc release=${prepare_os#* }
  prepare_download_key "$prepare_packages/rpm/repodata/repomd.xml.key"
  kubejoin_install "$prepare_key" $key 644
  # The exclusion is what holds them at this version.
  printf '%s\n' '[kubernetes]' name=Kubernetes "baseurl=$prepare_packages/rpm/" gpgcheck=1 repo_gpgcheck=1 "gpgkey=file://$key" \
    'exclude=kubelet kubeadm kubectl cri-tools kubernetes-cni' >/etc/yum.repos.d/kubernetes.repo
  # RHEL has no containerd of its own.
  if [[ $* == *containerd.io* ]] && ! dnf -qy list containerd.io >/dev/null 2>&1; then
    printf '%s\n' '[docker-ce-stable]' name=containerd "baseurl=https://download.docker.com/linux/rhel/${release%%.*}/\$basearch/stable" \
      gpgcheck=1 gpgkey=https://download.docker.com/linux/rhel/gpg includepkgs=containerd.io >/etc/yum.repos.d/kubejoin-containerd.repo
  fi
  dnf -y --disableexcludes=kubernetes install --downloadonly "$@"
}

# The folder's URL, the file, and what follows .sha256 in the name of its checksum.
prepare_fetch_with_checksum() {
  local sum=$2.sha256${3-}
  kubejoin_fetch "$1" "$2" "$sum"
  echo "$(cut -c-64 "$kubejoin_artifacts/$sum")  $2" >>"$kubejoin_artifacts/SHA256SUMS"
  rm "$kubejoin_artifacts/$sum"
}

prepare_fetch_binaries() {
  local name
  for name in "${prepare_kubernetes[@]}"; do prepare_fetch_with_checksum "$prepare_binaries/$(kubejoin_architecture)" "$name"; done
  # A kubelet's package would bring these, and containerd starts no pod without `loopback`.
  [[ ${#prepare_kubernetes[@]} = 0 || -e /opt/cni/bin/loopback ]] ||
    prepare_fetch_with_checksum "$prepare_cni" "cni-plugins-linux-$(kubejoin_architecture)-${prepare_cni##*/}.tgz"
}

prepare_fetch() {
  prepare_list
  IFS=$' \n' read -r -d '' -a prepare_wanted < <(prepare_as_packages) || : # if apt dnf
  prepare_wanted=("${prepare_lacking[@]}" "${prepare_kubernetes[@]}") # unless apt dnf
  case $prepare_way in
    apt) [ ${#prepare_wanted[@]} = 0 ] || prepare_fetch_apt "${prepare_wanted[@]}" ;; # if apt
    dnf) [ ${#prepare_wanted[@]} = 0 ] || prepare_fetch_dnf "${prepare_wanted[@]}" ;; # if dnf
    binaries) prepare_fetch_binaries ;; # if binaries
  esac
  [ ! -e "$kubejoin_artifacts/SHA256SUMS" ] || kubejoin_verify SHA256SUMS # if binaries airgap
}

prepare_unit() {
  systemctl cat "$1" >/dev/null 2>&1 || printf '%s\n' '[Unit]' {Wants,After}=network-online.target StartLimitIntervalSec=0 \
    '[Service]' "${@:2}" Restart=always RestartSec=5 '[Install]' WantedBy=multi-user.target >"/etc/systemd/system/$1.service"
}

prepare_install_files() {
  local file
  for file in "$kubejoin_artifacts"/*; do
    case ${file##*/} in
      kubeadm | kubelet | kubectl | crictl | runc) kubejoin_install "$file" "$prepare_bin/${file##*/}" 755 ;;
      cni-plugins*) mkdir -p /opt/cni/bin && tar -xzf "$file" -C /opt/cni/bin --no-same-owner ;;
      containerd*.tar.gz) [[ ${prepare_lacking[*]} != *containerd* ]] || prepare_unpack_containerd ;; # if airgap
    esac
  done
  [ ${#prepare_kubernetes[@]} = 0 ] || prepare_kubelet_unit "$prepare_bin/kubelet"
}

prepare_kubelet_unit() {
  local run=(EnvironmentFile=-{/var/lib/kubelet/kubeadm-flags.env,/etc/{default,sysconfig}/kubelet} ExecStart=
    "ExecStart=$1 --config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \$KUBELET_KUBEADM_ARGS \$KUBELET_EXTRA_ARGS")
  # A package's unit would go on running the package's kubelet.
  if systemctl cat kubelet >/dev/null 2>&1 && [[ $(systemctl show -p ExecStart kubelet) != *"path=$1 "* ]]; then
    printf '%s\n' '[Service]' "${run[@]}" | prepare_write /etc/systemd/system/kubelet.service.d/90-kubejoin.conf || :
  fi
  prepare_unit kubelet "${run[@]}"
}

prepare_install_apt() {
  prepare_apt install "${prepare_wanted[@]}"
  [ ${#prepare_kubernetes[@]} = 0 ] || apt-mark hold "${prepare_kubernetes[@]}"
}

prepare_install() {
  [ ${#prepare_wanted[@]} != 0 ] || return 0
  touch "$kubejoin_home/installing"
  # A package's own configuration suits Docker, or looks for network plugins where none are put.
  if [[ ${prepare_lacking[*]} == *containerd* && ! -e /etc/containerd/config.toml ]]; then touch "$kubejoin_home/configure-containerd-anew"; fi
  case $prepare_way in
    apt) prepare_install_apt ;; # if apt
    dnf) dnf -y --disableexcludes=kubernetes install "${prepare_wanted[@]}" ;; # if dnf
    *) prepare_install_files ;; # if binaries airgap
  esac
  hash -r
  prepare_has_kubernetes || kubejoin_fail "after installing, $(command -v kubeadm) or $(command -v kubelet) is not v$prepare_version"
  kubejoin_need "${prepare_lacking[@]}"
  mkdir -p /etc/kubernetes/manifests
  systemctl daemon-reload
  systemctl -q enable kubelet
  rm "$kubejoin_home/installing"
}
