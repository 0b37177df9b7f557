---
- name: Select | Read each host's variables
  kubejoin.nodes._phase:
    name: select
    role: "{{ _kubejoin_role | default('') }}"
    removing: "{{ _kubejoin_removing | default(false) }}"
  run_once: true
