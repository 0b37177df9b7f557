---
- name: Read, plan and carry out
  kubejoin.nodes._run:
    operation: "{{ _kubejoin_operation }}"
    role: "{{ _kubejoin_role | default('') }}"
  register: _kubejoin_run
  run_once: true

- name: Set kubejoin_result
  ansible.builtin.set_fact:
    kubejoin_result: "{{ _kubejoin_run.result }}"
  run_once: true
