---
# Private: what every playbook here does.
- name: "{{ _kubejoin_title | default('Run') }}"
  # An inventory that is empty, or that Ansible cannot read, must not pass for success. A limit would hide localhost.
  hosts: >-
    {{ 'all' if groups.all else 'localhost' if ansible_limit is undefined
    else undef('the inventory has no host: check -i, and that Ansible can read it') }}
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    # Not as a role: Ansible ends one host by host, in a time that grows with the square of their number.
    - name: Run
      ansible.builtin.import_tasks: ../roles/_run/tasks/run.yml

# A play of its own, so that the hosts with nothing to report cost no time.
- name: Report
  hosts: "{{ query('kubejoin.nodes._hosts') or '!all' }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Report each host
      kubejoin.nodes._status:
