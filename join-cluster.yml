---
- name: Join nodes to the cluster
  ansible.builtin.import_playbook: kubejoin.nodes.join_cluster
