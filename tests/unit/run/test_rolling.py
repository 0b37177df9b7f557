"""Rolls over fake hosts, with a failure and a kill at every call that they make."""

import itertools

import pytest
from ansible_collections.kubejoin.nodes.plugins.module_utils.errors import refuse

from tests.unit.fleet import NEW, OLD, REBOOT_SECONDS, Fleet
from tests.unit.run.test_executor import at_call, problems
from tests.unit.world import Killed


def rebooting():
    fleet = Fleet(3, 2)
    fleet.consent = {"reboot": "kube_control_plane,kube_node", "maintenance_commands": ["true"]}
    fleet.settings("w1").update(labels={"a": "b"}, kubelet_args={"v": 2}, taints=["gpu:NoExecute"])
    return fleet


def upgrading():
    fleet = Fleet(3, 2, OLD)
    fleet.consent = {"upgrade": NEW}
    return fleet


def assert_arrived(fleet):
    nodes = fleet.all_nodes()
    assert not any(each["is_cordoned"] for each in nodes.values()) and fleet.most_out_of_service == 1
    assert {each["version"] for each in nodes.values()} == {NEW} and not fleet.reboot_notes
    if "reboot" in fleet.consent:
        assert sorted(fleet.rebooted) == [*nodes] and fleet.rebooted[:3] == ["cp1", "cp2", "cp3"]
        assert (
            nodes["w1"]["labels"]["a"] == "b"
            and nodes["w1"]["taints"]
            and fleet.machines["w1"]["kubelet_words"] == ["--v=2"]
        )
    else:
        assert fleet.snapshots and all(versions == {OLD} for versions in fleet.snapshots)


@pytest.mark.parametrize("scenario", [rebooting, upgrading])
@pytest.mark.parametrize("error", [Killed(), refuse("it has failed")], ids=["killed", "failed"])
def test_the_same_command_finishes_a_roll_that_was_cut_short_anywhere(scenario, error):
    whole = scenario()
    assert not problems(whole.update())
    assert_arrived(whole)
    for number, is_done in itertools.product(range(len(whole.calls)), (False, True)):
        fleet = scenario()
        fleet.interfere = interfere = at_call(number, is_done, error)
        try:
            has_ended = not problems(fleet.update())
        except Killed:
            has_ended = False
        fleet.interfere = lambda *_: None
        # Past the last note, the roll is over, and the same command would start another.
        if not (has_ended or (len(fleet.rebooted) == 5 and not fleet.reboot_notes)):
            assert not problems(fleet.update()), (number, interfere.hit)
        assert_arrived(fleet)


def test_the_first_failure_stops_the_roll_and_workers_go_in_batches():
    fleet = Fleet(1, 20)
    fleet.trouble = lambda name: refuse("it is broken").problems[0] if name == "w5" else None
    result = fleet.update(reboot="kube_node", join_timeout="1m")
    assert fleet.most_out_of_service == 2 and 5 <= len(fleet.rebooted) < 10
    assert [each["name"] for each in fleet.nodes if each["is_cordoned"]] == ["w5"]
    assert result.hosts["w20"].outcome.value == "not started"


def test_a_member_that_fails_after_the_plan_keeps_the_next_control_plane_up():
    fleet = Fleet(3, 0)

    def interfere(host, name, is_done):
        fleet.etcd[2]["healthy"] &= name != "drain"

    fleet.interfere = interfere
    assert "no quorum" in str(problems(fleet.update(reboot="cp1,cp2")))
    assert fleet.rebooted == [] and not fleet.control_planes[0]["is_cordoned"]


def test_a_roll_of_long_ago_or_of_another_command_is_not_resumed():
    for change in ({}, {"maintenance_commands": ["other"]}, {"reboot": "w1"}):
        fleet = Fleet(1, 2)
        fleet.trouble = lambda name: refuse("it is broken").problems[0] if name == "w2" else None
        fleet.update(reboot="kube_node")
        fleet.trouble = lambda name: None
        fleet.elapsed += REBOOT_SECONDS if change else 2 * 86400
        assert not problems(fleet.update(**{"reboot": "kube_node", **change})) and fleet.rebooted.count("w1") == 2
