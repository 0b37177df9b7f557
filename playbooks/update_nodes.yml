---
- name: Update
  ansible.builtin.import_playbook: _run.yml
  vars:
    _kubejoin_title: Update
    _kubejoin_operation: update
