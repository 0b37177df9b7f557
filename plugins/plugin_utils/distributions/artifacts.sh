# shellcheck shell=bash disable=SC2154

kubejoin_architecture() {
  case $(uname -m) in
    x86_64) echo amd64 ;;
    aarch64) echo arm64 ;;
    *) kubejoin_fail "the architecture $(uname -m) is not supported" ;;
  esac
}

# Downloads those of the named files that the controller has not sent.
kubejoin_fetch() {
  local name
  mkdir -p "$kubejoin_artifacts"
  for name in "${@:2}"; do
    [ ! -e "$kubejoin_artifacts/$name" ] || continue
    curl -q -fsSLg --retry 3 --connect-timeout 20 -m "$(kubejoin_time_left)" -o "$kubejoin_stage/download" "$1/$name"
    mv "$kubejoin_stage/download" "$kubejoin_artifacts/$name"
  done
}

# Every file there must be in this list of checksums, before any is used.
kubejoin_verify() {
  local path name
  for path in "$kubejoin_artifacts"/*; do
    name=${path##*/}
    [[ $name != "$1" && -f $path ]] || continue
    tr -d '\r*' <"$kubejoin_artifacts/$1" | grep -qix "$(sha256sum <"$path" | cut -c-64)  *\(\./\)\?$name" && continue
    rm -rf "$kubejoin_artifacts"
    kubejoin_fail "bad checksum: $name does not match $1, so nothing was installed. Fetch both again from the release"
  done
}

# By renaming, so that an interruption leaves no half of a program.
kubejoin_install() {
  install -D -m "$3" "$1" "$2.new"
  mv -f "$2.new" "$2"
  ! command -v restorecon >/dev/null || restorecon "$2"
}
