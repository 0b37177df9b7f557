---
# A declared cluster: the first four variables stand in for a connection. The CA and the credentials are made up.
all:
  vars:
    kubejoin_endpoint: api.example.com:6443
    kubejoin_kubernetes_version: v1.34.3
    kubejoin_ca_cert_file: ca.crt
    kubejoin_token: abcdef.0123456789abcdef
    kubejoin_via: cloud-init
  children:
    kube_control_plane:
      hosts:
        cp2:
          kubejoin_certificate_key: "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
    kube_node:
      hosts:
        vm[1:2]:
      vars:
        kubejoin_labels:
          example.com/rack: r1
        kubejoin_users:
          - name: ops
            sudo: "ALL=(ALL) NOPASSWD: ALL"
        kubejoin_pre_commands:
          - systemctl enable --now containerd
