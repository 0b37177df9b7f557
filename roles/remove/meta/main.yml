---
galaxy_info:
  author: The kubejoin.nodes maintainers
  description: Removes the hosts of the play that kubejoin_remove names
  license: Apache-2.0
  min_ansible_version: "2.22"
allow_duplicates: true
dependencies: []
