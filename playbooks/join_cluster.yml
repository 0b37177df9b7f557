---
- name: Join
  ansible.builtin.import_playbook: _run.yml
  vars:
    _kubejoin_title: Join
    _kubejoin_operation: join
