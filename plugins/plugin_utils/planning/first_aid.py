"""What must be mended on control planes before their cluster can be read: expired certificates, and lost manifests."""

from collections.abc import Mapping

from ...module_utils.errors import Problem, raise_all
from ...module_utils.member_protocol import ControlPlaneFacts
from .. import pki
from ..distributions.kubeadm.checks import RUNTIMES
from ..inputs import formats, network
from ..model import Cluster, ClusterState, Host
from ..model.plan import Action, HostPlan, Lane, Plan, Stage
from ..model.result import Outcome
from ..model.step import Step
from ..steps.restore_manifests import RestoreManifests
from . import expiry, renewal
from .selection import Selection


def hosts_to_look_at(selection: Selection) -> list[Host]:
    common = selection.common
    hosts = selection.control_planes if common.renew or common.upgrade else []
    return [host for host in hosts if host.delivery.reaches_host and host.name not in selection.problems]


def _has_expired(facts: ControlPlaneFacts) -> bool:
    """A kubelet's own certificate can wait for the API, unless that is down for want of the kubelet."""
    expired = {each.user for each in expiry.of(facts["certificates"]) if each.at < facts["time"]}
    return bool(expired - {"kubelet"}) or (bool(expired) and not facts["is_listening"])


def plan(selection: Selection, found: Mapping[str, ControlPlaneFacts]) -> tuple[Plan, ClusterState] | None:
    """None where no control plane needs it."""
    common, in_run = selection.common, {host.name: host for host in selection.hosts}
    if common.renew:
        stricken = {name: facts for name, facts in found.items() if _has_expired(facts)}
    else:
        stricken = {name: facts for name, facts in found.items() if facts["set_aside"] and facts["has_upgrade_mark"]}
    if stricken.keys().isdisjoint(common.renew or in_run):
        return None
    state = _state(found, selection)
    rows, lanes, problems = [], [], []
    for name, facts in stricken.items():
        if name not in (common.renew or in_run):
            problems.append(Problem(f"the control plane {name} is out of order in the same way", "name it too"))
            continue
        row = HostPlan(in_run[name], Action.UPDATE)
        step: Step
        if common.renew:
            row.why = "first renew its certificates, which have expired"
            row.block(*renewal.problems(facts))
            step = renewal.renewing(row.host, facts, list(RUNTIMES), is_offline=True)
        else:
            row.why = f"first put back the manifest of {', '.join(facts['set_aside'])}, which kubeadm has set aside"
            step = RestoreManifests(name, row.host.settings.join_timeout)
        rows.append(row)
        lanes.append(Lane([step], on_success=Outcome.PARTLY_UPDATED))
    # All at once: none serves until etcd has a quorum.
    notes = ["The rest is planned once the cluster answers."]
    return Plan(rows, problems, [Stage(lanes)], notes=notes), state


def _state(found: Mapping[str, ControlPlaneFacts], selection: Selection) -> ClusterState:
    first, facts = next(iter(found.items()))
    authority = selection.common.authority or pki.authority(facts["ca_cert"], f"the CA of {first}")
    origin = "kubejoin_ca_cert" if selection.common.authority else first
    raise_all(
        Problem(f"its CA is not that of {origin}", "keep one cluster's control planes in the inventory", host=name)
        for name, each in found.items()
        if not authority.same_as(pki.authority(each["ca_cert"], f"the CA of {name}").pins)
    )
    version = formats.version(facts["images"].get("kube-apiserver", ""), "the API server's image")
    return ClusterState(Cluster("kubeadm", version, authority, network.endpoint(facts["server"], "admin.conf")), first)
