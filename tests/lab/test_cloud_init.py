"""Machines that boot from our user-data under the real cloud-init."""

import json
import shutil

import pytest
import yaml

from tests.lab import secrets
from tests.lab.harness.clusters import Controller
from tests.lab.harness.machines import until

AWKWARD = "  indented\r\n{{.Id}} ${#a[@]} {% raw %} 'single' \"double\" \\ é\n\n"
FIRST_BOOT = {"via": "cloud-init"}


def cloud_init_status(machine):
    until(lambda: machine.succeeds("test -e /run/cloud-init/result.json"), f"cloud-init on {machine.name}", 400)
    return json.loads(machine.sh("cloud-init status --wait --format json || true"))


def assert_booted_cleanly(machine):
    status = cloud_init_status(machine)
    log = machine.path("/var/log/cloud-init-output.log").read_text()
    assert (status["status"], status["errors"]) == ("done", []), log[-4000:]
    assert "schema" not in str(status["recoverable_errors"])
    assert machine.sh("cat /run/cluster-api/bootstrap-success.complete") == "success\n"
    assert not machine.path("/var/lib/kubejoin/stage").exists()
    secrets.assert_none_in(log, [])


def snapshot(controller):
    return {path.parent.name: path.read_bytes() for path in controller.folder.glob("kubejoin-out/*/user-data")}


def test_control_planes_and_a_worker_boot_together_and_a_later_run_finishes_them(lab, cluster, controller, tmp_path):
    (controller.folder / "awkward").write_bytes(AWKWARD.encode())
    worker = {
        **FIRST_BOOT,
        "registration_method": "internal-first",
        "labels": {"node-role.kubernetes.io/gpu": "", "rack": "r1"},
        "users": [{"name": "ops", "gecos": "Ops # team", "sudo": "ALL=(ALL) NOPASSWD: ALL", "groups": "adm,users"}],
        "ntp": {"enabled": False},
        "mounts": [["tmpfs", "/mnt/scratch", "tmpfs", "size=1m"]],
        "files": [
            {"path": "/etc/awkward", "src": "awkward"},
            {"path": "/home/ops/note", "content": "mine", "owner": "ops:ops", "mode": "0600"},
            {"path": "/mnt/scratch/kept", "content": "seen"},
        ],
        "boot_commands": ["echo boot >>/root/order"],
        "pre_commands": ["cd /root", "declare -a list=(a b)", "echo pre >>order"],
        "post_commands": ['echo "post ${list[1]}" >>order'],
    }
    hosts = {"cp1": {}, "cp2": FIRST_BOOT, "cp3": FIRST_BOOT}, {"vm1": worker}
    controller.inventory(*hosts)
    assert controller.join("--check").succeeded().changed
    assert not cluster.secrets() and not controller.output("").exists()

    run = controller.join("-vvvv", "--diff").succeeded()
    written = snapshot(controller)
    assert "kubejoin-out/vm1/user-data expires 20" in run.output
    [config] = [f["content"] for f in yaml.safe_load(written["cp2"])["write_files"] if f["path"].endswith("join.yaml")]
    key = yaml.safe_load(config)["controlPlane"]["certificateKey"]
    secrets.assert_none_in(run.output, [key, *cluster.tokens(), *secrets.private_keys(cluster.admin)])
    assert b"PRIVATE KEY" not in written["cp2"]
    assert controller.join().succeeded().changed == 0

    elsewhere = Controller(lab, tmp_path / "elsewhere")
    elsewhere.folder.mkdir()
    shutil.copy(controller.folder / "awkward", elsewhere.folder)
    elsewhere.inventory(*hosts)
    elsewhere.join("-vvvv").succeeded()
    assert snapshot(elsewhere) == written

    # As if everything had expired.
    armed = cluster.tokens()
    cluster.kubectl("-n kube-system delete secret --all")
    assert controller.join().succeeded().changed
    assert cluster.tokens() == armed and snapshot(controller) == written

    machines = [lab.boot_from(controller.output(name), name, n) for name, n in (("cp2", 12), ("cp3", 13), ("vm1", 21))]
    for machine in machines:
        assert_booted_cleanly(machine)
    cluster.await_ready("cp2", "cp3", "vm1")
    assert cluster.voters() == {"cp1", "cp2", "cp3"}
    vm1 = machines[-1]
    assert vm1.path("/etc/awkward").read_bytes() == AWKWARD.encode()
    assert vm1.sh("cat /root/order /mnt/scratch/kept") == "boot\npre\npost b\nseen"
    assert vm1.sh("stat -c '%a %U' /home/ops/note; getent passwd ops debian | cut -d: -f1,5").splitlines() == [
        "600 ops",
        "ops:Ops # team",
        "debian:Debian",
    ]

    assert (
        "Summary: 1 member, 3 joined." in controller.join("-e", "kubejoin_wait_for_first_boot=true").succeeded().output
    )
    assert worker["labels"].items() <= cluster.nodes()["vm1"]["metadata"]["labels"].items()
    until(lambda: not cluster.secrets(), "the tokens and the uploaded certificates to go", 30)
    controller.inventory(hosts[0], {"vm1": {**worker, "labels": {"changed": "since"}}})
    assert controller.join().succeeded().changed == 0
    assert snapshot(controller) == written


