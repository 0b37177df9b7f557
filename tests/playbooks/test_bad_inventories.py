"""Inventories as people write them, and text that tries to leave its place."""

import subprocess

import pytest
import yaml

from tests import support
from tests.playbooks.test_declared_cluster import COMMON, PLAYBOOK, labels, play, user_data
from tests.unit.planned import written_files

HOSTILE = ["../up", "a'b", 'a"b', "a\nb", "$(touch owned)", "{{ 6*7 }}"]


def test_an_ini_inventory_from_windows_with_extra_variables(tmp_path):
    (tmp_path / "ca.crt").write_bytes(support.key_pair("ca").certificate.replace("\n", "\r\n").encode("utf-8-sig"))
    lines = [
        "# ours",
        "[kube_node]",
        "vm kubejoin_node_name= kubejoin_prepare=no",
        "[all:vars]",
        "kubejoin_via=cloud-init",
    ]
    lines += ["kubejoin_ca_cert_file=ca.crt", "kubejoin_endpoint=api.example.com:6443"]
    (tmp_path / "hosts").write_bytes("\r\n".join([*lines, "kubejoin_kubernetes_version=1.30"]).encode())
    (tmp_path / "inventory.yml").write_text("all:")
    arguments = (PLAYBOOK, "-i", "hosts", "-e", f"kubejoin_token={support.TOKEN} kubejoin_taints=a=b:NoSchedule")
    play(tmp_path, *arguments).failed_with("kubejoin_kubernetes_version: YAML read this as the number 1.3", "quote it")
    play(tmp_path, *arguments, "-e", "kubejoin_kubernetes_version=1.30").succeeded()
    assert "v1beta3" in user_data(tmp_path, "vm") and "NoSchedule" in user_data(tmp_path, "vm")


def test_an_inventory_that_ansible_cannot_read_is_no_success(tmp_path):
    (tmp_path / "inventory.yml").write_text("kube_node:\n\thosts: [")
    play(tmp_path).failed_with("the inventory has neither the group", "check that Ansible could read it")


def test_what_would_be_passed_over_is_refused(tmp_path):
    waiting = {"hosts": {"vm": {"kubejoin_wait_for_first_boot": True}}, "vars": COMMON}
    support.write_json(tmp_path / "inventory.yml", {"kube_control_plane": {}, "kube_nodes": waiting})
    play(tmp_path).failed_with("has no group kube_node, but it has kube_nodes")
    play(tmp_path, PLAYBOOK, "-e", "kubejoin_worker_group=kube_nodes").failed_with("cannot be asked who has joined")


def test_a_variable_in_capitals_is_a_typo(tmp_path):
    support.inventory(tmp_path, {}, {"vm": {"KUBEJOIN_JOIN_TIMEOUT": "20m"}}, COMMON)
    play(tmp_path).failed_with("vm: KUBEJOIN_JOIN_TIMEOUT: unknown variable. Fix: write kubejoin_join_timeout")


def test_a_kubeconfig_that_chooses_no_cluster_is_refused(tmp_path):
    support.inventory(tmp_path, {}, {"vm": {"kubejoin_via": "cloud-init"}}, {"kubejoin_kubeconfig": "config"})
    (tmp_path / "config").write_text('kind: Config\ncurrent-context: ""\n')
    play(tmp_path).failed_with("kubejoin_kubeconfig (config): has no current-context")


def test_hostile_text_is_refused_or_stays_text(tmp_path):
    class Unsafe(str):
        pass

    class Dumper(yaml.SafeDumper):
        pass

    Dumper.add_representer(Unsafe, lambda dumper, text: dumper.represent_scalar("!unsafe", str(text), '"'))
    workers = {"mode": {"kubejoin_files": [{"path": "/a", "content": "", "mode": 644}]}}
    for n, text in enumerate(map(Unsafe, HOSTILE)):
        workers[f"label{n}"] = {"kubejoin_labels": {"a": text}}
        workers[f"content{n}"] = {"kubejoin_files": [{"path": "/a", "content": text}]}
        workers[f"path{n}"] = {"kubejoin_files": [{"path": Unsafe(f"/etc/{text}"), "content": "x"}]}
        workers[text] = {"kubejoin_node_name": f"host{n}"}
    inventory = {"kube_node": {"hosts": workers, "vars": COMMON}}
    (tmp_path / "inventory.yml").write_text(yaml.dump(inventory, Dumper=Dumper))
    run = play(tmp_path).failed_with("mode: kubejoin_files[0].mode: a bare number", 'quote it, such as "0644"')

    written = {path.parent for path in tmp_path.rglob("user-data")}
    assert {path.parent for path in written} == {tmp_path / "kubejoin-out"}
    assert not (tmp_path / "kubejoin-out/42").exists()
    for n, text in enumerate(HOSTILE):
        assert run.row(f"label{n}").startswith(f"label{n} worker blocked")
        assert written_files(user_data(tmp_path, f"content{n}"))["/a"] == text.encode()
        if "../" in text or "\n" in text:
            assert run.row(f"path{n}").startswith(f"path{n} worker blocked")
        else:
            assert f"/etc/{text}" in written_files(user_data(tmp_path, f"path{n}"))
    for host in written:
        script = written_files((host / "user-data").read_text())["/var/lib/kubejoin/stage/join.sh"]
        subprocess.run(["bash", "-n"], input=script, check=True)
        assert host.name not in HOSTILE or labels(tmp_path, host.name).partition("=")[2].replace("-", "").isalnum()


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"ansible_connection": "shh"}, "'shh' was not found"),
        ({"ansible_user": "{{ nowhere }}"}, "'nowhere' is undefined"),
    ],
)
def test_a_mistake_in_another_hosts_connection_is_named(tmp_path, variables, cause):
    inventory = support.inventory(tmp_path, {"cp1": {"ansible_host": "127.0.0.1", **variables}}, {"w1": {}}, {})
    arguments = ("-i", inventory, support.ROOT / "join-cluster.yml", "--limit", "w1")
    support.ansible("ansible-playbook", *arguments, folder=tmp_path).failed_with(
        "cp1: Ansible cannot run a module", cause
    )


@pytest.mark.parametrize("playbook", sorted(support.ROOT.glob("playbooks/[!_]*.yml")), ids=lambda path: path.stem)
def test_a_mistyped_inventory_is_no_success_with_a_limit_either(tmp_path, playbook):
    run = support.ansible("ansible-playbook", "-i", "inventroy", playbook, "--limit", "w1", folder=tmp_path)
    run.failed_with("the inventory has no host")
