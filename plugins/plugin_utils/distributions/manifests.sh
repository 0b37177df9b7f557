# shellcheck shell=bash disable=SC2154

# The URL, its checksum, and where to keep it.
kubejoin_fetch_manifest() {
  curl -q -fsSLg --retry 3 --connect-timeout 20 -m "$(kubejoin_time_left)" -o "$3" "$1"
  [[ $(sha256sum <"$3") == "$2 "* ]] || kubejoin_fail "bad checksum: its sha256 is sha256:$(sha256sum <"$3" | cut -c-64). Check the file, then correct kubejoin_manifests"
}

# A kind or a webhook that an earlier manifest brings may need a while. Any other error is final.
kubejoin_try_manifest() {
  "${kubejoin_kubectl[@]}" apply --server-side --force-conflicts --field-manager kubejoin -f "$1" >/dev/null 2>"$kubejoin_stage/refusal" &&
    kubejoin_applied=yes && return
  ! grep -m 1 -E 'no matches for kind|failed calling webhook|could not find the requested|refused|unable to handle|[Tt]imeout|no route' "$kubejoin_stage/refusal"
}

# A refusal may quote a Secret's value.
kubejoin_apply() {
  kubejoin_applied=
  kubejoin_wait kubejoin_try_manifest "$1"
  [ -n "$kubejoin_applied" ] || kubejoin_fail "$(tail -n 5 "$kubejoin_stage/refusal" | sed -E 's/(, got |Invalid value: [0-9]).*//' | cut -c -400)"
}
