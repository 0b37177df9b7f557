# shellcheck shell=bash

prepare_swap() {
  local unit units in_use='^[[:space:]]*[^#[:space:]]\+[[:space:]]\+[^[:space:]]\+[[:space:]]\+swap\b'
  if grep -qs "$in_use" /etc/fstab; then
    sed -i.before-kubejoin "/$in_use/s/^/#/" /etc/fstab
    # Only now is a unit generated for a partition that is found by its type.
    systemctl daemon-reload
  fi
  units=$(systemctl list-unit-files --no-legend --state=enabled,generated,static '*.swap' {dphys-swapfile,zramswap,zram-config}.service | cut -d' ' -f1)
  for unit in $units; do
    # A generated unit cannot be disabled, and one whose file is in /etc cannot be masked.
    systemctl -q mask "$unit" 2>/dev/null || systemctl -q disable "$unit"
  done
  if [[ -n $units || $(wc -l </proc/swaps) -gt 1 ]]; then
    # A generated unit may have another name at the next boot.
    systemctl -q mask swap.target
    swapoff -a
  fi
}
