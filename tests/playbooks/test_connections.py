"""How many connections a run opens at once. A script stands in for an ssh whose hosts are slow to refuse."""

import itertools

from tests import support

_SLOW_SSH = """#!/bin/sh
echo 1 >>{log}; sleep 2.5; echo -1 >>{log}
echo 'ssh: connect to host there port 22: Connection refused' >&2; exit 255
"""


def test_no_more_connections_are_being_opened_than_there_are_forks(tmp_path):
    ssh, log = tmp_path / "ssh", tmp_path / "log"
    ssh.write_text(_SLOW_SSH.format(log=log))
    ssh.chmod(0o755)
    settings = {"ansible_ssh_executable": str(ssh), "ansible_python_interpreter": "python3"}
    workers = {f"w{number}": {} for number in range(4)}
    inventory = support.inventory(tmp_path, {}, workers, {**settings, **support.prefixed(support.declared())})
    arguments = ("-i", inventory, support.ROOT / "join-cluster.yml", "--forks=2")
    support.ansible("ansible-playbook", *arguments, folder=tmp_path).failed_with("w0, w1, w2, w3: unreachable")
    assert max(itertools.accumulate(map(int, log.read_text().split()))) == 2
