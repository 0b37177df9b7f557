"""The shell that carries users' commands, run by the real bash with the join's own steps left out."""

import json
import os
import re
import shlex
import subprocess

import pytest
from ansible_collections.kubejoin.nodes.plugins.module_utils.errors import scrub
from hypothesis import given
from hypothesis import strategies as st

from tests import support
from tests.unit.planned import user_data, written_files


def run_commands(folder, commands):
    script = written_files(user_data(pre_commands=commands))["/var/lib/kubejoin/stage/join.sh"].decode()
    script = re.sub(r"(?sm)(.*)^  kubejoin_step 'find the name'.*^(  kubejoin_step done)", r"\1\2", script)
    for path in ("/var/lib/kubejoin", "/var/lib/kubelet", "/run/cluster-api", "/run/kubejoin", "/etc/kubernetes"):
        script = script.replace(path, f"{folder}{path}")
    (folder / "var/lib/kubejoin/stage").mkdir(parents=True, exist_ok=True)
    (folder / "run").mkdir(exist_ok=True)
    (folder / "run/kubejoin-counted").unlink(missing_ok=True)
    (folder / "join.sh").write_bytes(script.encode())
    # This machine's own systemd is not to be asked.
    silent = {f"BASH_FUNC_{name}%%": "() { :; }" for name in ("systemctl", "busctl")}
    status = subprocess.run(["bash", "join.sh"], cwd=folder, capture_output=True, env=os.environ | silent).returncode
    record = json.loads((folder / "var/lib/kubejoin/record.json").read_text())
    return status, record["state"], record["step"]


@pytest.mark.parametrize(
    "command",
    [
        "false",
        "false && true",
        "false\ntrue",
        "set +e; false",
        "true && exit 0",
        "exec true",
        "trap 'exit 0' EXIT; false",
        "if (",
    ],
)
def test_no_failure_passes_for_success(tmp_path, command):
    status, state, step = run_commands(tmp_path, ["true", command, "touch went-on"])
    assert status != 0 and (state, step) == ("failed", "pre_commands[1]")
    assert not (tmp_path / "went-on").exists() and not (tmp_path / "run/cluster-api").exists()


def test_commands_share_one_shell(tmp_path):
    commands = ["set -euxo pipefail", "declare -A map=([a]=b)", 'f() { echo "${map[a]}"; }', "cat # no input", "f >out"]
    assert run_commands(tmp_path, commands) == (0, "joined", "done")
    assert (tmp_path / "out").read_text() == "b\n"
    assert (tmp_path / "run/cluster-api/bootstrap-success.complete").read_text() == "success\n"


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0")))
def test_any_text_reaches_the_shell(tmp_path, text):
    assert run_commands(tmp_path, [f"printf %s {shlex.quote(text)} >out"])[0] == 0
    assert (tmp_path / "out").read_bytes() == text.encode()


def test_no_line_of_a_key_is_shown_wherever_the_output_was_cut():
    lines = support.key_pair("ca").key.splitlines()
    for start in range(len(lines)):
        assert set(scrub("\n".join(lines[start:])).split()) == {"<hidden>"}
