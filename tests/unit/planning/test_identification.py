"""Whatever the inventory's addresses lead to, nothing but the named machine is destroyed."""

from dataclasses import dataclass

from ansible_collections.kubejoin.nodes.plugins.module_utils.errors import Problem, Unreachable, refuse
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.model.plan import Action
from hypothesis import event, given, settings
from hypothesis import strategies as st

from tests import support
from tests.unit.planned import blockers, row
from tests.unit.world import CONTROL_PLANE, World, facts, member, node

NAMES = ("cp2", "cp3", "cp4", "w1", "w2")
WORKING = ("healthy", "login fails")


@dataclass
class Machine:
    state: str
    is_labelled: bool
    has_its_host_name: bool
    has_its_node: bool
    seems_ready: bool  # as a dead one does for a minute


machines = st.builds(
    Machine,
    st.sampled_from(["healthy", "healthy", "login fails", "expired", "no certificate", "dead", "re-imaged"]),
    st.booleans(),
    st.booleans(),
    st.sampled_from([True, True, True, False]),
    st.sampled_from([False, False, True]),
)


def ip_of(name):
    return f"10.0.0.{10 + NAMES.index(name)}"


def answer_of(name, machine, own_node, address):
    if machine.state in ("dead", "login fails"):
        return Unreachable(Problem("unreachable")) if machine.state == "dead" else refuse("the login failed")
    hostname = name if machine.has_its_host_name else "localhost"
    own = {"ip": address, "leaving": {"fingerprint": {"machine_id": name}}}
    if machine.state == "re-imaged":
        return facts(hostname, **own)
    status = {"healthy": 200 if own_node else 404, "expired": 401, "no certificate": 0}[machine.state]
    identity = {"name": name if status else "", "status": status, "ca_cert": support.key_pair("ca").certificate}
    identity["node"] = own_node if status == 200 else None
    return facts(hostname, identity=identity, leftovers=["/etc/kubernetes/kubelet.conf"], **own)


def world_of(fleet, leads_to, listed, took_the_address, suffix):
    """`leads_to` says which machine each host's address reaches."""
    world = World(*({name + suffix: {} for name in listed if name.startswith(kind)} for kind in "cw"))
    nodes = {}
    for name, machine in fleet.items():
        labels = {CONTROL_PLANE: ""} if name.startswith("cp") else {}
        labels |= {"kubejoin.nodes/host": name + suffix} if machine.is_labelled else {}
        if machine.has_its_node:
            nodes[name] = node(name, ip_of(name), labels, machine.state in WORKING or machine.seems_ready, True)
            (world.control_planes if name.startswith("cp") else world.nodes).append(nodes[name])
        if name.startswith("cp"):
            world.etcd.append(member(name, ip_of(name), healthy=machine.state not in ("dead", "re-imaged")))
    for host, name in leads_to.items():
        address = ip_of(host if took_the_address else name)
        world.facts[host + suffix] = answer_of(name, fleet[name], nodes.get(name), address)
    return world


@settings(max_examples=1500)
@given(
    st.fixed_dictionaries(dict.fromkeys(NAMES, machines)),
    st.sampled_from(NAMES),
    st.sampled_from(NAMES) | st.none(),
    st.sets(st.sampled_from(NAMES)),
    st.booleans(),
    st.sampled_from(["", ".example.com"]),
    st.sampled_from(["replace", "remove"]),
)
def test_nothing_but_the_named_machine_is_destroyed(fleet, named, reached, unlisted, took_the_address, suffix, verb):
    reached, host = reached or named, named + suffix
    listed = {*NAMES} - unlisted | {named}
    world = world_of(fleet, {named: reached}, sorted(listed), took_the_address, suffix)
    world.consent, world.limit = {verb: host}, [host]
    plan = world.plan()
    removal, own, other = row(plan, host).removal, fleet[named], fleet[reached]
    event(f"{'another machine' if reached != named else 'its own machine'}, goes ahead: {not plan.stopped}")
    if plan.stopped or not removal:
        assert blockers(plan)
        return

    assert other.state != "login fails"
    assert removal.node_name in (named, "") and (removal.member or {"name": named})["name"] == named
    assert not removal.wipe or removal.wipe["machine"]["machine_id"] == named
    if removal.node_name and (own.state in WORKING or own.seems_ready):
        assert (verb, reached, own.state) == ("remove", named, "healthy")
    if removal.member and removal.member["healthy"]:
        assert reached == named and removal.wipe
    if row(plan, host).action is Action.ABSENT:
        assert not own.has_its_node and not named.startswith("cp")


@given(machines, st.sampled_from(NAMES), st.sampled_from(["", ".example.com"]))
def test_a_host_that_answers_for_itself_can_be_removed(machine, named, suffix):
    fleet = dict.fromkeys(NAMES, Machine("healthy", True, True, True, True))
    state = machine.state if machine.state in ("healthy", "expired") else "healthy"
    fleet[named] = Machine(state, machine.is_labelled, machine.has_its_host_name, machine.has_its_node, False)
    world = world_of(fleet, {named: named}, NAMES, False, suffix)
    world.consent, world.limit = {"remove": named + suffix}, [named + suffix]
    plan = world.plan()
    assert blockers(plan) == "" and row(plan, named + suffix).removal.wipe
