"""Real runs of ansible-playbook that need no host."""

import random
import re
import shutil
import stat

import pytest
import yaml

from tests import support
from tests.unit.planned import join_configuration, written_files

PLAYBOOK = support.ROOT / "join-cluster.yml"
COMMON = support.prefixed(support.declared(via="cloud-init"))


def play(folder, playbook=PLAYBOOK, *arguments, **variables):
    return support.ansible("ansible-playbook", "-i", "inventory.yml", playbook, *arguments, folder=folder, **variables)


def site(folder, **keywords):
    return support.write_json(folder / "site.yml", [{"hosts": "all", "gather_facts": False, **keywords}])


def user_data(folder, host):
    return (folder / "kubejoin-out" / host / "user-data").read_text()


def labels(folder, host):
    arguments = join_configuration(user_data(folder, host))["nodeRegistration"]["kubeletExtraArgs"]
    return next(entry["value"] for entry in arguments if entry["name"] == "node-labels")


def test_check_then_run_then_nothing_to_do(tmp_path):
    first = {"kubejoin_node_ip": "10.0.0.1", "kubejoin_certificate_key": support.CERTIFICATE_KEY}
    support.inventory(tmp_path, {"cp1": first}, {"vm1": {"kubejoin_registration_method": "internal-first"}}, COMMON)
    # With no ansible.cfg and from another directory, as a checkout of any name is used.
    bare = {"ANSIBLE_CONFIG": str(tmp_path / "empty.cfg")}
    (tmp_path / "empty.cfg").touch()
    check = play(tmp_path, PLAYBOOK, "--check", **bare).succeeded()
    assert check.row("vm1") == "vm1 worker write user-data vm1 10.0.0.1:6443 internal-first: InternalIP of cp1"
    assert check.changed and not (tmp_path / "kubejoin-out").exists()

    run = play(tmp_path, PLAYBOOK, "-vvvv", "--diff", **bare).succeeded()
    assert support.TOKEN not in run.output and support.CERTIFICATE_KEY not in run.output
    out = tmp_path / "kubejoin-out"
    assert {stat.S_IMODE(path.stat().st_mode) for path in (out, *out.rglob("*"))} == {0o700, 0o600}
    assert (out / ".gitignore").read_text() == "*\n"
    assert yaml.safe_load((out / "vm1/meta-data").read_text()) == {
        "instance-id": "kubejoin-vm1",
        "local-hostname": "vm1",
    }
    assert play(tmp_path).succeeded().changed == 0

    elsewhere = {**COMMON, "kubejoin_ca_cert": support.key_pair("elsewhere").certificate}
    support.inventory(tmp_path, {}, {"vm1": {}}, elsewhere)
    play(tmp_path).failed_with("belongs to another cluster")


def test_roles_see_each_hosts_variables_in_ansibles_precedence(tmp_path):
    hosts = {"a": {"rack": "one", "kubejoin_labels": {"lost": "yes"}}, "b": {"rack": "two"}}
    support.inventory(tmp_path, {"cp": {"rack": "three"}}, hosts, {})
    variables = {
        **COMMON,
        "kubejoin_labels": {"rack": "{{ rack }}"},
        "kubejoin_certificate_key": support.CERTIFICATE_KEY,
    }
    roles = [
        {"role": "kubejoin.nodes.control_plane", "when": "inventory_hostname == 'cp'", "vars": {"rack": "role"}},
        "kubejoin.nodes.worker",
    ]
    play(tmp_path, site(tmp_path, vars=variables, roles=roles[:1])).succeeded()
    assert labels(tmp_path, "cp").endswith("rack=role") and not (tmp_path / "kubejoin-out/a").exists()
    del roles[0]["vars"]
    play(tmp_path, site(tmp_path, vars=variables, roles=roles)).succeeded()
    assert [labels(tmp_path, host) for host in "ab"] == [
        f"kubejoin.nodes/host={h},rack={hosts[h]['rack']}" for h in "ab"
    ]
    assert [("controlPlane" in join_configuration(user_data(tmp_path, h))) for h in ("cp", "a")] == [True, False]


def test_text_stays_text_through_ansible(tmp_path):
    (tmp_path / "password").write_text("pass")
    encrypt = ("ansible-vault", "encrypt_string", "--vault-password-file", "password")
    vaulted = support.ansible(*encrypt, support.TOKEN, "--name", "kubejoin_token", folder=tmp_path).output
    (tmp_path / "group_vars").mkdir()
    (tmp_path / "script.sh").write_bytes(b"${#a[@]} {{.Id}}\r\n")
    (tmp_path / "group_vars/kube_node.yml").write_text(
        vaulted[vaulted.index("kubejoin_token") :].replace("Encryption successful", "")
        + """
kubejoin_files:
  - {path: /a, src: script.sh}
  - {path: /b, content: !unsafe "{{ .Go }} {% if %}"}
  - {path: "/{{ inventory_hostname }}", content: '{"json": true}'}
"""
    )
    support.inventory(tmp_path, {}, {"vm": {}}, {**COMMON, "kubejoin_token": None})
    play(tmp_path).failed_with("--ask-vault-pass")
    play(tmp_path, PLAYBOOK, "--vault-password-file", "password").succeeded()
    files = written_files(user_data(tmp_path, "vm"))
    assert [files[path] for path in ("/a", "/b", "/vm")] == [
        b"${#a[@]} {{.Id}}\r\n",
        b"{{ .Go }} {% if %}",
        b'{"json": true}',
    ]
    assert support.TOKEN in user_data(tmp_path, "vm")


