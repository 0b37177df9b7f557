import json
import os
import shutil

from tests import openshift, support
from tests.openshift import run_module

OPTIONS = {"src": "manifests", "templates": "templates", "pull_secret": "pull-secret.yaml", "dest": "out"}
GCLOUD = """#!/bin/sh
case "$*" in
  "compute addresses describe public --project=project --global "*) echo 203.0.113.7 ;;
  "compute addresses describe demo-x1-cluster-ip --project=project --region=region "*) echo 10.0.0.2 ;;
  *) echo "The resource was not found" >&2; exit 1 ;;
esac
"""


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_machine_config(tmp_path):
    shutil.copytree(support.ROOT / "docs/examples/machine-config", tmp_path, dirs_exist_ok=True)
    others = "{apiVersion: machineconfiguration.openshift.io/v1, kind: KubeletConfig}\n"
    others += "---\n{apiVersion: v1, kind: Namespace}"
    (tmp_path / "manifests/others").write_text(others)
    run, first = run_module(tmp_path, "machine_config", OPTIONS, "--diff", "-vvvv")
    assert "+ExecStart=/usr/bin/echo api-int.example.com" in run.succeeded().output and "+Welcome" in run.output
    assert "bWFkZTp1cA" not in run.output and "/var/lib/kubelet/config.json (0600)" in run.output
    assert (first["not_rendered"], first["skipped_objects"]) == (["others: KubeletConfig/"], ["others: Namespace/"])
    assert first["pools"]["worker"]["winners"]["/etc/cluster-dns"] == "00-worker"
    assert {path.stat().st_mode & 0o777 for path in (tmp_path / "out").rglob("*")} == {0o700, 0o600}

    (tmp_path / "out/machine-configs/mine.yaml").write_text("kept")
    assert not run_module(tmp_path, "machine_config", OPTIONS)[1]["changed"]
    manifest = tmp_path / "manifests/cluster.yaml"
    manifest.write_text(manifest.read_text().replace("Welcome", "password=hunter2%0AGoodbye"))
    run, second = run_module(tmp_path, "machine_config", OPTIONS, "--diff")
    assert "-Welcome" in run.output and "+Goodbye" in run.output and "hunter2" not in run.output
    assert {path.stem for path in tmp_path.glob("out/machine-configs/*")} == {
        "mine",
        second["pools"]["worker"]["config"],
    }

    wrong = {**OPTIONS, "pull_secret": "manifests/secret"}
    (tmp_path / "manifests/secret").write_text("{apiVersion: v1, kind: Secret, type: Opaque}")
    run_module(tmp_path, "machine_config", wrong)[0].failed_with("manifests/secret: not a Secret of the type")


def test_bootstrap_ignition_finds_the_addresses_and_edits_all_or_nothing(tmp_path):
    folder = openshift.install_directory(tmp_path / "install")
    (tmp_path / "gcloud").write_text(GCLOUD)
    (tmp_path / "gcloud").chmod(0o755)
    path = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    address = "https://www.googleapis.com/compute/v1/projects/project/global/addresses/public"
    options = {"path": "install", "gcp_cluster": {"status": {"network": {"apiServerIpAddress": address}}}}

    before = contents(folder)
    (tmp_path / "wrong.key").write_text(support.key_pair("other").key)
    run_module(tmp_path, "bootstrap_ignition", {**options, "root_ca_key": "wrong.key"}, **path)[0].failed_with(
        "not that of the CA"
    )
    assert contents(folder) == before

    run, result = run_module(tmp_path, "bootstrap_ignition", options, "-vvvv", "--diff", **path)
    assert (result["public"], result["private"], len(result["files"])) == (["203.0.113.7"], ["10.0.0.2"], 4)
    assert json.loads((folder / "worker.ign").read_text()) == openshift.pointer(
        "worker", "https://10.0.0.2:22623/config/worker"
    )
    assert "PRIVATE KEY" not in run.output
    edited = contents(folder)
    assert not run_module(tmp_path, "bootstrap_ignition", options, **path)[1]["changed"] and contents(folder) == edited


def test_without_user_provisioned_dns_nothing_changes(tmp_path):
    before = contents(openshift.install_directory(tmp_path / "install", dns_type="PlatformDefault"))
    _, result = run_module(tmp_path, "bootstrap_ignition", {"path": "install", "private": ["10.0.0.2"]})
    assert not result["changed"] and "does not use user-provisioned DNS" in result["msg"]
    assert contents(tmp_path / "install") == before


def test_a_pool_that_only_a_kubelet_config_feeds(tmp_path):
    shutil.copytree(support.ROOT / "docs/examples/machine-config", tmp_path, dirs_exist_ok=True)
    group = "machineconfiguration.openshift.io"
    pool = {
        "apiVersion": f"{group}/v1",
        "kind": "MachineConfigPool",
        "metadata": {"name": "big", "labels": {"size": "big"}},
        "spec": {"machineConfigSelector": {"matchLabels": {f"{group}/role": "big"}}},
    }
    support.write_json(tmp_path / "manifests/pool.json", pool)

    def selecting(size):
        spec = {"machineConfigPoolSelector": {"matchLabels": {"size": size}}}
        kubelet = {"apiVersion": f"{group}/v1", "kind": "KubeletConfig", "metadata": {"name": "pods"}, "spec": spec}
        support.write_json(tmp_path / "manifests/kubelet.json", kubelet)
        return run_module(tmp_path, "machine_config", OPTIONS)

    selecting("small")[0].failed_with("pool big: spec.machineConfigSelector: matches no MachineConfig")
    run, result = selecting("big")
    run.succeeded()
    assert (result["pools"]["big"]["sources"], result["not_rendered"]) == ([], ["kubelet.json: KubeletConfig/pods"])
