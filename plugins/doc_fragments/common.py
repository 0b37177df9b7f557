# SPDX-License-Identifier: Apache-2.0


class ModuleDocFragment:
    DOCUMENTATION = r"""
options: {}
attributes:
  check_mode:
    description: Says what would change, and changes nothing.
    support: full
  diff_mode:
    description: Shows no diff, since what changes is secret.
    support: none
"""

    KUBECONFIG = r"""
options:
  kubeconfig:
    description:
      - Reach the cluster from the controller, with this file and the controller's C(kubectl).
      - Without it, the task must run as root on a control plane, or be delegated to one.
    type: str
"""

    NODE = r"""
options:
  role:
    description: What the node is to become.
    type: str
    choices: [worker, control_plane]
    default: worker
  settings:
    description:
      - The variables of the role P(kubejoin.nodes.worker#role) without their C(kubejoin_) prefix, laid over the
        host's own C(kubejoin_*) variables.
      - Together they must declare the cluster, with C(endpoint), C(kubernetes_version), C(ca_cert) and C(token).
      - Callbacks can read a task's options, so pass secrets as variables, such as C(kubejoin_token).
    type: dict
"""
