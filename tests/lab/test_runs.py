"""How a run behaves as a whole: overlap, deadlines, its output and its result."""

import json

import pytest

from tests import support
from tests.lab.harness import image
from tests.lab.harness.clusters import ENDPOINT, JOIN
from tests.lab.harness.machines import until


@pytest.mark.slow
def test_twelve_slow_workers_overlap_under_three_forks(lab, cluster, controller):
    machines = lab.boot(**{f"w{number}": 20 + number for number in range(1, 13)})
    # None goes on until all have begun.
    slow = {"pre_commands": ["touch /root/started; until [ -e /root/go ]; do sleep 0.5; done"]}
    controller.inventory({"cp1": {}}, {machine.name: slow for machine in machines})
    with controller.start(JOIN, "--forks", 3) as run:
        run.await_state(lambda: all(each.path("/root/started").exists() for each in machines), "all twelve to begin")
        run.await_output("Waiting for w1, ")
        for machine in machines:
            machine.write("/root/go", "")
        assert "Summary: 1 member, 12 joined" in run.wait().succeeded().output
    assert len(cluster.ready()) == 13 and not cluster.secrets()

    controller.inventory({"cp1": {}}, {machine.name: {} for machine in machines[:4]})
    idle = controller.join().succeeded()
    assert idle.changed == 0 and len(idle.output.splitlines()) <= 40 and "skipping" not in idle.output


def test_a_dropped_host_ends_at_its_deadline_and_loses_its_token(lab, cluster, controller):
    dropped, _ = lab.boot(w1=21, w2=22)
    controller.inventory(
        {"cp1": {}}, {"w1": {"pre_commands": ["touch /root/started; sleep 600"], "join_timeout": "20s"}, "w2": {}}
    )
    with controller.start(JOIN) as run:
        run.await_state(dropped.path("/root/started").exists, "the join to start")
        image.run("ip", "-n", lab.switch, "link", "set", f"v{dropped.number}", "down")
        assert cluster.tokens()
        until(lambda: run.process.poll() is not None, "the run to end", 150)
        run.wait().failed_with("w1: it has not answered", "kubejoin_join_timeout", "1 failed, 1 joined")
    assert not cluster.secrets() and "w2" in cluster.ready()


def test_the_result_is_the_same_everywhere_and_a_blocker_is_printed_once(lab, cluster, controller):
    lab.boot(w1=21, w2=22, w3=23)
    workers = {"w1": {}, "w2": {"ansible_python_interpreter": "/no/python"}, "w3": {"ansible_user": "nobody-here"}}
    controller.inventory({"cp1": {}}, workers, report="reports/run.json")
    keep = {"copy": {"content": "{{ kubejoin_result | to_json }}", "dest": str(controller.folder / "variable.json")}}
    later = {"hosts": "w1", "gather_facts": False, "tasks": [{**keep, "delegate_to": "localhost"}]}
    site = support.write_json(controller.folder / "site.yml", [{"import_playbook": str(JOIN)}, later])
    run = controller.play(site, ANSIBLE_SHOW_CUSTOM_STATS="1").failed_with("w2: the module did not run", "/no/python")
    printed, _, stats = run.output.partition("CUSTOM STATS")
    assert printed.count("the login failed") == 1 and "as root" not in printed

    report = json.loads((controller.folder / "reports/run.json").read_text())
    assert json.loads((controller.folder / "variable.json").read_text()) == report
    assert json.loads(stats[stats.index("{") : stats.rindex("}") + 1]) == {"kubejoin_result": report}
    assert report["cluster"] == {"distribution": "kubeadm", "version": "v1.34.3", "endpoint": ENDPOINT}
    assert [host["result"] for host in report["hosts"]] == ["member", "joined", "blocked", "blocked"]

    controller.inventory({"cp1": {"ansible_user": "nobody-here"}}, {"w1": {}}, report="reports/run.json")
    assert "kubejoin_create" not in controller.join().failed_with("cp1: the login failed").output
    assert "the login failed" in (controller.folder / "reports/run.json").read_text()


def test_the_role_remove_takes_one_host_at_a_time(cluster, controller):
    cluster.add(w1=21, w2=22, w3=23, w4=24)
    controller.inventory({"cp1": {}}, {f"w{number}": {} for number in range(1, 5)})
    play = {"gather_facts": False, "serial": 1, "roles": ["kubejoin.nodes.remove"]}
    own_name = {"hosts": "w1,w2", "vars": {"kubejoin_remove": "{{ inventory_hostname }}"}}
    run = controller.play(support.write_json(controller.folder / "site.yml", [play | own_name])).succeeded()
    assert run.output.count("Summary: 1 removed") == 2 and cluster.nodes().keys() == {"cp1", "w3", "w4"}
    site = support.write_json(controller.folder / "site.yml", [{**play, "hosts": "w3,w4"}])
    controller.play(site, "-e", "kubejoin_remove=w4").succeeded()
    assert cluster.nodes().keys() == {"cp1", "w3"}


def test_what_the_released_main_left_waiting_is_finished(lab, cluster, controller):
    controller.inventory({"cp1": {}}, {"vm1": {"via": "cloud-init"}, "vm2": {"via": "cloud-init"}})
    controller.play(support.released(controller.folder)).succeeded()
    waiting, booted = cluster.tokens(), (controller.output("vm1") / "user-data").read_text()
    lab.boot_from(controller.output("vm1"), "vm1", 21).assert_joined()
    cluster.await_ready("vm1")
    assert "1 joined, 1 awaiting boot" in controller.join().succeeded().output
    [kept] = cluster.tokens()
    assert kept in waiting and kept in (controller.output("vm2") / "user-data").read_text()
    assert (controller.output("vm1") / "user-data").read_text() == booted
