import json
import resource
import signal
import subprocess
import sys

import pytest
from ansible_collections.kubejoin.nodes.plugins.module_utils.errors import JoinError
from ansible_collections.kubejoin.nodes.plugins.plugin_utils import pki
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.model.ledger import Ledger
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.run.output_folder import OutputFolder

from tests import support

OURS = pki.authority(support.key_pair("ca").certificate, "")


def test_format_1_opens_whole(tmp_path):
    waiting = {"vm1": {"token": support.TOKEN, "method": "address", "addresses": [["a:1", "why"]], "peer": "10.0.0.1"}}
    stored = {"cluster": list(OURS.pins), "nonce": "ab", "waiting": waiting, "joined": ["vm2"]}
    (tmp_path / ".kubejoin.json").write_text(json.dumps({"format": 1, **stored}))
    assert OutputFolder(str(tmp_path)).ledger(OURS) == Ledger(**stored)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("main.tf", "", "holds other files"),
        (".kubejoin.json", '{"format": 1, "cluster": ["sha256:00"]}', "belongs to another cluster"),
        (".kubejoin.json", '{"format": 2}', "newer release"),
        (".kubejoin.json", "{", "damaged"),
    ],
)
def test_a_folder_that_is_not_ours_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(JoinError, match=message):
        OutputFolder(str(tmp_path)).ledger(OURS)


def test_a_failed_write_leaves_the_old_output_whole(tmp_path):
    folder, ledger = OutputFolder(str(tmp_path)), Ledger(list(OURS.pins))
    assert folder.write(ledger, folder.paths("a", {"user-data": b"old"}))
    assert not folder.write(ledger, folder.paths("a", {"user-data": b"old"}))
    (tmp_path / "b").write_text("in the way")
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(JoinError, match="cannot"):
        folder.write(ledger, folder.paths("a", {"user-data": b"new"}) | folder.paths("b", {"user-data": b"new"}))
    assert (tmp_path / "a/user-data").read_bytes() == b"old" and sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("on_full_disk", [signal.SIG_IGN, signal.SIG_DFL], ids=["full disk", "killed"])
def test_an_interrupted_write_leaves_the_old_output_whole(tmp_path, on_full_disk):
    def write(size, limit=None):
        files = {"a/user-data": "a" * (size // 100), "b/user-data": "b" * size}
        code = f"""import json, pathlib, signal, sys
from ansible_collections.kubejoin.nodes.plugins.module_utils.files import write_all
signal.signal(signal.SIGXFSZ, signal.Handlers({on_full_disk.value}))
write_all({{pathlib.Path(name): text.encode() for name, text in json.load(sys.stdin).items()}})"""

        def cap():
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

        options = {"env": {"PYTHONPATH": str(support.ROOT / "collections")}, "preexec_fn": cap if limit else None}
        return subprocess.run(
            [sys.executable, "-Bc", code],
            input=json.dumps(files).encode(),
            cwd=tmp_path,
            capture_output=True,
            **options,
        )

    def sizes():
        return [(tmp_path / name / "user-data").stat().st_size for name in "ab"]

    write(100)
    failed = write(10_000, limit=5000)
    assert failed.returncode == -signal.SIGXFSZ if on_full_disk is signal.SIG_DFL else b"make room" in failed.stderr
    assert sizes() == [1, 100]
    write(10_000)
    assert sizes() == [100, 10_000] and len(list(tmp_path.glob("*/*"))) == 2


def test_another_deliverys_files_go_and_the_users_stay(tmp_path):
    folder = OutputFolder(str(tmp_path))
    folder.write(Ledger(), folder.paths("a", {"user-data": b"", "cidata.iso": b"", "notes": b""}))
    folder.write(Ledger(), folder.paths("a", {"config.ign": b""}))
    assert {path.name for path in (tmp_path / "a").iterdir()} == {"config.ign", "notes"}
