---
- name: Get the kubeconfig
  ansible.builtin.import_playbook: _run.yml
  vars:
    _kubejoin_title: Get the kubeconfig
    _kubejoin_operation: get_kubeconfig
