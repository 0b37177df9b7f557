"""Founding a cluster. Its CA is made on the controller, so that every node can be planned before any exists."""

import base64
import random
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from ...module_utils.errors import JoinError, Problem, raise_all, refuse
from ...module_utils.protocol import HostFacts
from .. import pki
from ..addresses import Machine
from ..distributions import DISTRIBUTIONS
from ..inputs import documents, formats, network
from ..inputs.formats import Version
from ..inputs.network import Endpoint
from ..model import Cluster, ClusterState, Host, record, tokens
from ..model.ledger import KUBECONFIG, Founding, Ledger
from . import discovery, node_spec
from .plan_input import PlanInput
from .selection import Selection

_SETTING = "kubejoin_create"
_NOT_KNOWN_YET = Version(0, 0)
_MADE_HERE = ("ca_cert", "ca_cert_file", "token", "certificate_key", "pki_dir")


def _founder(selection: Selection) -> Host:
    names = selection.common.create or []
    if len(names) != 1:
        raise refuse("names several hosts", "name the one that founds the cluster; the rest then join it", _SETTING)
    founder = next((host for host in selection.hosts if host.name == names[0] and host.is_control_plane), None)
    if founder is None:
        raise refuse(
            f"{names[0]} is not a control plane of this run", "check the name, its group and --limit", _SETTING
        )
    raise_all(JoinError(*selection.problems.get(founder.name, ())).about(founder.name).problems)
    return founder


def found_or_new(search: discovery.Search, ledger: Ledger | None, now: int, rng: random.Random) -> PlanInput:
    """The cluster that the search has found, or the one to found. `ledger` is given only with kubejoin_create."""
    raise_all(search.problems)
    selection = search.selection
    if ledger and _is_wanted(selection, search.state, ledger):
        return _begin(selection, search.answers, ledger, now, rng)
    if search.state is None:
        raise JoinError(*search.not_found().problems, *selection.all_problems)
    return PlanInput(selection, search.state)


def _is_wanted(selection: Selection, state: ClusterState | None, ledger: Ledger) -> bool:
    """A cluster that exists is not founded again, unless it is our own unfinished one."""
    if state is None:
        return not selection.common.kubeconfig
    begun = ledger.founding
    unfinished = begun and not begun.first_boot and begun.founder == state.source
    return bool(unfinished) and state.cluster.authority.same_as(ledger.cluster)


def _begin(
    selection: Selection, answers: Mapping[str, JoinError | None], ledger: Ledger, now: int, rng: random.Random
) -> PlanInput:
    """`answers` has what each control plane said that SSH could ask: None for "I am empty"."""
    founder, common = _founder(selection), selection.common
    distribution = DISTRIBUTIONS[discovery.declared_distribution(common)]
    part, is_live = distribution.require(distribution.founding, "founding"), founder.delivery.reaches_host
    raise_all(_obstacles(selection, founder, answers, ledger))
    founder = replace(founder, settings=replace(founder.settings, manifests=common.manifests))
    others = [host for host in selection.control_planes if host.name != founder.name]
    new_cluster = part.new_cluster(founder, others)
    endpoint, version = common.endpoint or new_cluster.endpoint, common.kubernetes_version or new_cluster.version
    address = discovery.virtual_address(common.vip, endpoint)
    has_own_address = is_live or founder.settings.node_ip
    if not endpoint and (not has_own_address or (others and new_cluster.needs_endpoint)):
        fix = "set it to a load balancer, a virtual address or a DNS name in front of the control planes"
        raise refuse("a new cluster needs a stable address", fix, "kubejoin_endpoint")
    if not version and not is_live:
        raise refuse("a new cluster needs a version", "set it to that of the boot image", "kubejoin_kubernetes_version")

    founding = ledger.founding or Founding(
        founder=founder.name,
        first_boot=not is_live,
        secrets=part.new_secrets(founder, now),
        token=tokens.mint(rng),
        # Kept, since a change to the founder's user-data would rebuild it.
        siblings=[address for host in others for address in (host.settings.node_ip or [host.ssh_address])[:1]],
    )
    nonce = ledger.nonce or rng.randbytes(16).hex()
    machines = [discovery.machine_of(host) for host in ([founder] if is_live else selection.control_planes)]
    cluster = Cluster(
        distribution=distribution.name,
        version=version or _NOT_KNOWN_YET,
        authority=pki.authority(founding.secrets[part.ca_secret], ""),
        endpoint=endpoint and endpoint.or_port(network.API_PORT),
        machines=tuple(machines),
        has_ready_node=False,
        live=is_live,
        vip=address,
        founder=founder.name,
        details=new_cluster.details,
    )
    hosts = [replace(founder, founds=True) if host.name == founder.name else host for host in selection.hosts]
    state = ClusterState(
        cluster, founder.name if is_live else "", distribution.hosts.access if distribution.hosts else None
    )
    return PlanInput(replace(selection, hosts=hosts), state, ledger=replace(ledger, founding=founding, nonce=nonce))


