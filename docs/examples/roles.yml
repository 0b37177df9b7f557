---
- name: Join the control planes
  hosts: kube_control_plane
  gather_facts: false
  roles:
    - kubejoin.nodes.control_plane

- name: Join the workers
  hosts: kube_node
  gather_facts: false
  roles:
    - role: kubejoin.nodes.worker
      kubejoin_taints: ["dedicated=batch:NoSchedule"]
