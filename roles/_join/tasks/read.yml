---
- name: Observe | Read the cluster from a control plane that answers
  kubejoin.nodes._phase:
    name: observe
  loop: "{{ query('kubejoin.nodes._hosts', 'sources') }}"
  loop_control:
    loop_var: _kubejoin_source
  delegate_to: "{{ _kubejoin_source }}"
  run_once: true
  become: true

- name: Observe | Check the variables against the cluster
  kubejoin.nodes._phase:
    name: survey
  run_once: true

- name: Probe | Look at each host
  kubejoin.nodes._phase:
    name: probe
  become: true

- name: Plan | Read what the joining hosts need
  kubejoin.nodes._phase:
    name: inspect
  delegate_to: "{{ query('kubejoin.nodes._hosts', 'source') | first | default('localhost') }}"
  run_once: true
  become: true
  no_log: true

- name: Plan | Decide
  kubejoin.nodes._phase:
    name: plan
  run_once: true