def test_a_workers_blocker_skips_it_and_fails_the_run_at_the_end(tmp_path):
    workers = {
        "typo": {"kubejoin_lables": {}},
        "template": {"kubejoin_pre_commands": ["echo hunter2 {{ undefined_thing }}"]},
        "lookup": {"kubejoin_pre_commands": ["{{ lookup('file', 'hunter2') }}"]},
        "../escape": {"kubejoin_node_name": "escape"},
        "fine": {},
    }
    support.inventory(tmp_path, {}, workers, COMMON)
    run = play(tmp_path).failed_with(
        "typo: kubejoin_lables: unknown variable. Fix: remove it, or write kubejoin_labels",
        "template: kubejoin_pre_commands: Ansible cannot work out its value",
        "../escape: this inventory name cannot be the name of a folder",
        "Fix: correct the lookup's path",
        "Summary: 4 blocked, 1 awaiting boot",
    )
    assert "hunter2" not in run.output
    assert [path.parent.name for path in tmp_path.rglob("user-data")] == ["fine"]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"strategy": "free", "roles": ["kubejoin.nodes.worker"]}, "set `strategy: linear`"),
        ({"roles": ["kubejoin.nodes.control_plane"]}, "vm: is given the role control_plane"),
        ({"tasks": [{"kubejoin.nodes.join_token": {}}]}, "add `no_log: true`"),
    ],
)
def test_unsafe_plays_are_refused(tmp_path, keywords, message):
    support.inventory(tmp_path, {"cp": {}}, {"vm": {}}, COMMON)
    play(tmp_path, site(tmp_path, **keywords)).failed_with(message)
    assert not (tmp_path / "kubejoin-out").exists()


def test_an_inventory_that_gives_no_cluster(tmp_path):
    support.write_json(tmp_path / "inventory.yml", {"masters": {"hosts": {"a": {}}}})
    play(tmp_path).failed_with("neither the group kube_control_plane nor kube_node")
    support.inventory(tmp_path, {}, {"vm": {}}, {"kubejoin_via": "cloud-init"})
    play(tmp_path).failed_with("there is no cluster to join", "Summary: stopped")


def test_a_k3s_ansible_inventory_needs_only_its_group_names(tmp_path, corpus):
    groups = {
        "kubejoin_control_plane_group": "server",
        "kubejoin_worker_group": "agent",
        "kubejoin_distribution": "k3s",
    }
    own = {
        "kubejoin_token": "{{ token }}",
        "kubejoin_endpoint": "{{ api_endpoint }}",
        "kubejoin_embed_lasting_secrets": True,
    }
    support.write_json(tmp_path / "inventory.yml", {"all": {"vars": {**COMMON, **groups, **own}}})
    run = play(tmp_path, PLAYBOOK, "-i", corpus / "rke2/inventory-k3s-ansible.yml").succeeded()
    assert run.row("192.16.35.12").startswith("192.16.35.12 worker write user-data 192.16.35.12 192.16.35.11:6443")
    assert "::node:changeme!" in user_data(tmp_path, "192.16.35.12")


@pytest.mark.parametrize("via", ["cloud-init", "ignition"])
def test_hosts_that_share_a_large_file_do_not_each_hold_it_in_memory(tmp_path, via):
    (tmp_path / "large").write_bytes(random.Random(1).randbytes(2_000_000))
    settings = support.declared(via=via, files=[{"path": "/large", "src": "large"}])
    support.inventory(tmp_path, {}, {f"vm{n}": {} for n in range(70)}, support.prefixed(settings))
    # The user-data is 190 MB in all.
    limit = ("prlimit", f"--data={180 * 2**20}")
    support.ansible("ansible-playbook", "-i", "inventory.yml", PLAYBOOK, folder=tmp_path, prefix=limit).succeeded()
    assert sum(path.stat().st_size for path in tmp_path.glob("kubejoin-out/vm69/*")) > 2_600_000
    shutil.rmtree(tmp_path / "kubejoin-out")


def test_the_recap_does_not_blame_the_first_host_for_the_change_of_another(tmp_path):
    support.inventory(tmp_path, {}, {"vm1": {}}, COMMON)
    play(tmp_path).succeeded()
    support.inventory(tmp_path, {}, {"vm1": {}, "vm2": {}, "vm3": {}}, COMMON)
    assert re.findall(r"(\S+) +: ok=\d+ +changed=[^0]", play(tmp_path).succeeded().output) == ["vm2"]


def test_a_declared_cluster_has_no_status(tmp_path):
    support.inventory(tmp_path, {}, {"vm1": {}}, COMMON)
    play(tmp_path, support.ROOT / "cluster-status.yml").failed_with("only declared", "kubejoin_kubeconfig")
