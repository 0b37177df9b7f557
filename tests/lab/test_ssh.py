"""Joining over real SSH, to a cluster founded by plain kubeadm."""

import base64
import json
import re
import shutil

import pytest
import yaml

from tests import installed, support
from tests.lab import secrets
from tests.lab.harness.clusters import ENDPOINT, Cluster
from tests.lab.harness.machines import until

AWKWARD = "  indented\r\n{{ .Go }} ${#a[@]} 'single' \"double\" \\ é\n\n"
CONTROL_PLANES = {"cp1": {}, "cp2": {}, "cp3": {}}
EXTERNAL_IP = "10.77.0.111"


def kubelet_server(machine):
    return yaml.safe_load(machine.path("/etc/kubernetes/kubelet.conf").read_text())["clusters"][0]["cluster"]["server"]


def test_the_readme_shows_the_real_plan(lab, cluster, controller):
    lab.boot(cp2=12, w1=21)
    controller.inventory({"cp1": {}, "cp2": {}}, {"w1": {}})
    (controller.folder / "readme").write_text(support.blocks("README.md", "ini")[0])
    assert support.blocks("README.md", "text")[0] in controller.join("-i", "readme", "--check").succeeded().output


def test_one_run_joins_control_planes_and_workers(lab, cluster, controller):
    _, cp3, w1, w2 = lab.boot(cp2=12, cp3=13, w1=21, w2=22)
    w2.sh("useradd -m ops; cp -r ~root/.ssh ~ops; chown -R ops ~ops; echo 'ops ALL=NOPASSWD: ALL' >>/etc/sudoers")
    (controller.folder / "awkward").write_bytes(AWKWARD.encode())
    furnished = {
        "labels": {"example.com/rack": "r1", "node-role.kubernetes.io/gpu": ""},
        "taints": ["gpu=yes:NoSchedule"],
        "kubelet_args": {"max-pods": 50},
        "kubeadm_patches": [{"target": "kubeletconfiguration", "patch": {"podPidsLimit": 4321}}],
        "files": [{"path": "/etc/lab/awkward", "src": "awkward", "mode": "0640", "owner": "daemon:adm"}],
        "boot_commands": ["echo booted >>/root/order"],
        "pre_commands": ["export SHARED=yes", "cd /root", "echo pre >>order"],
        "post_commands": ['echo "post $SHARED $KUBEJOIN_NODE_NAME $KUBEJOIN_NODE_IP" >>order'],
    }
    controller.inventory(CONTROL_PLANES, {"w1": furnished, "w2": {"ansible_user": "ops"}, "cp3": {}})

    check = controller.join("--check").succeeded()
    assert check.row("cp1") == "cp1 control plane member cp1"
    assert check.row("w1") == f"w1 worker join w1 {ENDPOINT} the cluster's endpoint; answers with a valid certificate"
    assert check.changed and not cluster.secrets() and not w1.path("/var/lib/kubejoin").exists()

    run = controller.join("-vvvv", "--diff").succeeded()
    assert "Summary: 1 member, 4 joined." in run.output
    assert cluster.ready() == {"cp1", "cp2", "cp3", "w1", "w2"}
    assert cluster.voters() == {"cp1", "cp2", "cp3"}
    assert not cluster.secrets()
    secrets.assert_none_in(run.output, secrets.private_keys(cluster.admin))
    # The probe and the join, and one more for each time that the join was still at work.
    modules = len(re.findall(r"^<10\.77\.0\.22> SSH: EXEC .*sudo ", run.output, re.MULTILINE))
    assert 2 <= modules <= 2 + run.output.count("Waiting for w2")

    assert cluster.kubectl("auth can-i create nodes --subresource proxy --as kube-apiserver-kubelet-client") == "yes\n"

    nodes = cluster.nodes()
    assert furnished["labels"].items() <= nodes["w1"]["metadata"]["labels"].items()
    assert {"key": "gpu", "value": "yes", "effect": "NoSchedule"} in nodes["w1"]["spec"]["taints"]
    assert nodes["w1"]["status"]["capacity"]["pods"] == "50"
    tainted = {name for name, node in nodes.items() if "control-plane" in str(node["spec"].get("taints"))}
    assert tainted == {"cp1", "cp2"}
    assert "podPidsLimit: 4321" in w1.sh("cat /var/lib/kubelet/config.yaml")
    assert w1.path("/etc/lab/awkward").read_bytes() == AWKWARD.encode()
    assert w1.sh("stat -c '%a %U:%G' /etc/lab/awkward") == "640 daemon:adm\n"
    assert w1.sh("cat /root/order") == "booted\npre\npost yes w1 10.77.0.21\n"
    assert w1.sh("systemctl is-enabled kubejoin-boot") == "enabled\n"
    for machine in (cp3, w1):
        assert machine.sh("ls /var/lib/kubejoin | grep -v boot.sh").split() == ["join.log", "lock", "record.json"]
        assert json.loads(machine.sh("cat /var/lib/kubejoin/record.json"))["state"] == "joined"

    again = controller.join().succeeded()
    assert again.changed == 0 and "Summary: 5 member." in again.output
    assert not cluster.secrets() and not (controller.folder / "kubejoin-out").exists()

    # Members are left alone, whatever the inventory calls them.
    before = w1.sh("systemctl show -p MainPID kubelet; cat /root/order")
    renamed = {
        "machine": "w1",
        "node_name": "other",
        "labels": {"new": "label"},
        "pre_commands": ["echo >>/root/order"],
    }
    controller.inventory({"master": {"machine": "cp2"}}, {"worker-one": renamed})
    run = controller.join().succeeded()
    assert run.changed == 0
    assert run.row("worker-one") == "worker-one worker member w1"
    assert "its name is w1, not other" in run.output and "it lacks the label new=label" in run.output
    assert w1.sh("systemctl show -p MainPID kubelet; cat /root/order") == before


