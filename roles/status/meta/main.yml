---
galaxy_info:
  author: The kubejoin.nodes maintainers
  description: Shows how the hosts of the play are, and changes nothing
  license: Apache-2.0
  min_ansible_version: "2.22"
allow_duplicates: true
dependencies: []
