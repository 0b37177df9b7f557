"""What the status says, and what an update or an upgrade refuses."""

import json

import pytest
from ansible_collections.kubejoin.nodes.plugins.module_utils.errors import Problem, Unreachable
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.distributions.kubeadm import hand_edits, upkeep
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.run import report

from tests.unit.fleet import NEW, OLD, Fleet, certificate
from tests.unit.planned import blockers
from tests.unit.run.test_executor import problems
from tests.unit.world import World, member, node

READS = {"observe", "look", "survey", "inspect", "look_at_control_plane", "look_for_upgrade", "trusted_ca"}


def refusal(fleet, **consent):
    result = fleet.update(**consent)
    assert {name for _, name in fleet.calls} <= READS
    return "\n".join(map(str, problems(result)))


def test_the_status_reads_only_and_names_what_is_wrong_or_unaccounted_for():
    fleet = Fleet()
    fleet.machines["w1"]["certificates"] = [certificate(29), certificate(300, "")]
    fleet.machines["w2"]["certificates"] = [certificate(31)]
    fleet.facts["w3"], fleet.nodes[2]["ready"] = Unreachable(Problem("unreachable")), False
    fleet.nodes.append(node("stray", "10.0.0.99"))
    fleet.etcd.append(member("gone", "10.0.0.98", healthy=False) | {"leads": False})
    data = report.data(fleet.run("status"))
    hosts = {each["host"]: each for each in data["hosts"]}
    assert {name for _, name in fleet.calls} <= READS
    assert [name for name, each in hosts.items() if each["problems"]] == ["w1", "w3"]
    assert hosts["w1"]["certificates_expire"] == "2030-04-15T17:46:40Z" and hosts["w3"]["ready"] is False
    assert [hosts[name]["etcd"] for name in ("cp1", "cp2", "w1")] == ["leader", "member", None]
    assert data["unaccounted"] == {"nodes": ["stray"], "etcd_members": ["gone"], "tokens": []}
    assert "etcd is degraded" in data["problems"][0]["cause"]


def test_only_what_is_recorded_as_ours_is_removed():
    fleet = Fleet(1, 1)
    [own], role = fleet.nodes, "node-role.kubernetes.io/control-plane"
    own["labels"] |= {"theirs": "1"}
    fleet.settings("w1")["labels"], fleet.settings("cp1")["labels"] = {"ours": "1"}, {role: ""}
    fleet.update()
    fleet.settings("w1")["labels"], fleet.settings("cp1")["labels"] = {}, {}
    fleet.update()
    assert own["labels"].keys() == {"theirs", "kubejoin.nodes/host"} and role in fleet.control_planes[0]["labels"]
    assert not any(each.changed for each in fleet.update().hosts.values())
    own["record"] = json.dumps({"format": 2})
    assert "newer release" in str(problems(fleet.update()))


def test_a_label_that_k3s_sets_again_is_removed_again():
    fleet = Fleet(1, 1)
    [own] = fleet.nodes
    own["labels_at_start"], fleet.settings("w1")["labels"] = ["ours"], {"ours": "1"}
    fleet.update()
    fleet.settings("w1")["labels"] = {}
    for _ in range(2):
        own["labels"]["ours"] = "1"
        fleet.update()
        assert "ours" not in own["labels"]


@pytest.mark.parametrize(
    ("change", "consent", "message"),
    [
        (lambda f: f.machines.update(w1=f.machines["w2"]), {"reboot": "w1"}, "which is another host's"),
        (lambda f: f.machines["w1"]["identity"].update(name=""), {"reboot": "w1"}, "is not its Node"),
        (lambda f: f.machines["w1"].update(addresses=[{"address": "10.9.9.9"}]), {"reboot": "w1"}, "a clone"),
        (lambda f: f.settings("w1").update(via="cloud-init"), {"reboot": "w1"}, "needs SSH"),
        (lambda f: f.etcd[1].update(healthy=False), {"reboot": "cp3"}, "no quorum"),
        (lambda f: f.etcd.pop(), {"reboot": "cp1"}, "join a third"),
        (lambda f: f.machines["cp1"]["control_plane"].update(can_sign=False), {"renew": "cp1"}, "lacks the CA's key"),
        (id, {"reboot": "w9"}, "w9 is neither a node of this run"),
        (id, {"reboot": "w1,"}, "ends in a comma"),
        (lambda f: f.etcd[1].update(healthy=False), {"kubelet_args": {"v": 2}}, "no quorum"),
        (id, {"remove": "w1"}, "run the playbook remove_nodes"),
        (id, {"batch": "0"}, "kubejoin_batch"),
        (id, {"upgrade": "1.34"}, "give its patch release too"),
    ],
)
def test_what_an_update_refuses(change, consent, message):
    fleet = Fleet()
    change(fleet)
    assert message in refusal(fleet, **consent)


