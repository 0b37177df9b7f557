"""`make lab-shell`: a cluster that stays up, with an inventory, for trying things by hand."""

import argparse
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

from tests import support
from tests.lab.harness import rancher
from tests.lab.harness.clusters import CONTROL_PLANE_NUMBERS, Cluster, Controller, start_balancer
from tests.lab.harness.machines import OLDEST, PREVIOUS, VERSION, Lab, Machine, open_lab

_WELCOME = """
The lab is up until you leave its shell, or end process {pid}. From another terminal, use {folder}/enter [command].

  ansible-playbook -i inventory.yml join-cluster.yml     or another playbook
  kubectl get nodes
  ./machine NAME run COMMAND     as root on that machine, with no need for its network
  ./machine NAME off | on        cut its power, or switch it on again
  ./machine NAME new [SEED]      a blank machine in its place, or one that boots from kubejoin-out/NAME
"""


def _numbers(control_planes: int, workers: int) -> dict[str, int]:
    return {
        **{f"cp{index + 1}": CONTROL_PLANE_NUMBERS[index] for index in range(control_planes)},
        **{f"w{index + 1}": 21 + index for index in range(workers)},
    }


def _script(path: Path, command: list[str]) -> None:
    path.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    path.chmod(0o755)


def _furnish(lab: Lab, options: argparse.Namespace) -> Path:
    members = _numbers(options.control_planes, options.workers)
    everyone = _numbers(options.control_planes + options.blank_control_planes, options.workers + options.blank_workers)
    folder = lab.folder / "controller"
    folder.mkdir()
    start_balancer(lab)
    if options.rancher:
        rancher.make_backend(Cluster.found(lab, *lab.boot(cp1=everyone.pop("cp1"))))
        print(f"Releases of the stand-in: {', '.join(rancher.VERSIONS.values())}, at kubejoin_mirror={rancher.MIRROR}")
    elif members.pop("cp1", None):
        cluster = Cluster.found(lab, *lab.boot(options.version, cp1=everyone["cp1"]), options.version)
        cluster.add(options.version, **members)
        (folder / "admin.conf").write_text(cluster.admin.path("/etc/kubernetes/admin.conf").read_text())
    lab.boot(options.version, **{name: number for name, number in everyone.items() if name not in lab.machines})

    controller = Controller(lab, folder)
    controller.inventory(*({name: {} for name in everyone if name.startswith(kind)} for kind in ("cp", "w")))
    for playbook in support.ROOT.glob("*-*.yml"):
        (folder / playbook.name).write_text(playbook.read_text())
    variables = support.environment(folder, **controller.variables(KUBECONFIG=str(folder / "admin.conf")))
    changed = [f"{name}={value}" for name, value in variables.items() if os.environ.get(name) != value]
    shell = ["bash", "-c", '[ $# = 0 ] && exec bash --norc; exec "$@"', "enter"]
    _script(folder / "enter", [*lab.as_controller, "env", "-C", str(folder), "PS1=lab$ ", *changed, *shell])
    # A machine's mounts and network belong in the namespaces in which the lab was opened.
    outside = ["nsenter", f"--target={os.getpid()}", "--mount", "--net", "env", "-C", str(folder)]
    module = [f"PYTHONPATH={support.ROOT}", sys.executable, "-m", __spec__.name]
    _script(folder / "machine", [*outside, *module, "machine", lab.switch, options.version])
    return folder


def _operate(switch: str, version: str, name: str, verb: str, *words: str) -> int:
    machine = Machine(switch, name, _numbers(len(CONTROL_PLANE_NUMBERS), 99)[name])
    if verb == "run":
        return subprocess.run(machine.command(" ".join(words))).returncode
    if verb == "off":
        machine.power_off()
    elif verb == "on":
        machine.reboot()
    elif verb == "new":
        machine.destroy()
        if words:
            Lab(switch).boot_from(Path(words[0]).resolve(), name, machine.number, version)
        else:
            Lab(switch).boot(version, **{name: machine.number})
    else:
        sys.exit(f"{verb} is none of run, off, on and new")
    return 0


def main() -> None:
    if sys.argv[1:2] == ["machine"]:
        sys.exit(_operate(*sys.argv[2:]))
    parser = argparse.ArgumentParser("make lab-shell ARGS=", description=__doc__)
    parser.add_argument("--control-planes", type=int, default=1, help="joined by plain kubeadm; 0 for no cluster")
    parser.add_argument("--workers", type=int, default=0, help="joined by plain kubeadm")
    parser.add_argument("--blank-control-planes", type=int, default=0)
    parser.add_argument("--blank-workers", type=int, default=2)
    parser.add_argument("--version", choices=(VERSION, PREVIOUS, OLDEST), default=VERSION)
    parser.add_argument("--rancher", action="store_true", help="cp1 is the API server behind the RKE2 and k3s stand-in")
    parser.add_argument("--no-shell", action="store_true", help="stay up until this process is ended")
    options = parser.parse_args()
    if options.control_planes + options.blank_control_planes > len(CONTROL_PLANE_NUMBERS):
        parser.error(f"the load balancer knows {len(CONTROL_PLANE_NUMBERS)} control planes")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with open_lab() as lab, lab.allowing_reboots():
        folder = _furnish(lab, options)
        print(_WELCOME.format(folder=folder, pid=os.getpid()), flush=True)
        if options.no_shell:
            signal.pause()
        subprocess.run([folder / "enter"])


if __name__ == "__main__":
    main()
