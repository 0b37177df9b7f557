---
- name: Remove
  ansible.builtin.import_playbook: _run.yml
  vars:
    _kubejoin_title: Remove
    _kubejoin_operation: remove
