"""Founding: at first boot, under cloud-init and Ignition together, and over SSH."""

import shutil

import pytest

from tests import support
from tests.lab import demo, secrets
from tests.lab.harness import image
from tests.lab.harness.clusters import ENDPOINT, Cluster, cluster_documents
from tests.lab.harness.machines import until

AWKWARD = "  indented\r\n{{.Id}} ${#a[@]} {% raw %} 100% $HOME 'single' \"double\" \\ é\n\n"
CREATE = ("-e", "kubejoin_create=cp1")


def test_machines_rendered_from_nothing_form_one_cluster_and_never_a_second(lab, controller):
    lab.clear()
    shutil.copytree(support.ROOT / "docs/examples/new-cluster", controller.folder, dirs_exist_ok=True)
    run = controller.join(*CREATE, "-vvvv", "--diff").succeeded()
    secrets.assert_none_in(run.output, [])
    assert image.ignition_findings((controller.output("cp3") / "config.ign").read_text()) == ""
    cluster = demo.boot_together(lab, controller.output(""))
    assert cluster.voters() == {"cp1", "cp2", "cp3"}
    assert demo.get_nodes(lab, controller.output("")).count(" Ready ") == 5
    assert lab.machines["w2"].sh("sudo -u ops sudo -n id -un") == "root\n"
    secrets.assert_none_in(lab.machines["cp1"].path("/var/log/cloud-init-output.log").read_text(), [])
    secrets.assert_none_in(lab.machines["cp3"].sh("journalctl -u kubejoin -o cat"), [])

    written = {path: path.read_bytes() for path in controller.folder.glob("kubejoin-out/*/*")}
    finished = controller.join(
        "-e", "kubejoin_kubeconfig=kubejoin-out/admin.conf", "-e", "kubejoin_wait_for_first_boot=1"
    )
    assert "Summary: 5 joined" in finished.succeeded().output
    assert not any("usage-bootstrap-authentication" in secret["data"] for secret in cluster.secrets().values())
    assert written == {path: path.read_bytes() for path in written}

    # The founder is rebuilt from the same file.
    record = (founder := lab.boot_from(controller.output("cp1"), "cp1", 11)).await_record()
    assert (record["state"], record["step"]) == ("failed", "look for the cluster")
    assert not founder.succeeds("ls /etc/kubernetes/manifests/etcd.yaml || ls /etc/kubernetes/pki/ca.key")


