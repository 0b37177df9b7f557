# shellcheck shell=bash

# A user's file: from, to, mode, owner, and whether to append. An empty mode or owner is left as it is.
kubejoin_write() {
  local line=$'\n'
  [[ $5 = True && -e $2 ]] || install -D -m "${3:-644}" /dev/null "$2"
  [ -z "$4" ] || chown "$4" "$2"
  [ -z "$3" ] || chmod "$3" "$2"
  if [[ ! -s $2 || $line$(tr -d '\0' <"$2")$line != *"$line$(tr -d '\0' <"$1")$line"* ]]; then
    [ -z "$(tail -c 1 "$2")" ] || [ ! -s "$1" ] || echo >>"$2"
    cat "$1" >>"$2"
  fi
}