def facts_of(host, **changes):
    return lambda fleet: fleet.upgrade_facts.update({host: changes})


def leave_out_an_old_node(fleet):
    fleet.nodes.append(node("old", "10.0.0.99") | {"version": "v1.30.3"})


@pytest.mark.parametrize(
    ("change", "version", "message"),
    [
        (id, "1.35.0", "would skip a minor release"),
        (id, "1.33.3", "is older than"),
        (lambda f: f.nodes[0].update(version="v1.32.3"), NEW, "skip a minor release after its kubelet"),
        (leave_out_an_old_node, NEW, "too far behind v1.34.3: old"),
        (lambda f: setattr(f, "limit", ["cp1", "w1"]), NEW, "does not reach cp2, cp3"),
        (lambda f: f.control_planes[1].update(ready=False), NEW, "cp2 is not healthy"),
        (lambda f: f.machines["w1"].update(kubelet_words=None), NEW, "its kubelet does not run"),
        (lambda f: f.etcd[1].update(learner=True), NEW, "is not a healthy voter"),
        (lambda f: f.etcd[1].update(version="3.5.21"), NEW, "3.5.21 cannot safely go to 3.6"),
        (lambda f: f.nodes[0].update(manager="Cluster API"), NEW, "upgrade it with Cluster API"),
        (lambda f: f.configuration.update(etcd={"external": {"endpoints": []}}), NEW, "is not kubeadm's"),
        (lambda f: f.configuration.update(featureGates={"EtcdLearnerMode": True}), NEW, "drops the feature gate"),
        (lambda f: f.machines["w1"].update(upgrade="v1.34.1 node"), NEW, "kubejoin_upgrade=v1.34.1 first"),
        (lambda f: f.settings("w1").update(airgap_dir="x"), NEW, "is a package, and stays one"),
        (facts_of("w1", is_kubespray=True), NEW, "upgrade-cluster.yml"),
        (
            facts_of("w2", disks={p: {"device": 1, "free": 1} for p in ("/etc/kubernetes", "/var/lib")}),
            NEW,
            "needs 800",
        ),
    ],
)
def test_what_an_upgrade_refuses(change, version, message):
    fleet = Fleet(version=OLD)
    change(fleet)
    assert message in refusal(fleet, upgrade=version)


@pytest.mark.parametrize(
    ("old", "new", "changes", "words", "message"),
    [
        ("v1.34.3", "1.35.0", {"cgroup_v1": True}, [], "cgroup v1"),
        ("v1.34.3", "1.35.0", {}, ["--pod-infra-container-image=x"], "does not start with --pod-infra"),
        ("v1.35.0", "1.36.0", {"runtime": "1.7.28"}, [], "needs containerd 2"),
    ],
)
def test_what_a_later_release_drops(old, new, changes, words, message):
    fleet = Fleet(1, 1, old)
    fleet.etcd[0]["version"], fleet.upgrade_facts["w1"] = "3.6.5", changes
    fleet.machines["w1"]["kubelet_words"] += words
    assert message in refusal(fleet, upgrade=new)


def test_an_upgrade_lists_what_it_cannot_reach_and_a_patch_release_drains_nothing():
    fleet = Fleet(1, 2, "v1.34.1")
    fleet.settings("w2")["via"] = "cloud-init"
    fleet.limit, fleet.upgrade_facts["w2"] = None, {"staged": "never"}
    assert not problems(result := fleet.update(upgrade=NEW))
    assert "it stays at v1.34.1" in result.hosts["w2"].notes[0] and ("cp1", "drain") not in fleet.calls
    assert "--skip-phases=addon/coredns,addon/kube-proxy" in "".join(text for _, text in fleet.scripts)


def test_a_join_into_a_half_upgraded_cluster_is_blocked():
    world = World(workers={"w1": {}})
    world.components = {"kube-apiserver": [NEW], "kube-scheduler": ["v1.34.1"]}
    assert blockers(world.plan()) == ""
    world.components["kube-scheduler"] = [OLD]
    assert "half upgraded" in blockers(world.plan())


def test_other_flags_stay_in_kubeadms_file():
    before = '# mine\nKUBELET_KUBEADM_ARGS="--a=1 --b 2 --c=\\1 --a=3"\nOTHER=1\n'
    assert upkeep.flags_file(before, {"a": ["4"], "b": []}) == '# mine\nKUBELET_KUBEADM_ARGS="--c=\\1 --a=4"\nOTHER=1\n'


def test_an_edit_is_named_without_its_value_and_an_earlier_patch_is_none():
    def pod(*flags):
        return json.dumps({"spec": {"containers": [{"command": ["etcd", *flags]}]}})

    generated = [{"etcd.yaml": pod("--a=old", "--more=1")}, {"etcd.yaml": pod("--a=new")}]
    files = {"etcd.yaml": pod("--a=old", "--initial-cluster=x", "--password=sesame")}
    [problem], [note] = hand_edits.judge({"files": files, "generated": generated}, is_same_release=True)
    assert problem.cause.endswith("etcd.yaml: --password") and note.endswith("etcd.yaml: --more")


def test_the_proxy_in_the_manifests_is_no_edit_and_is_kept():
    def pod(*variables):
        return {"kube-apiserver.yaml": json.dumps({"spec": {"containers": [{"env": variables}]}})}

    fleet = Fleet(1, 0, OLD)
    fleet.upgrade_facts["cp1"] = {"files": pod({"name": "NO_PROXY", "value": "a, b"}), "generated": [pod()]}
    assert not problems(fleet.update(upgrade=NEW))
    assert any("export 'NO_PROXY=a, b'" in text for _, text in fleet.scripts)


def test_arguments_that_cannot_be_seen_are_not_recorded_as_applied():
    fleet = Fleet(1, 1)
    fleet.settings("w1").update(via="cloud-init", labels={"a": "b"}, kubelet_args={"v": 2})
    assert "not on record" in fleet.update().hosts["w1"].notes[0]
    assert json.loads(fleet.nodes[0]["record"])["kubelet_args"] == {}
    assert not fleet.update().hosts["w1"].changed


def test_what_a_play_has_given_is_taken_away_only_by_a_play():
    fleet = Fleet(1, 1)
    given = {"labels": {"a": "b"}, "taints": ["gpu:NoSchedule"], "kubelet_args": {"max-pods": 9}}
    [node], machine = fleet.nodes, fleet.machines["w1"]

    def update(settings, from_a_play):
        fleet.groups["kube_node"]["w1"], fleet.play_variables = settings, frozenset(settings if from_a_play else ())
        assert not fleet.update().hosts["w1"].problems
        return ["a" in node["labels"], bool(node["taints"]), "--max-pods=9" in machine["kubelet_words"]]

    assert all(update(given, True)) and all(update({}, False))
    assert not fleet.run("status").hosts["w1"].status.drift and not fleet.update().hosts["w1"].changed
    assert not any(update({"labels": {}, "taints": [], "kubelet_args": {}}, True))
    assert all(update(given, True)) and all(update({"labels": {"other": "c"}}, False))
    # Once the inventory has named them, it decides.
    assert all(update(given, True)) and all(update(given, False)) and not any(update({}, False))


@pytest.mark.parametrize("labels", [{}, {"other": "c"}])
def test_a_plays_label_that_is_set_again_at_every_start_stays_too(labels):
    fleet = Fleet(1, 1)
    [node] = fleet.nodes
    node["labels_at_start"] = ["a"]
    fleet.settings("w1")["labels"], fleet.play_variables = {"a": "b"}, frozenset({"labels"})
    fleet.update()
    fleet.settings("w1")["labels"], fleet.play_variables = labels, frozenset()
    for consent in ({}, {}, {"reboot": "w1"}):
        assert not fleet.update(**consent).hosts["w1"].problems and node["labels"].get("a") == "b"
