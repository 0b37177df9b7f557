# shellcheck shell=bash

# The user, the group, and usermod's option. usermod edits only a group that is in /etc/group.
kubejoin_add_to_group() {
  grep -q "^$2:" /etc/group || getent group "$2" >>/etc/group || groupadd --system "$2"
  usermod "$3" "$2" "$1"
}
