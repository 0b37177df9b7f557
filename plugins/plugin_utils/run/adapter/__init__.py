"""The only part of the core that imports Ansible."""
