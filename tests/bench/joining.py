"""Runs against a real cluster in the lab."""

import json
import shutil
from contextlib import contextmanager

from tests import support
from tests.lab.harness.clusters import Cluster, Controller, start_balancer
from tests.lab.harness.machines import open_lab, until

from .measuring import at_most, medians, timed
from .rendering import BASELINES, first_boot_hosts

_CREATE_ALL = """
import http.client, sys
api = http.client.HTTPConnection("127.0.0.1", 8001)
for line in sys.stdin:
    api.request("POST", "/api/v1/nodes", line, {"Content-Type": "application/json"})
    reply = api.getresponse()
    assert reply.read() and reply.status == 201
"""


def _workers(count):
    return {f"w{n}": 21 + n for n in range(count)}


def _until_ready(cluster, controller, playbook, workers, *arguments):
    """Seconds from the start of the playbook until these fresh machines are Ready."""

    def join():
        controller.play(playbook, *arguments).succeeded()
        # kubeadm may return before its Node exists, and kubectl waits for none that does not.
        wait = f"kubectl --kubeconfig /etc/kubernetes/admin.conf wait --for condition=Ready node {' '.join(workers)}"
        until(lambda: cluster.admin.succeeds(wait), "the workers to be Ready", 240)

    seconds = timed(join)
    cluster.forget(*workers)
    return seconds


def _delete_tokens(cluster):
    secrets = "/api/v1/namespaces/kube-system/secrets?fieldSelector=type%3Dbootstrap.kubernetes.io/token"
    cluster.kubectl(f"delete --raw '{secrets}'")


@contextmanager
def _new_cluster(folder, **configuration):
    with open_lab() as lab:
        start_balancer(lab)
        yield lab, Cluster.found(lab, *lab.boot(cp1=11), **configuration), Controller(lab, folder)


def workers(folder):
    with _new_cluster(folder) as (lab, cluster, controller):

        def ten_workers(playbook):
            _delete_tokens(cluster)
            lab.boot(**_workers(10))
            controller.inventory({"cp1": {}}, {name: {} for name in _workers(10)})
            return _until_ready(cluster, controller, playbook, _workers(10))

        ours, baseline = medians(
            lambda: ten_workers(support.ROOT / "join-cluster.yml"), lambda: ten_workers(BASELINES / "two-tasks.yml")
        )
        yield at_most(1.6, "10 prepared workers over SSH, until all are Ready", ours, baseline)


def tokens(folder):
    with _new_cluster(folder) as (_, cluster, controller):

        def render(control_planes, **settings):
            _delete_tokens(cluster)
            shutil.rmtree(folder / "kubejoin-out", ignore_errors=True)
            hosts = {name: {"via": "cloud-init"} for name in first_boot_hosts(500)}
            controller.inventory(control_planes, hosts, **settings)
            seconds = timed(lambda: controller.join().succeeded())
            assert len(cluster.tokens()) == (500 if control_planes else 0)
            return seconds

        declared, live = medians(lambda: render({}, **support.declared()), lambda: render({"cp1": {}}))
        yield at_most(3, "User-data for 500 hosts, live cluster, a token each", live, declared)


def members(folder):
    with _new_cluster(folder) as (lab, _, controller):

        def ping():
            words = ("-i", "inventory.yml", "-m", "ping", "all")
            support.ansible(
                "ansible", *words, folder=folder, prefix=lab.as_controller, **controller.variables()
            ).succeeded()

        def run_again():
            assert controller.join().succeeded().changed == 0

        lab.boot(**_workers(29))
        controller.inventory({"cp1": {}}, {name: {} for name in _workers(29)})
        controller.join().succeeded()
        ours, baseline = medians(lambda: timed(run_again), lambda: timed(ping))
        yield at_most(2, "Re-run with nothing to do, 30 members", ours, baseline)


def _node_like(real, number):
    """A real worker's Node under another name, with the 50 images that a busy kubelet reports."""
    name, address = f"n{number}", f"10.90.{number // 250}.{number % 250 + 1}"
    repository = "registry.example.com/platform/service"
    images = [
        {"names": [f"{repository}-{n}@sha256:{n:064x}", f"{repository}-{n}:v1.{n}.0"], "sizeBytes": 10**8}
        for n in range(50)
    ]
    labels = {**real["metadata"]["labels"], "kubernetes.io/hostname": name, "kubejoin.nodes/host": name}
    del labels["kubernetes.io/os"]  # so that it gets no pod of the network plugin
    addresses = [{"type": "InternalIP", "address": address}, {"type": "Hostname", "address": name}]
    return {
        "metadata": {"name": name, "labels": labels, "annotations": real["metadata"]["annotations"]},
        "status": {**real["status"], "addresses": addresses, "images": images},
    }


def large_cluster(folder):
    # These two would rewrite every Node that has no kubelet behind it, for as long as we measure.
    controllers = "*,bootstrapsigner,tokencleaner,-node-lifecycle-controller,-ttl-controller"
    manager = {"extraArgs": [{"name": "controllers", "value": controllers}]}
    with _new_cluster(folder, controllerManager=manager) as (lab, cluster, controller):
        lab.boot(model=21)
        controller.inventory({"cp1": {}}, {"model": {}})
        controller.join().succeeded()
        real = cluster.nodes()["model"]
        cluster.forget("model")
        cluster.admin.sh("systemd-run kubectl --kubeconfig /etc/kubernetes/admin.conf proxy")
        empty = support.write_json(folder / "empty.yml", [{"hosts": "all", "gather_facts": False}])

        def with_nodes(first, count):
            cluster.admin.write("/root/create.py", _CREATE_ALL)
            nodes = "".join(json.dumps(_node_like(real, number)) + "\n" for number in range(first, count))
            cluster.admin.sh("until ss -tln | grep -q :8001; do sleep 0.1; done; python3 /root/create.py", nodes)

            def one_worker():
                lab.boot(new=21)
                controller.inventory({"cp1": {}}, {**{f"n{n}": {} for n in range(1, count)}, "new": {}})
                return _until_ready(cluster, controller, support.ROOT / "join-cluster.yml", ["new"], "--limit", "new")

            return medians(one_worker, lambda: timed(lambda: controller.play(empty, "--limit", "new").succeeded()))

        (small, small_load), (large, large_load) = with_nodes(1, 5), with_nodes(5, 5000)
        yield at_most(2, "One worker into 5,000 Nodes, against 5", large - (large_load - small_load), small)
