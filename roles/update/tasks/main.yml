---
# Included, so that a `when` on this role holds for each host and not for the first alone.
- name: Update
  ansible.builtin.include_role:
    name: kubejoin.nodes._run
  vars:
    _kubejoin_operation: update
