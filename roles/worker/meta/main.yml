---
galaxy_info:
  author: The kubejoin.nodes maintainers
  description: Joins the hosts of the play as workers
  license: Apache-2.0
  min_ansible_version: "2.22"
allow_duplicates: true
dependencies: []
