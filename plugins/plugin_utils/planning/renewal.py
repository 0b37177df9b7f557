"""New certificates for the hosts that `kubejoin_renew` names."""

from ...module_utils.errors import Problem
from ...module_utils.layout import COMPONENTS
from ...module_utils.member_protocol import ControlPlaneFacts, KubeletRenewal, Renewal
from ..model import Host, tokens
from ..model.step import Step
from ..model.tokens import IssuedToken
from ..steps.issue_token import IssueToken
from ..steps.renew import RenewCertificates, RenewKubelet
from ..steps.revoke_tokens import RevokeTokens
from . import expiry, rolling
from .plan_input import Outside, PlanInput
from .rolling import Turn

# So that a roll which was cut short goes on from where it was.
_FRESH_SECONDS = 3600


def problems(facts: ControlPlaneFacts) -> list[Problem]:
    ended = [each for each in expiry.of(facts["certificates"]) if each.user == "authority" and each.at < facts["time"]]
    if ended:
        return [Problem(f"its CA {ended[0].path} has expired", "rotate the CA, as Kubernetes' manual describes")]
    return [] if facts["can_sign"] else [Problem("it lacks the CA's key", "have your own CA issue its certificates")]


def renewing(host: Host, facts: ControlPlaneFacts, sockets: list[str], is_offline: bool) -> RenewCertificates:
    """Offline, only the components that are out of order anyway are restarted."""
    expired = {each.user for each in expiry.of(facts["certificates"]) if each.at < facts["time"]}
    expired |= {"kube-controller-manager", "kube-scheduler"} if "kube-apiserver" in expired else set()
    work = Renewal(
        boot_id=facts["boot_id"],
        restart=[name for name in COMPONENTS if name in expired or not is_offline],
        is_offline=is_offline,
        has_expired_kubelet="kubelet" in expired,
        sockets=sockets,
        seconds=host.settings.join_timeout,
    )
    return RenewCertificates(host.name, work)


def add(turn: Turn, inputs: PlanInput, outside: Outside) -> list[Step]:
    """A control plane's own renewal goes into its turn. Gives the kubelet's, which stops nothing."""
    host, facts, distribution = turn.member.host, turn.member.facts, inputs.distribution
    if not (facts and host.name in (inputs.selection.common.renew or ()) and distribution.upkeep):
        return []
    layout = distribution.require(distribution.hosts, "hosts").layout(host, inputs.cluster)
    soon = {each.user for each in expiry.of_host(facts) if each.at < facts["time"] + expiry.SOON}
    if own := facts["control_plane"]:
        turn.row.block(*problems(own))
        if own["time"] - own["renewed_at"] > _FRESH_SECONDS or soon - {"kubelet", "authority", "serving"}:
            step = renewing(host, own, layout["runtimes"], False)
            step.work["has_expired_kubelet"] = False
            turn.running.append([step])
            turn.row.changes.append("renew its certificates")
        else:
            turn.row.notes.append("its certificates were renewed within the last hour, so not again")
    if "kubelet" not in soon:
        turn.row.notes += [f"its kubelet's certificate lasts over {expiry.SOON_DAYS} more days, and renews itself"] * (
            not own
        )
        return []
    token = tokens.mint(outside.rng)
    issued = IssuedToken(token.partition(".")[0], host.name, 0, name=turn.node.name)
    group = distribution.require(distribution.credentials, "tokens").token_group
    work = KubeletRenewal(boot_id=facts["boot_id"], token=token, layout=layout, seconds=host.settings.join_timeout)
    turn.row.changes.append("give its kubelet a new certificate")
    earlier = [each.path for each in inputs.state.tokens if each.host == host.name]
    return [
        IssueToken(host.name, issued, token, group, host.settings.token_ttl),
        RenewKubelet(host.name, work),
        RevokeTokens(host.name, [issued.path, *earlier]),
        rolling.verifying(turn.member, rolling.as_working(turn.node), inputs),
    ]
