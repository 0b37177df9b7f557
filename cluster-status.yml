---
- name: Show the cluster's nodes
  ansible.builtin.import_playbook: kubejoin.nodes.cluster_status
