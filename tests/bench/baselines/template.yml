---
- name: Write user-data
  hosts: kube_node
  gather_facts: false
  connection: local
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    folder: "{{ inventory_dir }}/kubejoin-out"
  tasks:
    - name: Make the folder
      ansible.builtin.file:
        path: "{{ folder }}"
        state: directory
        mode: "0700"
      run_once: true

    - name: Render
      ansible.builtin.template:
        src: user-data.j2
        dest: "{{ folder }}/{{ inventory_hostname }}"
        mode: "0600"
