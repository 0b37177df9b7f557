---
namespace: kubejoin
name: nodes
version: 0.1.0
readme: README.md
description: Add control-plane and worker nodes to Kubernetes clusters, over SSH or at first boot.
authors:
  - The kubejoin.nodes maintainers
license:
  - Apache-2.0
tags:
  - kubernetes
  - kubeadm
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
  - .ruff_cache
  - .venv*
  - "*kubejoin-out"
  - Makefile
  - ansible.cfg
  - collections
  - join-cluster.yml
  - pyproject.toml
  - remove-nodes.yml
  - requirements-*.txt
  - tests
  - tools
