import json

import pytest
from ansible_collections.kubejoin.nodes.plugins.module_utils.errors import JoinError
from ansible_collections.kubejoin.nodes.plugins.plugin_utils import pki
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.controller.output_folder import OutputFolder
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.planning.plan import Ledger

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
