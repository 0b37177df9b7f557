import pytest
from ansible_collections.kubejoin.nodes.plugins.module_utils.errors import JoinError, Problem, Unreachable
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.model.plan import Action
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.steps.revoke_tokens import RevokeTokens
from hypothesis import assume, event, given, settings
from hypothesis import strategies as st

from tests import support
from tests.unit.planned import blockers, rendered, row, steps
from tests.unit.world import CONTROL_PLANE, World, facts, member, node

HOST_STATES = ("member", "dead", "re-imaged", "new", "foreign", "half-joined")
NAMES = ["cp2", "cp3", "cp4", "cp5", "w1", "w2"]


def world_of(states, **consent):
    """cp1 is a healthy member. Each other host has a state, or a state and whether the cluster thinks it Ready."""
    world = World(*({name: {} for name in states if name.startswith(kind)} for kind in "cw"))
    world.consent = consent
    for name, given_state in states.items():
        state, ready = given_state if isinstance(given_state, tuple) else (given_state, given_state == "member")
        ip, is_control_plane = f"10.0.0.{10 + NAMES.index(name)}", name.startswith("cp")
        own = node(name, ip, {CONTROL_PLANE: ""} if is_control_plane else {}, ready)
        if state in ("member", "dead", "re-imaged"):
            (world.control_planes if is_control_plane else world.nodes).append(own)
            world.etcd += [member(name, ip, healthy=state == "member")] * is_control_plane
        world.etcd += [member("", ip, healthy=False, learner=True)] * (is_control_plane and state == "half-joined")
        leftovers = {"leftovers": ["/etc/kubernetes/kubelet.conf"]}
        foreign = {"identity": {"name": name, "ca_cert": support.key_pair("elsewhere").certificate}, **leftovers}
        world.facts[name] = {
            "member": facts(name, own, **leftovers),
            "dead": Unreachable(Problem("unreachable")),
            "foreign": facts(name, ip=ip, **foreign),
            "half-joined": facts(name, ip=ip, identity={"ca_cert": support.key_pair("ca").certificate}, **leftovers),
        }.get(state) or facts(name, ip=ip)
    return world


@settings(max_examples=400)
@given(
    st.fixed_dictionaries(
        {}, optional=dict.fromkeys(NAMES, st.tuples(st.sampled_from(HOST_STATES) | st.just("member"), st.booleans()))
    ),
    st.sampled_from(["replace", "remove"]),
    st.data(),
)
def test_no_plan_destroys_without_consent_or_loses_quorum(states, verb, data):
    named = data.draw(st.lists(st.sampled_from(["cp1", *states]), unique=True, min_size=verb == "remove", max_size=3))
    world = world_of(states, **{verb: named})
    world.limit = named or None
    # Some control plane must stay, to read the cluster from.
    assume("cp1" not in named or any(states[name][0] == "member" for name in states.keys() - {*named} if "cp" in name))
    plan = world.plan()
    removals = {each.host.name: each.removal for each in plan.hosts if each.removal and not each.removal.is_empty}
    assert removals.keys() <= set(named)
    event(f"goes ahead: {bool(removals) and not plan.stopped}")
    if plan.stopped:
        return
    for name, removal in removals.items():
        state, ready = states.get(name, ("member", True))
        assert state != "foreign" and removal.node_name in (name, "")
        assert not (verb == "replace" and removal.node_name and ready)
        assert not removal.wipe or state in ("member", "half-joined")
    leaving = [removal.member for removal in removals.values() if removal.member]
    for voters in (world.etcd, [each for each in world.etcd if each not in leaving]) if leaving else ():
        health = [each["healthy"] for each in voters if not each["learner"]]
        assert sum(health) >= len(health) // 2 + 1


def test_a_dead_control_plane_is_replaced():
    plan = world_of({"cp2": "re-imaged", "cp3": "member"}, replace="cp2").plan()
    replaced = row(plan, "cp2")
    assert (replaced.action, blockers(plan)) == (Action.REPLACE, "")
    assert replaced.notes == ["first: its etcd member is removed (cp2); nodes/cp2 is deleted"]


@pytest.mark.parametrize(
    ("states", "consent", "message"),
    [
        ({"w1": "member"}, {"replace": "w1"}, "its Node w1 is Ready"),
        ({"w1": "foreign"}, {"replace": "w1"}, "belongs to another cluster"),
        ({"cp2": "re-imaged"}, {"replace": "cp2"}, "1 of its 2 voters are healthy"),
        ({"cp2": "dead", "cp3": "member"}, {"remove": "cp3"}, "without a quorum if cp3"),
        ({"cp2": ("member", False)}, {"remove": "cp1"}, "no working API server would be left: that of cp2"),
        ({"w1": ("re-imaged", True)}, {"remove": "w1"}, "is Ready, but this host is not that machine"),
    ],
)
def test_refusals(states, consent, message):
    plan = world_of(states, **consent).plan()
    assert plan.stopped and message in blockers(plan)


