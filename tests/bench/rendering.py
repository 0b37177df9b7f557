"""User-data for many hosts of a declared cluster."""

import os
import shutil
import subprocess
import time
from pathlib import Path

from tests import support

from .measuring import at_most, in_turns, timed

BASELINES = Path(__file__).with_name("baselines")
FORMATS = ("cloud-init", "ignition")
_GIGABYTE = 10**9


def _host(number):
    address = f"10.{number // 250 + 1}.{number % 250}"
    route = {"to": "default", "via": f"{address}.1"}
    own = {"addresses": [f"{address}.5/24"], "routes": [route], "nameservers": {"addresses": ["10.0.0.53"]}}
    labels = {"rack": f"r{number // 40}", "example.com/serial": f"s{number}"}
    return {"kubejoin_network": {"ethernets": {"eth0": own}}, "kubejoin_labels": labels}


def _fresh(folder, count, via):
    shutil.rmtree(folder / "kubejoin-out", ignore_errors=True)
    hosts = {f"vm{number}": _host(number) for number in range(count)}
    support.inventory(folder, {}, hosts, support.prefixed(support.declared(via=via)))


def _memory(pid):
    """Of a process and its forks, with shared pages counted once."""
    try:
        own = Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]
        forks = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError, IndexError:
        return 0
    return int(own) * 1024 + sum(map(_memory, forks))


def _peak_memory(folder, count, via):
    _fresh(folder, count, via)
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

    def render(count, via, playbook=support.ROOT / "join-cluster.yml"):
        _fresh(folder, count, via)
        seconds = timed(play, playbook)
        assert len(list((folder / "kubejoin-out").glob("vm*"))) == count
        return seconds

    cases = [(count, via) for via in FORMATS for count in (500, 5000)]
    by_template, *ours = in_turns(
        lambda: render(500, FORMATS[0], BASELINES / "template.yml"),
        *(lambda case=case: render(*case) for case in cases),
    )
    times = dict(zip(cases, ours, strict=True))
    for via in FORMATS:
        yield at_most(1 / 100, f"User-data for 500 hosts, {via}", times[500, via], by_template)
        yield at_most(10, "The same for 5,000, against 500", times[5000, via], times[500, via])
        peak = _peak_memory(folder, 5000, via)
        yield f"| Its peak memory | {peak // 10**6} MB | | | under 1 GB: {'met' if peak < _GIGABYTE else 'NOT MET'} |"
