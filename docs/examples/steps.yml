---
- name: Join workers step by step
  hosts: kube_node
  gather_facts: false
  become: true
  tasks:
    - name: Read the cluster
      kubejoin.nodes.cluster_info:
      delegate_to: "{{ groups.kube_control_plane[0] }}"
      register: cluster

    - name: Join with a token that does not outlive the join
      block:
        - name: Make a token
          kubejoin.nodes.join_token:
          delegate_to: "{{ groups.kube_control_plane[0] }}"
          no_log: true
          register: minted

        - name: Join
          kubejoin.nodes.node_join:
            settings: "{{ cluster.settings }}"
          vars:
            kubejoin_token: "{{ minted.token }}"
      always:
        - name: Revoke the token
          kubejoin.nodes.join_token:
            state: absent
          delegate_to: "{{ groups.kube_control_plane[0] }}"
