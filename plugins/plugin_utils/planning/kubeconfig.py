"""The planner that gives the output folder a cluster's admin kubeconfig."""

import json
from dataclasses import replace
from pathlib import Path

from ...module_utils.errors import refuse
from ..inputs import documents
from ..model.ledger import KUBECONFIG
from ..model.plan import Lane, Plan, Stage
from ..steps.save_kubeconfig import SaveKubeconfig
from .plan_input import Outside, PlanInput


def plan(inputs: PlanInput, outside: Outside) -> Plan:
    cluster, common = inputs.cluster, inputs.selection.common
    if not inputs.inspection["kubeconfig"]:
        raise refuse(
            f"the admin kubeconfig of {inputs.state.source} cannot be read", "check it with `kubectl config view`"
        )
    config = json.loads(inputs.inspection["kubeconfig"])
    # RKE2's and k3s's own name the server's loopback address.
    server = common.endpoint.or_port(cluster.address.port) if common.endpoint else cluster.address
    config["clusters"][0]["cluster"]["server"] = f"https://{server}"
    content, path = documents.dump(config).encode(), Path(common.output_dir, KUBECONFIG)
    step = SaveKubeconfig("", replace(inputs.ledger, cluster=list(cluster.authority.pins)), content)
    is_current = outside.has_files("", {KUBECONFIG: content})
    stages = [] if is_current else [Stage([Lane([step])])]
    return Plan([], inputs.problems, stages, title=f"the admin kubeconfig for https://{server} is {path}")