@pytest.mark.slow
def test_each_registration_method_joins_a_node(lab, controller):
    lab.clear()
    [first] = lab.boot(cp1=11)
    first.sh(f"ip address add {EXTERNAL_IP}/32 dev eth0")
    cluster = Cluster.found(lab, first, apiServer={"certSANs": [EXTERNAL_IP, "api.lab"]})
    cluster.add(cp2=12)
    machines = lab.boot(m1=31, m2=32, m3=33, m4=34)
    machines[1].sh("iptables -A OUTPUT -d 10.77.0.11 -p tcp --dport 6443 -j REJECT --reject-with tcp-reset")
    machines[3].sh("echo 10.77.0.10 api.lab >>/etc/hosts")
    # Only a cloud controller gives a Node an external address, and a kubelet would take it away again.
    status = {
        "addresses": [{"type": "ExternalIP", "address": EXTERNAL_IP}],
        "conditions": [{"type": "Ready", "status": "True"}],
    }
    metadata = {"name": "cp9", "labels": {"node-role.kubernetes.io/control-plane": ""}}
    cluster.kubectl(
        "create -f -", json.dumps({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status})
    )
    workers = {
        "m1": {"registration_method": "internal-first"},
        "m2": {"registration_method": "internal-only-ips"},
        "m3": {"registration_method": "external-only-ips"},
        "m4": {"registration_method": "address", "registration_address": "api.lab"},
    }
    controller.inventory({"cp1": {}, "cp2": {}}, workers)
    run = controller.join("--limit", "kube_node").succeeded()
    assert "10.77.0.11:6443 internal-first: InternalIP of cp1" in run.row("m1")
    assert "10.77.0.12:6443 internal-only-ips: InternalIP of cp2" in run.row("m2")
    assert "10.77.0.11:6443 refuses the connection" in run.row("m2")
    assert f"{EXTERNAL_IP}:6443 external-only-ips: ExternalIP of cp9" in run.row("m3")
    assert "api.lab:8443 the registration address" in run.row("m4")
    assert cluster.ready() >= workers.keys()
    assert {kubelet_server(machine) for machine in machines} == {f"https://{ENDPOINT}"}


