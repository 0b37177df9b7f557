"""How a member differs from what the inventory says of it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from ...module_utils import kubelet_flags
from ...module_utils.member_protocol import MemberFacts
from ...module_utils.nodes import CONTROL_PLANE_LABEL, ETCD_LABEL, taint_key
from ...module_utils.protocol import Taint
from ..distributions.base import Distribution
from ..inputs import formats
from ..model import Host, Node, record
from ..model.record import Record

RECORDED = LABELS, TAINTS, KUBELET_ARGS, REGISTRIES = "labels", "taints", "kubelet_args", "registries"
# The cluster and this collection go by these, so none is removed, whoever has set it.
_NEVER_OURS = re.compile(rf"{CONTROL_PLANE_LABEL}|{ETCD_LABEL}|kubernetes\.io/(hostname|os|arch)|kubejoin\.nodes/.*")
# A controller takes these away once the node is set up. Put back, they would stay, and evict its pods.
_AT_START_ONLY = re.compile(r"not-?ready|uninitiali[sz]ed|unregistered|startup", re.IGNORECASE)
_NOUNS = {LABELS: "label", TAINTS: "taint", KUBELET_ARGS: "kubelet argument"}
_UNKNOWN = "(an earlier value)"


@dataclass(frozen=True)
class Difference:
    setting: str  # the variable, less its prefix
    key: str
    found: str | None  # as the user would write it; None where it is absent
    wanted: str | None

    def __str__(self) -> str:
        if self.setting not in _NOUNS:
            return f"its {self.key} is {self.found}, not {self.wanted}" if self.found else f"its {self.key} differ"
        if self.found is None:
            return f"it lacks the {_NOUNS[self.setting]} {self.wanted}"
        ending = f"in place of {self.wanted}" if self.wanted else "which the inventory no longer has"
        return f"it has the {_NOUNS[self.setting]} {self.found}, {ending}"

    @property
    def is_updatable(self) -> bool:
        return self.setting in (*_NOUNS, REGISTRIES)

    @property
    def change(self) -> str:
        if self.setting not in _NOUNS:
            return f"write its {self.key}"
        return f"{'set' if self.wanted else 'remove'} {_NOUNS[self.setting]} {self.wanted or self.found}"

    @property
    def diff_lines(self) -> list[str]:
        sides = {"-": self.found, "+": self.wanted} if self.setting in _NOUNS else {"~": "(not shown)"}
        return [f"{sign}kubejoin_{self.setting}: {text}" for sign, text in sides.items() if text]


def wanted_taints(host: Host, distribution: Distribution) -> dict[str, Taint]:
    """Those that are kept in force."""
    given = [] if host.settings.taints == [] else [*distribution.base_taints(host), *(host.settings.taints or ())]
    return {taint_key(taint): taint for taint in given if not _AT_START_ONLY.search(taint["key"])}


def wanted_arguments(host: Host) -> dict[str, list[str]]:
    arguments = host.settings.kubelet_args
    return {name: each for name, each in arguments.items() if each and not any(map(formats.uses_instance_data, each))}


def record_of(host: Host, distribution: Distribution) -> Record:
    """For a Node that is as the inventory says."""
    registries = host.settings.registries or {}
    configs = {name: [each.get("tls"), "auth" in each] for name, each in registries.get("configs", {}).items()}
    ours = Record(
        labels=sorted(key for key in host.settings.labels if not _NEVER_OURS.fullmatch(key)),
        taints=sorted(wanted_taints(host, distribution)),
        kubelet_args={name: record.digest(values) for name, values in wanted_arguments(host).items()},
        registries=record.digest([registries.get("mirrors"), configs]) if registries else "",
    )
    return replace(ours, of_a_play=[name for name in RECORDED if name in host.play_variables and getattr(ours, name)])


def out_of_sight(host: Host, ours: Record) -> list[str]:
    """The settings that a play has given, and that this run's does not. Its silence is no wish to be rid of them."""
    return [name for name in ours.of_a_play if name in RECORDED and name not in host.play_variables]


def of(host: Host, node: Node, facts: MemberFacts | None, distribution: Distribution) -> list[Difference]:
    recorded = record.read(node.record)
    ours, wanted = recorded or Record(), record_of(host, distribution)
    taints = {key: formats.taint_text(taint) for key, taint in wanted_taints(host, distribution).items()}
    found = [
        *_between(LABELS, _label_texts(node.labels), _label_texts(host.settings.labels), ours.labels),
        *_between(TAINTS, {taint_key(t): formats.taint_text(t) for t in node.taints}, taints, ours.taints),
        *_of_identity(host, node),
    ]
    is_on_record = bool(recorded and recorded.knows_host)
    is_readable = bool(facts and facts["flags_file"])
    if facts and is_readable:
        found += _of_flags(host, facts, ours)
    elif is_on_record:
        texts = {name: _flag_text(name, values) for name, values in wanted_arguments(host).items()}
        earlier = {
            name: texts[name] if wanted.kubelet_args.get(name) == digest else f"{name}={_UNKNOWN}"
            for name, digest in ours.kubelet_args.items()
        }
        found += _between(KUBELET_ARGS, earlier, texts, list(earlier))
    differing = list(facts["differing"]) if facts else []
    differing += [REGISTRIES] * bool(is_on_record and not is_readable and ours.registries != wanted.registries)
    found += [Difference(name, name.replace("_", " "), None, None) for name in dict.fromkeys(differing)]
    # Registries are written whole, so the inventory's take the place of a play's.
    kept = set(out_of_sight(host, ours)) - ({REGISTRIES} if wanted.registries else set())
    return [each for each in found if each.wanted or each.setting not in kept]


def _label_texts(labels: Mapping[str, str]) -> dict[str, str]:
    return {key: f"{key}={value}" for key, value in labels.items()}


def _flag_text(name: str, values: list[str]) -> str:
    return " ".join(f"{name}={value}" for value in values)


def _between(setting: str, found: Mapping[str, str], wanted: Mapping[str, str], ours: list[str]) -> list[Difference]:
    keys = dict.fromkeys([*wanted, *ours])
    return [Difference(setting, k, found.get(k), wanted.get(k)) for k in keys if found.get(k) != wanted.get(k)]


def _of_flags(host: Host, facts: MemberFacts, ours: Record) -> list[Difference]:
    """By the kubelet as it runs. Only what is in kubeadm's file can be ours to take away."""
    written = kubelet_flags.flags(kubelet_flags.words_in(facts["flags_file"]))
    running = kubelet_flags.flags(facts["kubelet_words"]) if facts["kubelet_words"] else written
    wanted = wanted_arguments(host)
    found = {name: _flag_text(name, values) for name, values in written.items() if name not in wanted}
    found |= {name: _flag_text(name, running[name][-len(each) :]) for name, each in wanted.items() if name in running}
    texts = {name: _flag_text(name, values) for name, values in wanted.items()}
    return _between(KUBELET_ARGS, found, texts, list(ours.kubelet_args))


def _of_identity(host: Host, node: Node) -> list[Difference]:
    settings, found = host.settings, []
    name = settings.node_name
    if name and name != node.name and not (formats.uses_instance_data(name) or host.named_by_distribution):
        found.append(Difference("node_name", "name", node.name, name))
    if host.is_control_plane != node.serves_cluster:
        found.append(Difference("role", "role", "worker" if host.is_control_plane else "control plane", str(host.role)))
    if settings.node_ip and node.ips and not set(settings.node_ip) <= set(node.ips):
        found.append(Difference("node_ip", "address", ",".join(node.ips), ",".join(settings.node_ip)))
    return found
