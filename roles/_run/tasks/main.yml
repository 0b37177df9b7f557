---
- name: Take part
  kubejoin.nodes._enrol:

- name: Run
  ansible.builtin.import_tasks: run.yml

- name: Report each host
  kubejoin.nodes._status:
