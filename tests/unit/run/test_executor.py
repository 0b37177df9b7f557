"""Whole runs over fake hosts, with a failure and a kill at every call that they make."""

import itertools
import json
from pathlib import Path

import pytest
from ansible_collections.kubejoin.nodes.plugins.module_utils.errors import ConnectionLost, Problem, Unreachable, refuse
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.model.result import Outcome
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.run import report

from tests.unit.world import CONTROL_PLANE, Killed, World, facts, member, new_folder, node


def with_members(world, *names, dead=()):
    for number, name in enumerate(names, 10):
        ip, is_control_plane = f"10.0.0.{number}", name.startswith("cp")
        own = node(name, ip, {CONTROL_PLANE: ""} if is_control_plane else {}, name not in dead, True)
        (world.control_planes if is_control_plane else world.nodes).append(own)
        world.groups["kube_control_plane" if is_control_plane else "kube_node"][name] = {}
        world.etcd += [member(name, ip, healthy=name not in dead)] * is_control_plane
        world.facts[name] = facts(name, own, leftovers=["kubelet.conf"])
    return world


def joining():
    return World({"cp2": {}, "cp3": {}}, {"w1": {}, "w2": {}, "vm": {"via": "cloud-init"}}), {
        "cp1",
        "cp2",
        "cp3",
        "w1",
        "w2",
    }


def creating():
    world = World({"cp2": {}}, {"w1": {}})
    world.control_planes, world.etcd, world.facts = [], [], {}
    world.consent = {"create": "cp1", "endpoint": "api.example.com:8443"}
    return world, {"cp1", "cp2", "w1"}


def replacing():
    world = with_members(World(), "cp2", "cp3", "w1", dead=("cp2", "w1"))
    world.consent = {"replace": "cp2,w1"}
    return world, {"cp1", "cp2", "cp3", "w1"}


def removing():
    world = with_members(World(), "cp2", "cp3", "w1", "w2", "w3", dead=["w2"])
    world.facts["w2"], world.consent = Unreachable(Problem("unreachable")), {"remove": "cp2,w1,w2"}
    return world, {"cp1", "cp3", "w3"}


SCENARIOS = [joining, creating, replacing, removing]


def problems(result):
    return [problem for own in (result.cluster, *result.hosts.values()) for problem in own.problems]


def join_tokens(world):
    return [body for body in world.tokens().values() if body["metadata"]["labels"]["kubejoin.nodes/host"] != "vm"]


def assert_arrived(world, wanted):
    nodes = world.all_nodes()
    assert nodes.keys() == wanted and not any(each["leaving"] for each in nodes.values())
    assert {each["name"] for each in world.etcd} == {name for name in wanted if name.startswith("cp")}
    assert all(each["finished"] for each in nodes.values() if "kubejoin.nodes/host" in each["labels"])
    assert world.wiped <= {"cp2", "w1"} and not join_tokens(world)


def at_call(number, is_done, error):
    counter = itertools.count()

    def interfere(host, name, has_happened):
        if has_happened == is_done and (next(counter) == number or interfere.is_dead):
            interfere.is_dead, interfere.hit = isinstance(error, Killed), name
            raise error

    interfere.is_dead, interfere.hit = False, ""
    return interfere


def every_moment(scenario):
    world, _ = scenario()
    world.run()
    return itertools.product(range(len(world.calls)), (False, True))


def run_again(world):
    """The same command. A host that has been replaced by now is refused, and is then left out."""
    world.interfere = lambda *_: None
    result = world.run()
    if result.is_stopped and "replace" in world.consent:
        assert all("is Ready" in problem.cause for problem in problems(result))
        world.consent = {"replace": [name for name in ("cp2", "w1") if not result.hosts[name].problems]}
        result = world.run()
    return result


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_run_arrives_and_a_second_changes_nothing(scenario):
    world, wanted = scenario()
    assert not problems(world.run())
    assert_arrived(world, wanted)
    assert world.lease[0] == ""
    world.consent.pop("replace", None)
    again = world.run()
    assert not problems(again) and not any(own.changed for own in (again.cluster, *again.hosts.values()))


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_failure_at_any_call_is_reported_cleaned_up_and_made_good(scenario):
    for number, is_done in every_moment(scenario):
        world, wanted = scenario()
        world.interfere = failure = at_call(number, is_done, refuse("it breaks"))
        result = world.run()
        if not failure.hit:
            continue
        is_reported = any("it breaks" in problem.cause for problem in problems(result))
        assert is_reported or failure.hit in ("release_lease", "observe"), failure.hit
        assert not join_tokens(world)
        assert world.lease[0] == "" or failure.hit in ("take_lease", "release_lease")
        for name, own in result.hosts.items():
            found = world.all_nodes().get(name)
            assert own.outcome is not Outcome.JOINED or found["finished"]
            assert own.outcome is not Outcome.REMOVED or not found
            assert not (found and found["leaving"]) or own.outcome is Outcome.PARTLY_REMOVED
            assert own.outcome is not Outcome.NOT_REMOVED or name not in world.wiped
        assert not problems(run_again(world)), failure.hit
        assert_arrived(world, wanted)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_kill_at_any_call_is_made_good_by_the_same_command(scenario):
    for number, is_done in every_moment(scenario):
        world, wanted = scenario()
        world.consent["report"] = path = new_folder()
        world.interfere = kill = at_call(number, is_done, Killed())
        try:
            world.run()
        except Killed:
            assert "was killed" in json.loads(Path(path).read_text())["problems"][0]["cause"]
            assert not problems(run_again(world)), kill.hit
            assert_arrived(world, wanted)
        else:
            assert not kill.hit


