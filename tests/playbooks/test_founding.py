import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from tests import support
from tests.unit.deliveries.test_first_boot import ignited_files
from tests.unit.planned import written_files

CREATE = ("-e", "kubejoin_create=cp1")


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(support.ROOT / "docs/examples/new-cluster", tmp_path, dirs_exist_ok=True)
    return tmp_path


def play(folder, *arguments, playbook=support.ROOT / "join-cluster.yml"):
    return support.ansible("ansible-playbook", "-i", "inventory.yml", playbook, *arguments, folder=folder)


def test_only_the_founder_holds_ca_keys_and_its_bytes_never_change(folder):
    play(folder, *CREATE).succeeded()
    out = folder / "kubejoin-out"
    texts = {
        path.parent.name: path.read_text() for name in ("user-data", "config.ign") for path in out.glob(f"*/{name}")
    }
    contents = {host: str((written_files if text[0] == "#" else ignited_files)(text)) for host, text in texts.items()}
    assert [host for host, text in contents.items() if "PRIVATE KEY" in text] == ["cp1"] and len(contents) == 5
    # cp3 may have a read-only /usr.
    assert "value: /opt/libexec/" in contents["cp1"] and "mkdir -p /opt/libexec/" in contents["cp3"]
    assert json.loads((out / ".kubejoin.json").read_text())["format"] == 1
    assert (
        yaml.safe_load((out / "admin.conf").read_text())["clusters"][0]["cluster"]["server"]
        == "https://10.77.0.10:8443"
    )
    assert play(folder, *CREATE).succeeded().changed == 0

    grown = (folder / "inventory.yml").read_text().replace("        cp2:", "        cp0:\n        cp2:")
    (folder / "inventory.yml").write_text(grown)
    assert "write user-data" in play(folder, *CREATE).succeeded().row("cp0")
    assert (out / "cp1/user-data").read_text() == texts["cp1"]
    play(folder, "-e", "kubejoin_create=cp2").failed_with("kubejoin-out holds another cluster's files")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*CREATE, "-e", "kubejoin_embed_lasting_secrets=false"), "cp1: kubejoin_embed_lasting_secrets"),
        ((*CREATE, "--limit", "w1"), "cp1 is not a control plane of this run"),
        (("-e", "kubejoin_create=cp1,cp2"), "names several hosts"),
        ((*CREATE, "-e", "kubejoin_endpoint="), "needs a stable address"),
        (("-i", "lingering.yml"), "kubejoin_create: is set in the inventory"),
    ],
)
def test_nothing_is_founded_in_doubt(folder, arguments, message):
    support.write_json(folder / "lingering.yml", {"all": {"vars": {"kubejoin_create": "cp1"}}})
    play(folder, *arguments).failed_with(message)
    assert not (folder / "kubejoin-out").exists()


def contents(folder):
    return {path: path.read_bytes() for path in (folder / "kubejoin-out").rglob("*") if path.is_file()}


@pytest.mark.parametrize("written_by", ["this release", "0.1.1"])
def test_another_cluster_is_not_founded_from_the_same_folder(folder, written_by):
    if written_by == "0.1.1":
        play(folder, *CREATE, playbook=support.released(folder)).succeeded()
    else:
        play(folder, *CREATE).succeeded()
        (folder / "kubejoin-out/admin.conf").unlink()
    before = contents(folder)
    staging = ("-e", "kubejoin_endpoint=staging.example.com:8443")
    play(folder, *CREATE, *staging).failed_with("kubejoin_output_dir", "10.77.0.10:8443")
    assert contents(folder) == before
    play(folder, *CREATE).succeeded()


def test_two_renders_at_once_do_not_mix_their_clusters(folder):
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda _: play(folder, *CREATE), range(3)))
    failed = [run.failed_with("another run") for run in runs if run.status]
    assert len(failed) < len(runs)
    # A run that succeeds after another has written finds all as it would have it.
    assert sum(bool(run.changed) for run in runs if not run.status) == 1
    assert play(folder, *CREATE).succeeded().changed == 0


def test_a_folder_of_the_released_main_opens_whole(folder):
    assert "_join" in play(folder, *CREATE, playbook=support.released(folder)).succeeded().output
    out = folder / "kubejoin-out"
    ledger, kubeconfig = json.loads((out / ".kubejoin.json").read_text()), (out / "admin.conf").read_text()
    play(folder, *CREATE).succeeded()
    ledger["founding"] |= {"endpoint": "10.77.0.10:8443", "configuration": ""}
    assert json.loads((out / ".kubejoin.json").read_text()) == ledger and (out / "admin.conf").read_text() == kubeconfig
    assert ledger["founding"]["token"] in str(written_files((out / "w1/user-data").read_text()))
    assert play(folder, *CREATE).succeeded().changed == 0
