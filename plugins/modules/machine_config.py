#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

DOCUMENTATION = r"""
module: machine_config
short_description: Render OpenShift machine configs offline, as the machine-config-operator's bootstrap mode does
description:
  - Renders the templates into MachineConfigs, selects by each pool's label selector, merges in upstream's order, names
    the result by upstream's hash, and writes C(machine-pools/) and C(machine-configs/).
  - It runs on the controller and connects to nothing. The output holds the pull secret, so only its owner can read it.
  - Stale files that it wrote are removed. Other files stay.
version_added: 0.1.0
author: The kubejoin.nodes maintainers (!UNKNOWN)
attributes:
  check_mode:
    description: Says whether anything would change, and writes nothing.
    support: full
  diff_mode:
    description: Shows decoded files and units, hiding passwords, keys, and files that others may not read.
    support: full
options:
  src:
    description:
      - The folder of manifests, with a ControllerConfig, MachineConfigPools and MachineConfigs. A file may hold several
        documents, or a C(List). Folders inside it are not read.
    type: str
    required: true
  dest:
    description: The folder to write to.
    type: str
    required: true
  templates:
    description:
      - A folder laid out as upstream's C(templates/) is, which may be that very folder. Its files are Go templates, or
        Jinja if named C(*.j2).
    type: str
  pull_secret:
    description: The file of a C(kubernetes.io/dockerconfigjson) Secret. By default, C(pull-secret) in O(src).
    type: str
"""

EXAMPLES = r"""
- name: Render every pool
  kubejoin.nodes.machine_config:
    src: manifests
    templates: templates
    pull_secret: pull-secret.yaml
    dest: rendered
"""

RETURN = r"""
pools:
  description:
    - For each pool, C(config) is its rendered config's name, C(sources) are the configs merged in order, and C(winners)
      has the config with the last word on each path and unit.
  type: dict
  returned: success
not_rendered:
  description: Objects from which upstream generates further configs, such as a KubeletConfig. The output lacks those.
  type: list
  elements: str
  returned: success
skipped_objects:
  description: Objects that have nothing to do with machine configs.
  type: list
  elements: str
  returned: success
dropped_fields:
  description: Fields that the declared Ignition spec does not have, and that upstream drops too.
  type: list
  elements: str
  returned: success
"""
