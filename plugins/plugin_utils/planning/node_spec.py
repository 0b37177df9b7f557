"""Deciding a joining node's name, addresses and labels."""

from ...module_utils.errors import Problem, collecting, refuse
from ...module_utils.nodes import HOST_LABEL, REPORTING_LABEL
from ...module_utils.protocol import HostFacts
from ..addresses import Candidate
from ..deliveries import DELIVERIES
from ..distributions import DISTRIBUTIONS, vip
from ..inputs import formats, network, registries
from ..model import Cluster, Host, NodeSpec
from ..model.ledger import Reservation
from ..model.plan import Action, HostPlan
from . import diagnosis, endpoint, registration
from .plan_input import PlanInput


def name_source(host: Host) -> str:
    settings = host.settings
    if host.named_by_distribution:
        return "distribution"
    if settings.node_name:
        return "metadata" if formats.uses_instance_data(settings.node_name) else "node_name"
    return settings.node_name_from or host.delivery.default_name_source(host)


def name_of(host: Host, facts: HostFacts | None) -> str:
    """Empty where only the machine will know."""
    source = name_source(host)
    if source == "node_name":
        return host.settings.node_name or ""
    if source == "inventory":
        return _derived_name(host.name, "inventory name")
    return _derived_name(facts["hostname"], "host name") if facts and source == "hostname" else ""


def _derived_name(value: str, origin: str) -> str:
    problems: list[Problem] = []
    with collecting(problems):
        name = formats.node_name(value, "")
        if not name.startswith("localhost"):
            return name
    fix = "set kubejoin_node_name to at most 63 lower-case letters, digits, '-' and '.'"
    raise refuse(f"its {origin} {value!r} cannot be the name of a Node", fix)


def late_labels(host: Host, cluster: Cluster) -> dict[str, str]:
    """Those that go through the API once the Node exists."""
    if not DISTRIBUTIONS[cluster.distribution].kubelet_takes_labels:
        return {**host.settings.labels, HOST_LABEL: host.id}
    return {key: value for key, value in host.settings.labels.items() if not formats.kubelet_may_set(key)}


def specify(row: HostPlan, inputs: PlanInput, reserved: Reservation) -> None:
    """Give the row its spec, or every reason why it cannot have one."""
    host, cluster, distribution = row.host, inputs.cluster, inputs.distribution
    facts, delivery = inputs.facts_of(host), DELIVERIES[host.settings.via]
    problems = delivery.refusals(host.settings) + _label_problems(row, inputs)
    problems += delivery.obstacles(host, cluster, inputs.tracked) + (_pool_problems(host) if host.settings.pool else [])

    name_problems: list[Problem] = []
    with collecting(name_problems):
        row.name = name_of(host, facts)
    chosen: list[Candidate] = []
    ips, peer = host.settings.node_ip or (), reserved.get("peer") or registration.peer_of(host, cluster)
    with collecting(problems):
        chosen, source = registration_of(host, facts, inputs, reserved)
        row.address = ", ".join(str(candidate.endpoint) for candidate in chosen)
        row.why = chosen[0].why + (", or the next to answer at boot" if len(chosen) > 1 else "")
        kept = [[str(candidate.endpoint), candidate.why] for candidate in chosen]
        row.reservation = {"method": registration.method_of(host.settings), "addresses": kept, "peer": peer}
        if facts:
            ips = own_ips(host, facts, peer or chosen[0].endpoint.host, source)
            if not (cluster.founder or host.settings.node_ip or host.settings.node_cidr):
                ips = _for_families(ips, facts, cluster)

    labels = {key: value for key, value in host.settings.labels.items() if formats.kubelet_may_set(key)}
    labels.update({HOST_LABEL: host.id} if inputs.tracked else {})
    labels.update({vip.LABEL: "true"} if cluster.vip and host.is_control_plane else {})
    has_late_steps = host.settings.post_commands or vip.LABEL in labels or (host.founds and host.settings.manifests)
    labels.update({REPORTING_LABEL: "true"} if has_late_steps and inputs.tracked and not delivery.reaches_host else {})
    siblings = inputs.ledger.founding.siblings if host.founds and inputs.ledger.founding else []
    if host.founds and cluster.endpoint:
        peer = next(
            filter(network.as_ip, [*siblings, registration.towards_endpoint(cluster)]), registration.BY_DEFAULT_ROUTE
        )
    row.spec = NodeSpec(
        host=host,
        name=row.name,
        name_from=name_source(host),
        addresses=tuple(candidate.endpoint for candidate in chosen),
        ips=ips,
        peer=peer,
        labels=labels,
        facts=facts,
        is_wiped_first=bool(row.removal and row.removal.wipe),
        airgap=inputs.folders.get(host.settings.airgap_dir or "", ()),
        siblings=tuple(siblings),
    )
    with collecting(problems):
        problems += distribution.problems(row.spec, cluster)
        row.notes += distribution.notes(row.spec, cluster)
    if host.is_control_plane:
        problems += endpoint.of_joining(row, row.spec, inputs)
    if registries.has_passwords(host.settings.registries) and not host.delivery.may_hold_lasting_secrets(host.settings):
        cause = "this user-data would hold the registries' passwords"
        problems.append(Problem(cause, "set it to true to accept that", "kubejoin_embed_lasting_secrets"))
    if facts:
        found, notes = diagnosis.of_host(row.spec, cluster, facts, host.settings.prepare and distribution.fixes_proxy)
        problems, row.notes = problems + found, row.notes + notes
    if facts and row.action is Action.RESUME and ips:
        problems += _changed_since_attempt(row.spec, facts["claim"])
    row.block(*name_problems, about_identity=True)
    row.block(*problems)


