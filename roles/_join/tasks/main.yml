---
- name: Select | Take part
  kubejoin.nodes._phase:
    name: enrol

- name: Select
  ansible.builtin.import_tasks: select.yml

- name: Read
  ansible.builtin.import_tasks: read.yml

- name: Change
  ansible.builtin.include_tasks: "{{ 'remove.yml' if _kubejoin_removing | default(false) else 'change.yml' }}"
