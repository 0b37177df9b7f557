path: /var/lib/kubelet/config.json
mode: 0600
contents:
  inline: |
    {{.PullSecret}}
