---
- name: Remove nodes from the cluster
  ansible.builtin.import_playbook: kubejoin.nodes.remove_nodes