def workers(count, seconds, **settings):
    world = World(workers={f"w{number}": settings for number in range(count)})
    world.join_seconds = seconds
    return world


@pytest.mark.parametrize(("parallel", "rounds"), [(50, 1), (4, 3), (1, 12)])
def test_workers_overlap_and_each_token_is_made_at_its_turn(parallel, rounds):
    # The fake host refuses a token that has expired.
    world = workers(12, 600, parallel=parallel, token_ttl="1m")
    assert not problems(world.run())
    assert world.elapsed // 600 == rounds
    assert world.calls.count(("cp1", "write")) == rounds


def test_control_planes_take_turns_and_none_starts_after_one_has_failed():
    world, _ = joining()

    def interfere(host, name, is_done):
        if (host, name) == ("cp3", "join"):
            assert "cp2" in world.all_nodes()
            raise refuse("it breaks")

    world.interfere = interfere
    outcomes = {name: own.outcome.value for name, own in world.run().hosts.items()}
    assert outcomes == {
        "cp1": "member",
        "cp2": "joined",
        "cp3": "failed",
        "w1": "not started",
        "w2": "not started",
        "vm": "awaiting boot",
    }


@pytest.mark.parametrize(("silent_for", "outcome"), [(30, Outcome.JOINED), (1000, Outcome.FAILED)])
def test_a_host_that_drops_out_is_given_until_its_deadline(silent_for, outcome):
    world = workers(2, 200, join_timeout="1m")

    def interfere(host, name, is_done):
        if (host, name) == ("w0", "collect") and world.elapsed < silent_for:
            raise ConnectionLost(Problem("no answer"))

    world.interfere = interfere
    result = world.run()
    assert (result.hosts["w0"].outcome, result.hosts["w1"].outcome) == (outcome, Outcome.JOINED)
    assert world.elapsed < 210 and not join_tokens(world)
    assert any(line.startswith("Waiting for w0") for line in world.shown)


def test_the_lease_is_kept_through_a_long_step():
    world, _ = replacing()
    world.join_seconds = 600

    def interfere(host, name, is_done):
        if name == "collect":
            assert world.lease[0] == world.run_name and world.lease[1] > world.now()

    world.interfere = interfere
    assert not problems(world.run())


@pytest.mark.parametrize(("control_planes", "waits"), [({"cp2": {}}, True), ({}, False)])
def test_only_a_control_plane_waits_for_another_run_before_it_joins(control_planes, waits):
    world = World(control_planes, {"w1": {}})
    world.lease = ("another", world.now() + 100)
    assert not problems(world.run())
    assert (world.elapsed > 100) == waits


def test_the_report_has_the_documented_form():
    world = World(workers={"w1": {}, "w2": {"lables": {}}})
    world.check_mode, world.consent = True, {"report": new_folder()}
    data = report.data(world.run())
    assert json.loads(Path(world.consent["report"]).read_text()) == data and not world.objects
    cluster = {"distribution": "kubeadm", "version": "v1.34.3", "endpoint": "api.example.com:8443"}
    assert {**data, "hosts": []} == {"format": 1, "check_mode": True, "problems": [], "cluster": cluster, "hosts": []}
    assert data["hosts"][1] == {
        "host": "w1",
        "role": "worker",
        "node": "w1",
        "action": "join",
        "result": "planned",
        "steps": [
            "a token is created",
            "the host is joined",
            "its tokens are revoked",
            "its Node is verified and labelled",
        ],
        "notes": [],
        "problems": [],
    }
    [problem] = data["hosts"][2]["problems"]
    assert problem["cause"] == "kubejoin_lables: unknown variable" and "kubejoin_labels" in problem["fix"]
    assert "".join(world.shown).count("unknown variable") == 1


def test_a_failed_login_is_no_reason_to_found_a_cluster():
    world = World(workers={"w1": {}})
    world.facts["cp1"] = refuse("the login failed")
    assert world.run().is_stopped
    assert "the login failed" in world.shown[-1] and "kubejoin_create" not in world.shown[-1]