def test_blockers_come_together_and_change_nothing(lab, cluster, controller):
    foreign, twin, skewed, cut_off, invalid = lab.boot(foreign=31, twin=32, skewed=33, cutoff=34, in_valid=35)
    foreign.write("/etc/kubernetes/pki/ca.crt", support.key_pair("elsewhere").certificate)
    skewed.write("/usr/local/bin/kubelet", "#!/bin/sh\necho Kubernetes v1.35.0\n", 0o755)
    invalid.sh("python3 -c 'import socket; socket.sethostname(\"in_valid\")'")
    cut_off.sh("ip route add unreachable 10.77.0.10")
    cluster.kubectl("create -f -", json.dumps({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "stale"}}))
    workers = {name: {} for name in ("foreign", "skewed", "cutoff", "in_valid")} | {"twin": {"node_name": "stale"}}
    controller.inventory({"cp1": {}}, workers)
    controller.join("--limit", "kube_node").failed_with(
        "foreign: belongs to another cluster",
        "twin: the name stale is taken by a Node that is not Ready",
        "skewed: the kubelet, v1.35.0, is newer than the cluster",
        f"cutoff: from this host, {ENDPOINT} has no route to it",
        "in_valid: its host name 'in_valid' cannot be the name of a Node",
        "Summary: stopped, and nothing was changed",
    )
    assert not cluster.secrets()
    assert not any(machine.path("/var/lib/kubejoin").exists() for machine in (foreign, twin, skewed, cut_off, invalid))

    # A control plane outside the limit is asked too, since no Node accounts for it.
    ca_data = base64.b64encode(support.key_pair("elsewhere").certificate.encode()).decode()
    admin = yaml.safe_load(cluster.admin.path("/etc/kubernetes/admin.conf").read_text())
    admin["clusters"][0]["cluster"]["certificate-authority-data"] = ca_data
    foreign.write("/etc/kubernetes/admin.conf", yaml.safe_dump(admin))
    controller.inventory({"cp1": {}, "foreign": {}}, {"twin": {}})
    controller.join("--limit", "twin").failed_with("foreign: the control planes disagree on the CA")

    # A worker's own blocker skips that worker alone.
    controller.inventory({"cp1": {}}, {"skewed": {}, "twin": {}})
    controller.join("--limit", "kube_node").failed_with("Summary: 1 blocked, 1 joined")
    assert "twin" in cluster.ready()


def test_a_failure_is_loud_shows_no_secret_and_is_finished_by_the_next_run(lab, cluster, controller):
    early, late = lab.boot(early=31, late=32)
    spill = "cat /var/lib/kubejoin/stage/kubeadm-join.yaml | grep -i token"
    workers = {
        "early": {"pre_commands": [spill + "; test -e /root/mended && true", "touch /root/second"]},
        "late": {"post_commands": ["test -e /root/mended"], "labels": {"node-role.kubernetes.io/late": ""}},
    }
    controller.inventory({"cp1": {}}, workers)
    run = controller.join("--limit", "kube_node", "-vvvv", "--diff", ANSIBLE_PIPELINING="0")
    run.failed_with("early: the step 'pre_commands[0]' failed with status 1", "<hidden>", "post_commands[0]")
    secrets.assert_none_in(run.output, [])
    assert not cluster.secrets() and "early" not in cluster.nodes()
    assert not early.succeeds("ls /root/second || ls /var/lib/kubejoin/stage || ls /run/cluster-api")

    for machine in (early, late):
        machine.write("/root/mended", "")
    run = controller.join("--limit", "kube_node").succeeded()
    assert run.row("late").startswith("late worker resume")
    assert "node-role.kubernetes.io/late" in cluster.nodes()["late"]["metadata"]["labels"]
    assert cluster.ready() >= {"early", "late"} and not cluster.secrets()


def test_the_role_alone_stops_after_a_control_plane_fails(lab, cluster, controller):
    machines = lab.boot(x1=31, x2=32)
    controller.inventory({"cp1": {}, "x1": {}, "x2": {}}, {})
    failing = ["touch /root/started", "grep -r -A30 PRIVATE /var/lib/kubejoin/stage -h --include '*-sa.key'; false"]
    play = {"hosts": "x1,x2", "gather_facts": False, "vars": {"kubejoin_pre_commands": failing}}
    support.write_json(controller.folder / "site.yml", [{**play, "roles": ["kubejoin.nodes.control_plane"]}])
    run = controller.play("site.yml", "-vvvv", "--diff").failed_with("Summary: 1 failed, 1 not started")
    assert [machine.path("/root/started").exists() for machine in machines] == [True, False]
    secrets.assert_none_in(run.output, secrets.private_keys(cluster.admin))
    assert not cluster.secrets()


