# shellcheck shell=bash

# A user's file: from, to, mode, owner, and whether to append. An empty mode or owner is left as it is.
# In place: that keeps its SELinux label, and works where the file is a mount point, as /etc/hosts can be.
kubejoin_write() {
  local line=$'\n'
  [ -e "$2" ] || install -D -m "${3:-644}" /dev/null "$(realpath -m "$2")"
  [ -z "$4" ] || chown "$4" "$2"
  [ -z "$3" ] || chmod "$3" "$2"
  if [ "$5" != True ]; then
    cat "$1" >"$2"
  elif [[ $line$(tr -d '\0' <"$2")$line != *"$line$(tr -d '\0' <"$1")$line"* ]]; then
    [ -z "$(tail -c 1 "$2")" ] || [ ! -s "$1" ] || echo >>"$2"
    cat "$1" >>"$2"
  fi
}