@pytest.mark.slow
def test_pools_instance_data_and_a_unit_that_runs_until_it_succeeds(lab, cluster, controller):
    (controller.folder / "awkward").write_bytes(AWKWARD.encode())
    (controller.folder / "template").write_text("id={{ v1.instance_id }}\n\n")
    (controller.folder / "host_vars").mkdir()
    (controller.folder / "host_vars/pool.yml").write_text(
        """
        kubejoin_kubelet_args: {provider-id: !unsafe 'lab:///{{ v1["local_hostname"] }}'}
        kubejoin_pre_commands:
          - {run: !unsafe "echo {{ v1.cloud_name }} >/root/cloud", instance_data: true}
          - !unsafe "a=(1 2); echo '{{.Id}}' ${#a[@]} >/root/literal"
        """
    )
    files = [{"path": "/etc/awkward", "src": "awkward"}]
    pool = {
        "via": "cloud-init",
        "pool": True,
        "user_data_ttl": "24h",
        "platform": "aws",
        "labels": {"node-role.kubernetes.io/pool": ""},
        "files": [*files, {"path": "/etc/filled", "src": "template", "instance_data": True}],
        "cloud_config": {
            "runcmd": [["touch", "/root/from runcmd"]],
            "write_files": [{"path": "/etc/native", "content": "n" * 9000}],
        },
    }
    ignited = {
        "via": "ignition",
        "node_name_from": "metadata",
        "files": [
            *files,
            {"path": "/run/seen", "src": "awkward"},
            {"path": "/mnt/my-disk/a", "content": "on it"},
            {"path": "/etc/special", "content": "", "mode": "2755"},
        ],
        "users": [{"name": "ops", "groups": ["adm", "sudo", "team"], "primary_group": "users"}],
        "mounts": [["tmpfs", point, "tmpfs", "size=1m"] for point in ("/mnt/my-disk", "/var/my-disk")],
        # As on Fedora CoreOS.
        "ignition_config": {
            "ignition": {"version": "3.2.0"},
            "storage": {
                "directories": [{"path": "/var/mnt"}],
                "links": [{"path": "/mnt", "target": "var/mnt", "overwrite": True}],
            },
        },
        "boot_commands": ["echo boot >>/root/runs"],
        "pre_commands": ["echo 'try 100% $HOME' >>/root/runs", "test $(wc -l </root/runs) -gt 2"],
    }
    kubeconfig = str(cluster.admin.path("/etc/kubernetes/admin.conf"))
    controller.inventory({}, {"pool": pool, "ign": ignited}, kubeconfig=kubeconfig)
    controller.join().succeeded()
    user_data = (controller.output("pool") / "user-data").read_bytes()
    assert len(user_data) <= 16384
    members = [lab.boot_from(controller.output("pool"), f"p{number}", 30 + number) for number in (1, 2, 3)]
    ign = lab.boot_from(controller.output("ign"), "ign", 34)
    assert ign.await_record()["step"] == "pre_commands[1]"
    until(lambda: ign.succeeds("test -e /run/cluster-api/bootstrap-success.complete"), "the second try")
    for machine in (*members, ign):
        machine.assert_joined()
        assert machine.path("/etc/awkward").read_bytes() == AWKWARD.encode()
    cluster.await_ready("p1", "p2", "p3", "meta-ign")
    assert members[0].sh("cat /etc/filled /root/literal; ls /root/from*; wc -c </etc/native").splitlines() == [
        "id=kubejoin-pool",
        "",
        "{{.Id}} 2",
        "/root/from runcmd",
        "9000",
    ]
    assert ign.sh("cmp /run/seen /etc/awkward; cat /mnt/my-disk/a") == "on it"
    assert ign.sh("id -Gn ops; stat -c %a /etc/special").split() == ["users", "adm", "sudo", "team", "2755"]
    ign.reboot()
    assert ign.succeeds("mountpoint /var/mnt/my-disk && mountpoint /var/my-disk")
    assert "local-fs.target" in ign.sh("systemctl show -p Before /var/mnt/my-disk")
    assert ign.sh("cat /root/runs") == "boot\ntry 100% $HOME\ntry 100% $HOME\nboot\n"

    controller.join().succeeded()
    node = cluster.nodes()["p2"]
    assert node["spec"]["providerID"] == "lab:///p2" and "node-role.kubernetes.io/pool" in node["metadata"]["labels"]
    grants = [secret["metadata"].get("labels") for secret in cluster.secrets().values()]
    assert list(filter(None, grants)) == [{"kubejoin.nodes/host": "pool"}]
    assert (controller.output("pool") / "user-data").read_bytes() == user_data


def test_founding_over_ssh(lab, controller):
    lab.clear()
    first, second, _ = lab.boot(cp1=11, cp2=12, w1=21)
    documents = cluster_documents()
    del documents[1]["kubernetesVersion"]
    founder = {"post_commands": ["test -e /root/mended"]}
    controller.inventory({"cp1": founder, "cp2": {}}, {"w1": {}}, distribution_config=documents)
    controller.join().failed_with("there is no cluster to join")

    second.write("/var/lib/etcd/member/snap", "")
    controller.join(*CREATE, "--limit", "cp1").failed_with(
        "cp2: to found a cluster, every control plane must answer and be empty"
    )
    second.sh("rm -r /var/lib/etcd/member")
    assert (
        controller.join(*CREATE, "--check").succeeded().row("cp1").startswith(f"cp1 control plane found cp1 {ENDPOINT}")
    )
    assert not controller.output("").exists()

    interrupted = controller.join(*CREATE, "-vvvv", "--diff").failed_with("post_commands[0]", "2 not started")
    first.write("/root/mended", "")
    run = controller.join(*CREATE, "-vvvv", "--diff").succeeded()
    secrets.assert_none_in(interrupted.output + run.output, secrets.private_keys(first))
    cluster = Cluster(lab, first)
    assert not cluster.ready()
    cluster.install_network()
    cluster.await_ready("cp1", "cp2", "w1")
    assert cluster.voters() == {"cp1", "cp2"} and not cluster.secrets()
    assert "A network plugin comes next" in run.output
    assert demo.get_nodes(lab, controller.output("")).count(" Ready ") == 3
    assert "PRIVATE KEY" not in controller.output(".kubejoin.json").read_text()
    assert controller.join(*CREATE).succeeded().changed == 0