def test_the_worker_role_with_a_kubeconfig_and_file_discovery(lab, cluster, controller):
    by_role, passed_over = lab.boot(r1=31, r2=32)
    kubeconfig = cluster.admin.path("/etc/kubernetes/admin.conf").read_text()
    (controller.folder / "admin.conf").write_text(f"\ufeff# from Windows\n{kubeconfig}", newline="\r\n")
    (controller.folder / "cut.conf").write_text(kubeconfig[:-300] + ": [")
    controller.inventory({}, {"r2": {}, "r1": {}})
    role = {
        "role": "kubejoin.nodes.worker",
        "when": "inventory_hostname == 'r1'",
        "kubejoin_labels": {"from": "{{ origin }}"},
        "kubejoin_distribution_config": {"discovery": {"file": {"kubeConfigPath": "/etc/kubernetes/discovery.conf"}}},
    }
    play = {"hosts": "all", "gather_facts": False, "vars": {"kubejoin_kubeconfig": "admin.conf", "origin": "play"}}
    support.write_json(controller.folder / "site.yml", [{**play, "roles": [role]}])
    damaged = controller.play("site.yml", "-e", "kubejoin_kubeconfig=cut.conf")
    secrets.assert_none_in(
        damaged.failed_with("kubejoin_kubeconfig (cut.conf): not valid YAML").output, [kubeconfig[-400:-340]]
    )
    assert controller.play("site.yml", "--check").succeeded().row("r1").startswith("r1 worker join")
    (controller.folder / "password").write_text("password")
    vault = ("--vault-password-file", "password")
    support.ansible("ansible-vault", "encrypt", *vault, "admin.conf", folder=controller.folder).succeeded()
    assert "read with the kubeconfig" in controller.play("site.yml", *vault).succeeded().output
    assert not list(controller.folder.glob(".ansible/tmp/*/kubejoin"))
    assert cluster.nodes()["r1"]["metadata"]["labels"]["from"] == "play"
    assert kubelet_server(by_role) == f"https://{ENDPOINT}" and not cluster.secrets()
    assert not passed_over.path("/var/lib/kubejoin").exists()


@pytest.mark.parametrize("origin", [installed.tarball, installed.git_url])
def test_the_installed_playbooks_and_roles(lab, cluster, controller, origin):
    lab.boot(i1=31, i2=32)
    variables = installed.install(controller.folder, origin(controller.folder))
    controller.inventory({"cp1": {}}, {"i1": {}, "i2": {}})
    controller.play("join-cluster.yml", "--limit", "i1", **variables).succeeded()
    controller.play(
        shutil.copy(support.ROOT / "docs/examples/roles.yml", controller.folder), "--limit", "i2", **variables
    ).succeeded()
    assert cluster.ready() >= {"i1", "i2"}
    controller.play("kubejoin.nodes.remove_nodes", "-e", "kubejoin_remove=i1,i2", **variables).succeeded()
    assert cluster.nodes().keys().isdisjoint({"i1", "i2"})


def test_the_single_steps(lab, cluster, controller):
    lab.boot(s1=31)
    controller.inventory({"cp1": {}}, {"s1": {}})
    steps = support.ROOT / "docs/examples/steps.yml"
    assert controller.play(steps, "--check").succeeded().changed and not cluster.secrets()
    run = controller.play(steps, "-vvvv", "--diff").succeeded()
    assert "s1" in cluster.ready() and not cluster.secrets()
    secrets.assert_none_in(run.output, [])


def test_a_declared_cluster_keeps_its_token_and_a_wrong_one_is_told_at_once(lab, cluster, controller):
    lab.boot(d1=31)
    declaration = cluster.declaration()
    controller.inventory({}, {"d1": {}}, **{**declaration, "token": support.TOKEN})
    controller.join().failed_with("d1: kubejoin_token: the cluster refuses this token")
    controller.inventory({}, {"d1": {}}, **declaration)
    secrets.assert_none_in(controller.join("-vvvv").succeeded().output, [])
    assert "d1" in cluster.ready() and cluster.tokens() == {declaration["token"]}


@pytest.mark.slow
def test_limit_needs_only_the_new_worker_and_one_live_control_plane(lab, cluster, controller):
    cluster.add(cp2=12, cp3=13, w1=21, w2=22)
    lab.boot(new=31)
    controller.inventory(CONTROL_PLANES, {"w1": {}, "w2": {}, "new": {}})
    cluster.admin = lab.machines["cp2"]
    lab.destroy("cp1", "w1")
    until(lambda: cluster.admin.succeeds("kubeadm token create --ttl 1s && kubeadm token list"), "a new leader")
    run = controller.join("--limit", "new").succeeded()
    assert "read from cp2" in run.output and "new" in cluster.ready()
