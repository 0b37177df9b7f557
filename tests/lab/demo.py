"""`make demo-cluster`: boot what `make demo` wrote, show the nodes, and clean up."""

from pathlib import Path

from tests.lab.harness import image
from tests.lab.harness.clusters import Cluster, start_balancer
from tests.lab.harness.machines import VERSION, Lab, open_lab

MACHINES = {"cp1": 11, "cp2": 12, "cp3": 13, "w1": 21, "w2": 22}


def boot_together(lab: Lab, output: Path) -> Cluster:
    machines = [lab.boot_from(output / name, name, number) for name, number in MACHINES.items()]
    for machine in machines:
        machine.assert_joined()
    cluster = Cluster(lab, machines[1])
    cluster.install_network()
    cluster.await_ready(*MACHINES)
    return cluster


def get_nodes(lab: Lab, output: Path) -> str:
    kubectl = (*lab.as_controller, image.programs(VERSION) / "kubectl")
    return image.run(*kubectl, "--kubeconfig", output / "admin.conf", "get", "nodes")


if __name__ == "__main__":
    print("Booting five machines. The first run builds their image too.", flush=True)
    with open_lab() as opened:
        start_balancer(opened)
        boot_together(opened, Path("kubejoin-out").resolve())
        print(get_nodes(opened, Path("kubejoin-out").resolve()))