@pytest.mark.slow
def test_a_control_plane_with_embedded_certificates(lab, cluster, controller):
    shutil.copytree(cluster.admin.path("/etc/kubernetes/pki"), controller.folder / "pki")
    controller.inventory({"cp4": FIRST_BOOT}, {}, **cluster.declaration(), pki_dir="pki", embed_lasting_secrets=True)
    secrets.assert_none_in(controller.join("-vvvv", "--diff").succeeded().output, secrets.private_keys(cluster.admin))
    assert_booted_cleanly(lab.boot_from(controller.output("cp4"), "cp4", 14))
    cluster.await_ready("cp4")
    assert "cp4" in cluster.voters() and "kubeadm-certs" not in cluster.secrets()


def test_the_first_failure_stops_the_script_and_fails_cloud_init(lab, cluster, controller):
    workers = {
        "command": {"pre_commands": ["set +e", "false && true", "touch /root/went-on"]},
        "owner": {"files": [{"path": "/etc/x", "content": "", "owner": "nobody-at-all"}]},
        "mount": {"mounts": [["LABEL=absent", "/data"]]},
    }
    controller.inventory({}, workers, **cluster.declaration(), **FIRST_BOOT)
    controller.join().succeeded()
    machines = [lab.boot_from(controller.output(name), name, 31 + index) for index, name in enumerate(workers)]
    for machine, step in zip(machines, ("pre_commands[1]", "files", "mounts[0]"), strict=True):
        assert cloud_init_status(machine)["status"] == "error"
        record = json.loads(machine.path("/var/lib/kubejoin/record.json").read_text())
        assert (record["state"], record["step"]) == ("failed", step)
        assert not machine.succeeds("ls /root/went-on || ls /run/cluster-api || ls /etc/kubernetes/kubelet.conf")


def test_someone_elses_upload_is_never_replaced(cluster, controller):
    printed = cluster.admin.sh("kubeadm init phase upload-certs --upload-certs --config /root/init.yaml")
    uploaded = cluster.secrets()["kubeadm-certs"]
    controller.inventory({"cp1": {}, "cp5": FIRST_BOOT}, {})
    controller.join("--limit", "cp5").failed_with("someone else has uploaded certificates")
    controller.inventory({"cp1": {}, "cp5": FIRST_BOOT}, {}, certificate_key=printed.split()[-1])
    controller.join("--limit", "cp5").succeeded()
    assert printed.split()[-1] in (controller.output("cp5") / "user-data").read_text()
    assert cluster.secrets()["kubeadm-certs"] == uploaded
