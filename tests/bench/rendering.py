"""User-data for many hosts of a declared cluster."""

import os
import shutil
import subprocess
import time
from pathlib import Path

from tests import support

from .measuring import at_most, faster_by, medians, timed

BASELINES = Path(__file__).with_name("baselines")
_GIGABYTE = 10**9


def first_boot_hosts(count):
    return {f"vm{n}": {} for n in range(count)}


def _fresh(folder, count):
    shutil.rmtree(folder / "kubejoin-out", ignore_errors=True)
    support.inventory(folder, {}, first_boot_hosts(count), support.prefixed(support.declared(via="cloud-init")))


def _memory(pid):
    """Of a process and its forks, with shared pages counted once."""
    try:
        own = Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]
        forks = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except (OSError, IndexError):
        return 0
    return int(own) * 1024 + sum(map(_memory, forks))


def _peak_memory(folder, count):
    _fresh(folder, count)
    command = support.command_line("ansible-playbook", ["-i", "inventory.yml", support.ROOT / "join-cluster.yml"])
    with open(os.devnull, "r+") as null:
        run = subprocess.Popen(command, cwd=folder, env=support.environment(folder), stdin=null, stdout=null)
    peak = 0
    while run.poll() is None:
        peak = max(peak, _memory(run.pid))
        time.sleep(0.05)
    assert run.returncode == 0
    return peak


def declared(folder):
    def play(playbook):
        support.ansible("ansible-playbook", "-i", "inventory.yml", playbook, folder=folder).succeeded()

    def render(playbook, count):
        _fresh(folder, count)
        seconds = timed(play, playbook)
        assert len(list((folder / "kubejoin-out").glob("vm*"))) == count
        return seconds

    ours = support.ROOT / "join-cluster.yml"
    few, many = medians(lambda: render(ours, 500), lambda: render(ours, 5000))
    by_template = render(BASELINES / "template.yml", 500)  # once: it takes minutes, which evens it out
    yield faster_by(50, "User-data for 500 hosts, declared cluster", few, by_template)
    yield at_most(10, "The same for 5,000 hosts", many, few)
    peak = _peak_memory(folder, 5000)
    yield f"| Its peak memory | {peak // 10**6} MB | | | under 1 GB: {'met' if peak < _GIGABYTE else 'NOT MET'} |"
