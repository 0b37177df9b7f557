---
galaxy_info:
  author: The kubejoin.nodes maintainers
  description: Brings the members of the play to the inventory, and reboots, renews or upgrades them when told to
  license: Apache-2.0
  min_ansible_version: "2.22"
allow_duplicates: true
dependencies: []
