#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

DOCUMENTATION = r"""
module: bootstrap_ignition
short_description: Put load-balancer addresses into an OpenShift install directory, for user-provisioned DNS
description:
  - Puts the addresses into the Infrastructure manifest inside C(bootstrap.ign), and into
    C(openshift/openshift-lb-config.yaml).
  - With a private address, it also issues the config server a certificate for it, and points C(master.ign),
    C(worker.ign) and the user-data Secrets at it. It makes all of these edits or none.
  - Without user-provisioned DNS it changes nothing, and says so. It runs on the controller.
version_added: 0.1.0
author: The kubejoin.nodes maintainers (!UNKNOWN)
extends_documentation_fragment:
  - kubejoin.nodes.common
options:
  path:
    description: The install directory, after C(openshift-install create ignition-configs).
    type: str
    required: true
  public:
    description: The public API addresses. For a private cluster, the private ones are repeated.
    type: list
    elements: str
  private:
    description: The internal API addresses.
    type: list
    elements: str
  gcp_cluster:
    description:
      - The GCPCluster object. With it, addresses that are not given are found as the installer finds them. The public
        one is in its status, and the private one is looked up by name with C(gcloud).
    type: dict
  root_ca_key:
    description: The file of the root CA's key. By default it is read from the installer's state file in O(path).
    type: str
"""

EXAMPLES = r"""
- name: Tell the cluster its load balancers
  kubejoin.nodes.bootstrap_ignition:
    path: install
    public: [203.0.113.7]
    private: [10.0.0.2]
"""

RETURN = r"""
public:
  description: The public addresses used.
  type: list
  elements: str
  returned: with user-provisioned DNS
private:
  description: The private addresses used.
  type: list
  elements: str
  returned: with user-provisioned DNS
files:
  description: The files that changed.
  type: list
  elements: str
  returned: with user-provisioned DNS
"""
