name: hello.service
enabled: true
contents: |
  [Service]
  {{- if .Proxy }}
  Environment=HTTPS_PROXY={{ .Proxy.HTTPSProxy }}
  {{- end }}
  ExecStart=/usr/bin/echo {{ urlHost .Infra.Status.APIServerInternalURL }}
  [Install]
  WantedBy=multi-user.target
