---
# The phases of the role remove, in three plays so that each is given only the hosts that it has work for.
- name: Choose the hosts
  # An inventory that is empty, or that Ansible cannot read, must not pass for success.
  hosts: "{{ 'all' if groups.all else 'localhost' }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Select
      ansible.builtin.import_role:
        name: kubejoin.nodes._join
        tasks_from: select
      vars:
        _kubejoin_removing: true

- name: Read the cluster and the hosts, and plan
  hosts: "{{ query('kubejoin.nodes._hosts', 'probe') or '!all' }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Read
      ansible.builtin.import_role:
        name: kubejoin.nodes._join
        tasks_from: read

- name: Remove
  hosts: "{{ query('kubejoin.nodes._hosts', 'work') or '!all' }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Change
      ansible.builtin.import_role:
        name: kubejoin.nodes._join
        tasks_from: remove
