"""Joins over SSH, against the smallest playbook that could do the job."""

import json
import subprocess
import sys
from contextlib import contextmanager

from tests import installed
from tests.lab.harness.clusters import JOIN
from tests.lab.harness.machines import until

from . import delay
from .measuring import at_most, in_turns, new_cluster, timed, workers
from .rendering import BASELINES

TWO_TASKS = BASELINES / "two-tasks.yml"
_SUDO_USER = """useradd -m ops; cp -r /root/.ssh /home/ops; chown -R ops /home/ops
echo 'ops ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/ops"""


def until_ready(cluster, controller, playbook, names, *arguments, **variables):
    """Seconds from the start of the playbook until these fresh machines are Ready."""

    def join():
        controller.play(playbook, *arguments, **variables).succeeded()
        # kubeadm may return before its Node exists, and kubectl waits for none that does not.
        wait = f"kubectl --kubeconfig /etc/kubernetes/admin.conf wait --for condition=Ready node {' '.join(names)}"
        until(lambda: cluster.admin.succeeds(wait), "the workers to be Ready", 240)

    seconds = timed(join)
    cluster.forget(*names)
    delete_tokens(cluster)
    return seconds


def delete_tokens(cluster):
    secrets = "/api/v1/namespaces/kube-system/secrets?fieldSelector=type%3Dbootstrap.kubernetes.io/token"
    cluster.kubectl(f"delete --raw '{secrets}'")


def slow_workers(folder):
    with new_cluster(folder) as (lab, cluster, controller):

        def twenty(playbook):
            lab.boot(**workers(20))
            controller.inventory({"cp1": {}}, {name: {"pre_commands": ["sleep 30"]} for name in workers(20)})
            return until_ready(cluster, controller, playbook, workers(20), "--forks=5", "-e", "wait=30")

        times = in_turns(lambda: twenty(JOIN), lambda: twenty(TWO_TASKS))
        yield at_most(0.5, "20 workers whose join first waits 30 s, 5 forks", *times)


def prepared_workers(folder):
    with new_cluster(folder) as (lab, cluster, controller):

        def ten(playbook):
            lab.boot(**workers(10))
            controller.inventory({"cp1": {}}, {name: {} for name in workers(10)})
            return until_ready(cluster, controller, playbook, workers(10))

        yield at_most(
            1.4, "10 prepared workers, 10 forks", *in_turns(lambda: ten(JOIN), lambda: ten(TWO_TASKS), rounds=5)
        )


@contextmanager
def _relay(lab, numbers):
    command = [*lab.as_controller, sys.executable, delay.__file__, *map(str, numbers)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as relay:
        relay.stdout.readline()
        try:
            yield
        finally:
            relay.kill()


def distant_workers(folder):
    variables = installed.install(folder, installed.tarball(folder))
    with new_cluster(folder) as (lab, cluster, controller), _relay(lab, [11, *workers(10).values()]):
        cluster.admin.sh(_SUDO_USER)
        far = {"ansible_user": "ops", "ansible_become": True, "ansible_ssh_extra_args": "-o HostName=127.0.0.1"}

        def ten(playbook):
            for machine in lab.boot(**workers(10)):
                machine.sh(_SUDO_USER)
            ports = {name: {"ansible_port": delay.FIRST_PORT + n} for name, n in {"cp1": 11, **workers(10)}.items()}
            controller.inventory({"cp1": ports.pop("cp1")}, ports)
            return until_ready(cluster, controller, playbook, workers(10), "-f10", "-e", json.dumps(far), **variables)

        times = in_turns(lambda: ten(folder / "join-cluster.yml"), lambda: ten(TWO_TASKS))
        yield at_most(1.6, "The same, installed, with no `ansible.cfg`, by sudo, 20 ms away", *times)
