"""An upgrade, against a script of kubeadm's documented steps."""

import os

from tests.lab.harness import image, repository
from tests.lab.harness.clusters import Cluster, Controller, start_balancer
from tests.lab.harness.machines import PREVIOUS, VERSION, open_lab

from .measuring import at_most, in_turns, timed, workers
from .rendering import BASELINES


def upgrade(folder):
    repository.write_release_folder(folder / "whole")
    repository.write_release_folder(folder / "small", with_control_plane=False)
    with open_lab() as lab:
        start_balancer(lab)
        controller = Controller(lab, folder)

        def ours():
            controller.inventory(
                {"cp1": {"airgap_dir": "whole"}}, {name: {"airgap_dir": "small"} for name in workers(4)}
            )
            controller.update("-e", f"kubejoin_upgrade={VERSION}", "-e", "kubejoin_batch=2").succeeded()

        def by_script():
            sockets = lab.folder / f"ssh-{os.urandom(4).hex()}-%h"
            image.run(*lab.as_controller, "bash", BASELINES / "upgrade.sh", VERSION, lab.key, sockets, cwd=folder)

        def on_old_cluster(work):
            lab.clear()
            cluster = Cluster.found(lab, *lab.boot(PREVIOUS, cp1=11), PREVIOUS)
            cluster.add(PREVIOUS, **workers(4))
            seconds = timed(work)
            assert {node["status"]["nodeInfo"]["kubeletVersion"] for node in cluster.nodes().values()} == {
                f"v{VERSION}"
            }
            return seconds

        times = in_turns(lambda: on_old_cluster(ours), lambda: on_old_cluster(by_script))
        yield at_most(1.2, "An upgrade of one control plane and four workers, batch 2", *times)
