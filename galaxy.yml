---
namespace: kubejoin
name: nodes
version: 0.2.0
readme: README.md
description: Add nodes to kubeadm, RKE2, k3s and OpenShift clusters, over SSH or at first boot.
authors:
  - The kubejoin.nodes maintainers
license:
  - Apache-2.0
tags:
  - kubernetes
  - kubeadm
  - rke2
  - k3s
  - openshift
  - cloud
  - infrastructure
  - linux
repository: ""
build_ignore:
  - "*.tar.gz"
  - .ansible
  - .ansible-lint*
  - .ci
  - .gitignore
  - .hypothesis
  - .import_linter_cache
  - .mypy_cache
  - .pytest_cache
  - .python-version
  - .ruff_cache
  - .venv*
  - "*kubejoin-out"
  - Makefile
  - ansible.cfg
  - collections
  - cluster-status.yml
  - join-cluster.yml
  - pyproject.toml
  - remove-nodes.yml
  - requirements-*.txt
  - tests
  - tools
  - update-nodes.yml
  # What users keep in a checkout, and may be secret.
  - "*.conf"
  - "*.ign"
  - "*.key"
  - "*.log"
  - "*.pem"
  # Any kubeconfig, except under plugins/ and playbooks/.
  - kubeconfig*
  - "[!p]*kubeconfig*"
  - p[!l]*kubeconfig*
  - group_vars
  - host_vars
  - hosts*
  - inventor*
