---
galaxy_info:
  author: The kubejoin.nodes maintainers
  description: Private. The tasks of one run
  license: Apache-2.0
  min_ansible_version: "2.22"
allow_duplicates: true
dependencies: []
