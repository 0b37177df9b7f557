---
# A cluster that does not exist yet. `make demo` renders it, and `make demo-cluster` boots the same files in the lab.
all:
  vars:
    kubejoin_via: cloud-init
    kubejoin_endpoint: 10.77.0.10:8443
    kubejoin_kubernetes_version: v1.34.3
  children:
    kube_control_plane:
      hosts:
        cp1:
          kubejoin_node_ip: 10.77.0.11
          # The founder's user-data holds the CA's keys.
          kubejoin_embed_lasting_secrets: true
          kubejoin_distribution_config_file: kubeadm.yaml
        cp2:
          kubejoin_node_ip: 10.77.0.12
        cp3:
          kubejoin_node_ip: 10.77.0.13
          kubejoin_via: ignition
    kube_node:
      hosts:
        w1:
        w2:
          kubejoin_via: ignition
      vars:
        kubejoin_labels:
          example.com/rack: r1
        kubejoin_users:
          - name: ops
            sudo: "ALL=(ALL) NOPASSWD: ALL"
