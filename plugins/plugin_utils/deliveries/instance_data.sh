# shellcheck shell=bash

# Only the text that asks for it goes through Jinja, so the rest of the user-data needs no escaping.
# The final dot keeps the text's trailing newlines.
kubejoin_instance_data() {
  kubejoin_text=$(printf '## template: jinja\n%s.' "$1" | cloud-init devel render /dev/stdin)
  [[ $kubejoin_text == *. && $kubejoin_text != *CI_MISSING_JINJA_VAR* ]] || { echo "the instance data lacks a value asked for" >&2; exit 1; }
  kubejoin_text=${kubejoin_text%.}
}

# The cloud controller of AWS wants the full private name, and the others the short one.
kubejoin_metadata_name() {
  kubejoin_instance_data '{{ ds.meta_data.local_hostname if v1.cloud_name == "aws" else v1.local_hostname }}'
}

kubejoin_template() {
  local text
  text=$(cat "$1" && echo .)
  kubejoin_instance_data "${text%.}"
  printf %s "$kubejoin_text" >"$1.filled"
  kubejoin_write "$1.filled" "${@:2}"
}
