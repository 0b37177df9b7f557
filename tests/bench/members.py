"""Runs over nodes that are in the cluster already, and in a large cluster."""

import functools
import json
import shutil

from tests import support
from tests.lab.harness.clusters import JOIN, STATUS, UPDATE

from .joining import delete_tokens, until_ready
from .measuring import at_most, in_turns, new_cluster, timed, workers

_CREATE_ALL = """
import http.client, sys
api = http.client.HTTPConnection("127.0.0.1", 8001)
for line in sys.stdin:
    api.request("POST", "/api/v1/nodes", line, {"Content-Type": "application/json"})
    reply = api.getresponse()
    assert reply.read() and reply.status == 201
"""
# These two would rewrite every Node that has no kubelet behind it, for as long as we measure.
_CONTROLLERS = "*,bootstrapsigner,tokencleaner,-node-lifecycle-controller,-ttl-controller"
_QUIET = {"controllerManager": {"extraArgs": [{"name": "controllers", "value": _CONTROLLERS}]}}


def nothing_to_do(folder):
    with new_cluster(folder) as (lab, _, controller):

        def ping():
            words = ("-i", "inventory.yml", "-m", "ping", "all")
            support.ansible(
                "ansible", *words, folder=folder, prefix=lab.as_controller, **controller.variables()
            ).succeeded()

        def run(playbook):
            assert controller.play(playbook).succeeded().changed == 0

        lab.boot(**workers(29))
        controller.inventory({"cp1": {}}, {name: {} for name in workers(29)})
        controller.join().succeeded()
        playbooks = {"The status": STATUS, "A join with nothing to do": JOIN, "An update with nothing to do": UPDATE}
        baseline, *ours = in_turns(
            lambda: timed(ping), *(lambda each=each: timed(run, each) for each in playbooks.values())
        )
        for work, times in zip(playbooks, ours, strict=True):
            yield at_most(1.2, f"{work}, 30 members", times, baseline)


def tokens(folder):
    with new_cluster(folder) as (_, cluster, controller):

        def render(control_planes, **settings):
            delete_tokens(cluster)
            shutil.rmtree(folder / "kubejoin-out", ignore_errors=True)
            controller.inventory(control_planes, {f"vm{n}": {"via": "cloud-init"} for n in range(500)}, **settings)
            seconds = timed(lambda: controller.join().succeeded())
            assert len(cluster.tokens()) == (500 if control_planes else 0)
            return seconds

        times = in_turns(lambda: render({"cp1": {}}), lambda: render({}, **support.declared()))
        yield at_most(3, "User-data for 500 hosts, live cluster, a token each", *times)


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


def _node_maker(lab, cluster, controller):
    lab.boot(model=21)
    controller.inventory({"cp1": {}}, {"model": {}})
    controller.join().succeeded()
    real = cluster.nodes()["model"]
    cluster.forget("model")
    cluster.admin.sh("systemd-run kubectl --kubeconfig /etc/kubernetes/admin.conf proxy")
    cluster.admin.write("/root/create.py", _CREATE_ALL)

    def create(numbers):
        nodes = "".join(json.dumps(_node_like(real, number)) + "\n" for number in numbers)
        cluster.admin.sh("until ss -tln | grep -q :8001; do sleep 0.1; done; python3 /root/create.py", nodes)

    return create


def labels(folder):
    with new_cluster(folder, **_QUIET) as (lab, cluster, controller):
        create, racks = _node_maker(lab, cluster, controller), iter(range(100))

        def label(count):
            cluster.kubectl("delete --raw '/api/v1/nodes?labelSelector=kubejoin.nodes/host'")
            create(range(count))
            rack = f"r{next(racks)}"
            controller.inventory(
                {"cp1": {}}, {f"n{n}": {"via": "cloud-init", "labels": {"rack": rack}} for n in range(count)}
            )
            seconds = timed(lambda: controller.update().succeeded())
            assert len(cluster.kubectl(f"get nodes -l rack={rack} -o name").split()) == count
            return seconds

        yield at_most(
            3, "A new label on 500 first-boot members, against 5", *in_turns(lambda: label(500), lambda: label(5))
        )

        def role(name, count):
            label(count)
            play = {"hosts": "kube_node", "gather_facts": False, "roles": [f"kubejoin.nodes.{name}"]}
            play["vars"] = {"kubejoin_remove": [f"n{n}" for n in range(count)]} if name == "remove" else {}
            seconds = timed(lambda: controller.play(support.write_json(folder / "site.yml", [play])).succeeded())
            assert len(cluster.nodes()) == 1 + count * (name != "remove")
            return seconds

        for name, few in {"status": 10, "update": 10, "remove": 3}.items():
            times = in_turns(*(functools.partial(role, name, count) for count in (10 * few, few)))
            yield at_most(10, f"The role `{name}`, first-boot members: {10 * few} against {few}", *times)


def large_cluster(folder):
    with new_cluster(folder, **_QUIET) as (lab, cluster, controller):
        create = _node_maker(lab, cluster, controller)
        empty = support.write_json(folder / "empty.yml", [{"hosts": "all", "gather_facts": False}])
        ways = {"by the playbook": JOIN, "by the modules": support.ROOT / "docs/examples/steps.yml"}

        def with_nodes(first, count):
            create(range(first, count))

            def one_worker(playbook):
                lab.boot(new=21)
                controller.inventory({"cp1": {}}, {**{f"n{n}": {} for n in range(1, count)}, "new": {}})
                whole = until_ready(cluster, controller, playbook, ["new"], "--limit", "new")
                return whole, timed(lambda: controller.play(empty, "--limit", "new").succeeded())

            return in_turns(*(lambda each=each: one_worker(each) for each in ways.values()))

        for way, small, large in zip(ways, with_nodes(1, 5), with_nodes(5, 5000), strict=True):
            # Ansible's own extra time for the large inventory is left out.
            net = [whole - more + less for (whole, more), (_, less) in zip(large, small, strict=True)]
            yield at_most(2, f"One worker into 5,000 Nodes, against 5, {way}", net, [whole for whole, _ in small])
