---
- name: Status
  ansible.builtin.import_playbook: _run.yml
  vars:
    _kubejoin_title: Status
    _kubejoin_operation: status