def registration_of(
    host: Host, facts: HostFacts | None, inputs: PlanInput, reserved: Reservation
) -> tuple[list[Candidate], str]:
    """The addresses to register through, and the host's own on the way to the first, where a probe has shown it."""
    cluster, common = inputs.cluster, inputs.selection.common
    offered = registration.candidates(host, cluster, common)
    if facts is None:
        return _kept(reserved, host, offered) or registration.certified(cluster, offered), ""
    if cluster.founder:
        return offered[:1], ""
    # A control plane that resumes its join is among the candidates itself.
    own = {entry["address"] for entry in facts["addresses"]}
    offered.sort(key=lambda candidate: candidate.endpoint.host in own)
    reach = dict(zip(registration.servers(host, cluster, common), facts["reach"], strict=True))
    chosen = registration.answering(host, cluster, offered, reach)
    return [chosen], reach[chosen.endpoint]["source"]


def _label_problems(row: HostPlan, inputs: PlanInput) -> list[Problem]:
    if HOST_LABEL in row.host.settings.labels:
        return [Problem(f"{HOST_LABEL} is set by this collection", "remove it", "kubejoin_labels")]
    late = ", ".join(late_labels(row.host, inputs.cluster))
    if not late or inputs.cluster.live:
        return []
    if inputs.tracked:
        row.notes.append(f"a kubelet may not set {late}: a later run that reaches the cluster's API will")
        return []
    fix = "apply it with `kubectl label node` afterwards, or join through the playbook or a role"
    return [Problem(f"a kubelet may not set {late}", fix, "kubejoin_labels")]


def _pool_problems(host: Host) -> list[Problem]:
    settings, problems = host.settings, []
    if host.is_control_plane:
        problems.append(Problem("a pool is of workers", "list each control plane on its own", "kubejoin_pool"))
    if not (settings.user_data_ttl or settings.token):
        fix = "say how long machines may join with it, such as 720h"
        problems.append(Problem("a pool's token is not revoked on use", fix, "kubejoin_user_data_ttl"))
    is_static = any(device.addresses for device in settings.network or ())
    shared = {
        "node_name": name_source(host) == "node_name",
        "node_name_from": name_source(host) == "inventory",
        "node_ip": settings.node_ip and not is_static,
        "network": is_static,
    }
    return problems + [
        Problem("would be the same for every machine of the pool", "remove it", f"kubejoin_{name}")
        for name, is_set in shared.items()
        if is_set
    ]


def _kept(reserved: Reservation, host: Host, offered: list[Candidate]) -> list[Candidate]:
    """A waiting host keeps its addresses while one still leads somewhere: new user-data would rebuild the machine."""
    if reserved.get("method") != registration.method_of(host.settings):
        return []
    kept = [Candidate(network.endpoint(address, ""), why) for address, why in reserved["addresses"]]
    return kept if {c.endpoint for c in kept} & {c.endpoint for c in offered} else []


def own_ips(host: Host, facts: HostFacts, peer: str, source: str) -> tuple[str, ...]:
    """Empty where the user's commands may yet bring the address up, and the script is to look."""
    settings, present = host.settings, facts["addresses"]
    if settings.node_ip:
        setting, wanted = "kubejoin_node_ip", settings.node_ip
        found = [ip if not present or any(entry["address"] == ip for entry in present) else "" for ip in wanted]
    elif settings.node_cidr:
        setting, wanted = "kubejoin_node_cidr", settings.node_cidr
        found = [next((e["address"] for e in present if network.in_network(e["address"], cidr)), "") for cidr in wanted]
    elif settings.node_interface:
        setting, wanted = "kubejoin_node_interface", (settings.node_interface,)
        own = [entry["address"] for entry in present if entry["interface"] == settings.node_interface]
        found = sorted(own, key=lambda ip: (":" in ip) != (":" in peer))[:1] or [""]
    else:
        setting, wanted = "kubejoin_node_ip", ("a route to the cluster",)
        sources = (ip for ip in (facts["route_source"], source) if network.as_ip(ip) and network.is_reachable_ip(ip))
        found = [next(sources, "")]
    if all(found):
        return tuple(found)
    if settings.pre_commands:
        return settings.node_ip or ()
    listed = ", ".join(f"{entry['address']} on {entry['interface']}" for entry in present) or "none"
    raise refuse(
        f"no address of the host fits {wanted[found.index('')]}; it has {listed}", "name one of those", setting
    )


def _for_families(ips: tuple[str, ...], facts: HostFacts, cluster: Cluster) -> tuple[str, ...]:
    """An address of each of the cluster's families, in its order, from the interface that was chosen."""
    interfaces = {entry["interface"] for entry in facts["addresses"] if entry["address"] in ips}
    at_hand = [*ips, *(entry["address"] for entry in facts["addresses"] if entry["interface"] in interfaces)]
    found = (next((ip for ip in at_hand if network.family(ip) == family), "") for family in cluster.families)
    return tuple(filter(None, found)) or ips


def _changed_since_attempt(spec: NodeSpec, claim: str) -> list[Problem]:
    earlier = claim.partition("\n")[0].split()[1:]
    if earlier == [spec.host.claimed_role, *([spec.name] if spec.name else earlier[1:2]), spec.ips[0]]:
        return []
    return [
        Problem(
            f"an unfinished join began as {' '.join(earlier)}",
            "restore that role, name and address; a founder needs kubejoin_create",
        )
    ]