def control_plane_off(world, start, end):
    def interfere(host, name, is_done):
        if host == "cp1" and start < world.elapsed < end:
            raise Unreachable(Problem("unreachable"))

    world.interfere = interfere
    return world


def test_a_short_outage_of_the_control_plane_is_waited_out():
    world = control_plane_off(workers(3, 20, parallel=1), 10, 50)
    assert not problems(world.run()) and not join_tokens(world)


def test_a_long_outage_of_the_control_plane_is_reported_as_it_is():
    world = control_plane_off(workers(3, 20, parallel=1), 10, 9999)
    result = world.run()
    assert [own.outcome.value for own in result.hosts.values()] == ["member", "unfinished", *["not started"] * 2]
    assert "bring cp1 back" in str(result.cluster.problems[0]) and world.elapsed < 120
    assert "its token could not be revoked" in str(result.hosts["w0"].problems[-1])


def test_a_host_that_is_off_does_not_flood_the_output():
    world = workers(1, 200, join_timeout="2m")

    def interfere(host, name, is_done):
        if name == "collect":
            raise Unreachable(Problem("unreachable"))

    world.interfere = interfere
    world.run()
    assert 8 <= sum(line.startswith("Waiting") for line in world.shown) <= 12


def test_slow_calls_share_a_line():
    world = workers(20, 0)
    world.delay["probe"] = 40
    world.run()
    lines = [line for line in world.shown if line.startswith("Waiting")]
    assert len(lines) == 2 and "and 16 more, 30 s so far: the host is being connected to" in lines[1]


@pytest.mark.parametrize(("lasts", "outcome"), [(15, Outcome.JOINED), (9999, Outcome.UNFINISHED)])
def test_trouble_that_lasts_ends_the_wait_within_a_minute(lasts, outcome):
    world = workers(1, 0)
    world.trouble = lambda name: Problem("its kubelet is out of reach") if world.elapsed < lasts else None
    own = world.run().hosts["w0"]
    assert own.outcome is outcome and bool(own.problems) == (lasts > 15) and world.elapsed < 60


@pytest.mark.parametrize(
    ("lasts", "may_pass_until", "ends_by"), [(200, 9999, 220), (9999, 200, 220), (9999, 9999, 930)]
)
def test_trouble_that_may_pass_is_awaited_and_quoted_if_it_does_not(lasts, may_pass_until, ends_by):
    world = workers(1, 0)
    world.trouble = lambda name: Problem("its pods do not start") if world.elapsed < lasts else None
    world.may_pass = lambda: world.elapsed < may_pass_until
    own = world.run().hosts["w0"]
    assert [problem.cause for problem in own.problems] == ["its pods do not start"] * (lasts > 200)
    assert (own.outcome is Outcome.JOINED) == (lasts == 200) and ends_by - 40 < world.elapsed <= ends_by


@pytest.mark.parametrize("closed", [("10.0.0.1", 2380), ("10.0.0.50", 2380), ("10.0.0.50", 2379)])
def test_no_join_begins_while_a_port_of_etcd_is_closed(closed):
    world = World({"cp2": {}})
    world.closed_ports = {closed}
    assert "{}:{}: no answer".format(*closed) in str(world.run().hosts["cp2"].problems[0])
    assert ("cp2", "join") not in world.calls


def test_the_report_holds_every_batch_and_the_last_word_on_each_host():
    world = workers(2, 0, parallel="2")
    world.consent["report"], world.limit = (path := new_folder()), ["w0"]
    world.facts["w0"] = facts("w0", swap_now=True)

    def results():
        world.earlier_results = report.with_latest(world.earlier_results, world.run())
        return {host["host"]: host["result"] for host in json.loads(Path(path).read_text())["hosts"]}

    assert results() == {"w0": "blocked"}
    world.limit = ["w1"]
    assert results() == {"w0": "blocked", "w1": "joined"}
    world.limit, world.facts["w0"] = ["w0"], facts("w0", ip="10.0.0.60")
    assert results() == {"w0": "joined", "w1": "joined"}


def test_a_folder_is_no_report(tmp_path):
    world = workers(1, 0)
    world.consent["report"] = str(tmp_path)
    assert "Fix: name a file" in str(world.run().cluster.problems[0]) and not world.calls


def test_many_slow_hosts_are_asked_less_often_and_the_run_is_never_silent():
    world, calls, moments = workers(50, 120), [], []
    world.interfere = lambda host, name, is_done: calls.extend([name] * is_done)
    show = world.show
    world.show = lambda text: (moments.append(world.now()), show(text))
    result = world.run()
    assert {host.outcome for name, host in result.hosts.items() if name.startswith("w")} == {Outcome.JOINED}
    assert calls.count("collect") == 2 * 50
    assert max(later - earlier for earlier, later in itertools.pairwise(moments)) <= 16
