---
- name: Create a token
  hosts: cp1
  gather_facts: false
  tasks:
    - name: Create a token
      ansible.builtin.command: kubeadm token create --print-join-command
      register: join_command
      changed_when: true

- name: Join
  hosts: kube_node
  gather_facts: false
  tasks:
    - name: Run kubeadm join
      ansible.builtin.shell: "sleep {{ wait | default(0) }}; {{ hostvars['cp1'].join_command.stdout }}"
      changed_when: true
