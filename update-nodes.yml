---
- name: Update the cluster's nodes
  ansible.builtin.import_playbook: kubejoin.nodes.update_nodes
