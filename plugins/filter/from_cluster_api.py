# SPDX-License-Identifier: Apache-2.0

DOCUMENTATION = r"""
name: from_cluster_api
short_description: Read a Cluster API bootstrap configuration as this collection's settings
description:
  - Reads a KubeadmConfig, KubeadmConfigTemplate, KubeadmControlPlane or KubeadmControlPlaneTemplate, or the RKE2 kind
    of the same name, in v1beta1 or v1beta2.
  - Instance data keeps working in the node name, kubelet arguments, files and commands.
  - A bootstrap field that cannot be carried over is an error that names it. Replicas, rollout, infrastructure
    references and the Machines' labels are not bootstrap settings, and are not read.
  - A ClusterClass's patches are not applied. Each one that touches the document is an error that names it.
  - For a control plane's kind, give P(kubejoin.nodes.user_data#filter) the role V(control_plane).
  - An RKE2 kind sets C(prepare), since Cluster API installs RKE2 at boot. The version must then name a whole release.
version_added: 0.1.0
author: The kubejoin.nodes maintainers (!UNKNOWN)
positional: name, secrets
options:
  _input:
    description: The text of a manifest, with its placeholders filled. It may hold other documents too.
    type: raw
    required: true
  name:
    description: Which document, as C(name) or C(Kind/name), where there are several.
    type: str
  secrets:
    description:
      - The Secrets that C(contentFrom) and C(passwdFrom) name, each as a mapping of key to text or as a Secret object.
        Secrets in the manifest itself are found too.
    type: dict
    default: {}
  skip_patches:
    description: The names of a ClusterClass's patches to import the document without.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Render a worker from a Cluster API template
  ansible.builtin.copy:
    content: "{{ imported | combine(cluster) | kubejoin.nodes.user_data }}"
    dest: imported-user-data
    mode: "0600"
  no_log: true
  vars:
    imported: "{{ lookup('ansible.builtin.file', 'cluster-api.yaml') | kubejoin.nodes.from_cluster_api }}"
    cluster:
      endpoint: api.example.com:6443
      kubernetes_version: v1.34.3
      ca_cert_file: ca.crt
      token: "{{ join_token }}"
"""

RETURN = r"""
_value:
  description: Variables without their C(kubejoin_) prefix, as P(kubejoin.nodes.user_data#filter) takes them.
  type: dict
"""

from typing import Any

from ..plugin_utils.formats.cluster_api import manifests
from ..plugin_utils.inputs import readers
from ..plugin_utils.run.adapter.filters import filter_errors
from ..plugin_utils.run.adapter.values import plain


def from_cluster_api(manifest: Any, name: Any = None, secrets: Any = None, skip_patches: Any = None) -> Any:
    with filter_errors("from_cluster_api"):
        given = readers.mapping(plain(secrets) or {}, "secrets")
        skipped = readers.comma_list_of(readers.text)(plain(skip_patches) or [], "skip_patches")
        return manifests.settings(plain(manifest), plain(name), given, skipped)


class FilterModule:
    def filters(self) -> dict[str, Any]:
        return {"from_cluster_api": from_cluster_api}
