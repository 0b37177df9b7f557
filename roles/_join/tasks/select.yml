---
- name: Select | Read each host's variables
  kubejoin.nodes._phase:
    name: select
    role: "{{ _kubejoin_role | default('') }}"
  run_once: true