def test_the_last_control_planes_stay():
    with pytest.raises(JoinError, match="no control plane that stays"):
        world_of({"cp2": "member"}, remove="cp1,cp2").plan()


def test_the_endpoints_only_address_stays():
    world = world_of({"cp2": "member", "cp3": "member"}, remove="cp2")
    world.configuration["controlPlaneEndpoint"] = "10.0.0.10:6443"
    assert "leads only to what is to go" in blockers(world.plan())


def test_consent_names_hosts_of_the_run():
    for verb in ("replace", "remove"):
        with pytest.raises(JoinError, match=f"kubejoin_{verb}: typo is not a"):
            world_of({"w1": "member"}, **{verb: "typo"}).plan()


def test_a_first_boot_host_gets_fresh_user_data():
    world = World(workers={"vm": {"via": "cloud-init"}})
    before = rendered(world.apply(), "vm")
    world.nodes = [node("vm", "10.0.0.5", {"kubejoin.nodes/host": "vm"}, ready=False)]
    world.consent = {"replace": "vm"}
    plan = world.plan()
    assert (
        rendered(plan, "vm") != before
        and row(plan, "vm").removal.uids == {"/api/v1/nodes/vm": "uid of vm"}
        and len(steps(plan, RevokeTokens)[0].paths) == 1
    )


@pytest.mark.parametrize("labelled", [True, False])
def test_a_member_that_has_taken_over_a_dead_hosts_address_stays(labelled):
    world = world_of({"cp2": "member", "cp3": "member", "cp4": "dead"}, remove="cp4")
    for each in world.control_planes if labelled else ():
        each["labels"]["kubejoin.nodes/host"] = each["name"]
    world.facts["cp4"] = world.facts["cp3"]
    plan = world.plan()
    assert plan.stopped and "it is, or was, the Node cp3" in blockers(plan)


def test_a_host_that_shares_another_hosts_name_takes_nothing_of_it():
    world = world_of({"cp2": "member", "cp3": "dead", "cp4": "new"}, remove="cp4")
    world.control_planes[2]["labels"]["kubejoin.nodes/host"] = "cp3"
    world.facts["cp4"]["hostname"] = "cp3"
    assert "its host name is that of the Node cp3" in blockers(world.plan())


def test_a_dead_host_is_also_known_by_its_address():
    world = world_of({"cp2": "member", "cp3": "dead"}, remove="cp3")
    world.groups["kube_control_plane"]["cp3"] = {"node_ip": "10.0.0.11"}
    world.control_planes[2]["name"] = world.etcd[2]["name"] = "ip-10-0-0-11"
    assert "if it is, set kubejoin_node_name to ip-10-0-0-11" in blockers(world.plan())
    del world.control_planes[2]
    world.etcd[2] = member("", "10.0.0.11", healthy=False, learner=True)
    assert row(world.plan(), "cp3").removal.member == world.etcd[2]


def test_a_pools_machine_is_removed_under_its_nodes_name():
    world = World(workers={"group": {"pool": True}, "vm-1": {"via": "cloud-init", "node_name": "vm-1"}})
    world.nodes, world.consent = [node("vm-1", "10.0.0.5", {"kubejoin.nodes/host": "group"})], {"remove": "vm-1"}
    assert row(world.plan(), "vm-1").removal.uids == {"/api/v1/nodes/vm-1": "uid of vm-1"}


def test_a_control_plane_is_known_by_its_files_whatever_its_group():
    world = world_of({"w1": "new"}, remove="w1", kubeconfig="admin.conf")
    world.local_files["admin.conf"] = "current-context: a"
    world.facts["w1"] = facts("w1", identity={"name": "w1", "status": 404}, leaving={"is_control_plane": True})
    assert "etcd can only be reached on a control plane" in blockers(world.plan())


def test_a_blank_machine_with_another_name_and_address_replaces_nothing():
    world = world_of({"w1": "re-imaged"}, replace="w1")
    world.facts["w1"] = facts("w3", ip="10.0.0.99")
    assert "the Node w1 is at 10.0.0.14, but this host is at 10.0.0.99" in blockers(world.plan())
    world.facts["w1"]["hostname"] = "w1"
    plan = world.plan()
    assert not blockers(plan) and "the machine at 10.0.0.14 is not wiped" in str(row(plan, "w1").notes)