def _obstacles(
    selection: Selection, founder: Host, answers: Mapping[str, JoinError | None], ledger: Ledger
) -> list[Problem]:
    begun = ledger.founding
    problems = [
        Problem("is made for a new cluster", "remove it for this run", f"kubejoin_{name}")
        for name in _MADE_HERE
        if getattr(selection.common, name) or getattr(founder.settings, name)
    ]
    if ledger.cluster and not (
        begun and (begun.founder, begun.first_boot) == (founder.name, not founder.delivery.reaches_host)
    ):
        cause = f"{selection.common.output_dir} holds another cluster's files, or this one's under another founder"
        problems.append(Problem(cause, "choose a new folder for a new cluster", "kubejoin_output_dir"))
    for host in selection.control_planes:
        unasked = selection.problems.get(host.name)
        error = JoinError(*unasked) if unasked else answers.get(host.name)
        # The probe tells whether what is on the founder is our own unfinished work.
        if error is not None and not (begun and host.name == founder.name):
            problems += error.about(host.name).problems
            problems.append(Problem("to found a cluster, every control plane must answer and be empty", host=host.name))
    if founder.name in ledger.joined:
        fix = f"leave it out, and set kubejoin_kubeconfig to the {KUBECONFIG} in the output folder"
        problems.append(Problem("the cluster already exists", fix, _SETTING))
    return problems


def settle(inputs: PlanInput) -> None:
    """Fill in what only the founder could tell: its version and its address."""
    cluster = inputs.cluster
    founder = next(host for host in inputs.selection.hosts if host.founds)
    facts, ips, version = inputs.facts.get(founder.name), founder.settings.node_ip, cluster.version
    if isinstance(facts, dict) and "versions" in facts:
        with suppress(JoinError):
            ips = node_spec.own_ips(founder, facts, "", "")
        if version == _NOT_KNOWN_YET:
            with suppress(JoinError):
                version = formats.printed_version(next(iter(facts["versions"].values())))
        machines = (Machine(founder.name, tuple(("InternalIP", ip) for ip in ips or ())),)
        cluster = replace(cluster, machines=machines)
    if not isinstance(facts, JoinError):
        unknown = [
            name
            for name, known in (("kubernetes_version", version.major), ("endpoint", cluster.endpoint or ips))
            if not known
        ]
        raise_all(
            Problem("cannot be told from this host", "set it", f"kubejoin_{name}", founder.name) for name in unknown
        )
    endpoint = cluster.endpoint or Endpoint(ips[0] if ips else founder.ssh_address, network.API_PORT)
    inputs.state.cluster = replace(cluster, version=version, endpoint=endpoint)
    if begun := inputs.ledger.founding:
        if begun.endpoint not in ("", str(endpoint)) and not _may_move(inputs.facts_of(founder), cluster):
            raise refuse(
                f"holds the CA of the cluster at {begun.endpoint}, and this one is at {endpoint}",
                "restore that endpoint, or choose a new folder for a new cluster",
                "kubejoin_output_dir",
            )
        begun.endpoint = str(endpoint)
        _keep_configuration(begun, inputs.facts_of(founder), inputs.cluster)


def _keep_configuration(begun: Founding, facts: HostFacts | None, cluster: Cluster) -> None:
    """Once kubeadm has done its part, a second attempt does not run it again."""
    if facts is None or cluster.distribution != "kubeadm":
        return
    current = record.digest(cluster.details)
    if "settled" in facts["claim"].splitlines() and begun.configuration not in ("", current):
        cause = "its cluster is founded already, with other settings, such as its networks, which cannot change now"
        fix = "put those settings back; or run `kubeadm reset` there, and then the same command"
        raise JoinError(Problem(cause, fix, host=begun.founder))
    begun.configuration = current


def _may_move(facts: HostFacts | None, cluster: Cluster) -> bool:
    """Whether this very machine has begun this founding, and never got so far that another node could join."""
    if facts is None or facts.get("recorded_cluster") not in cluster.authority.pins:
        return False
    is_unfinished = " founder " in facts["claim"] and "settled" not in facts["claim"].splitlines()
    return not facts["leftovers"] or (is_unfinished and cluster.distribution == "kubeadm")


def admin_kubeconfig(ledger: Ledger, inputs: PlanInput, now: int) -> bytes:
    """The user's way in. Its certificate is kept in the ledger, so that the file stays the same."""
    cluster, distribution = inputs.cluster, inputs.distribution
    founding = distribution.require(ledger.founding, "founding")
    part = distribution.require(distribution.founding, "founding")
    founding.admin = founding.admin or list(part.admin_pair(founding.secrets, cluster, now))
    ca_cert, certificate, key = (
        base64.b64encode(pem.encode()).decode() for pem in (cluster.authority.pem, *founding.admin)
    )
    server = {"server": f"https://{cluster.endpoint}", "certificate-authority-data": ca_cert}
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "kubernetes", "cluster": server}],
        "users": [{"name": "admin", "user": {"client-certificate-data": certificate, "client-key-data": key}}],
        "contexts": [{"name": "admin", "context": {"cluster": "kubernetes", "user": "admin"}}],
        "current-context": "admin",
    }
    return documents.dump(kubeconfig).encode()
