import json
from contextlib import nullcontext

import pytest
from ansible_collections.kubejoin.nodes.plugins.module_utils import cluster_reads
from ansible_collections.kubejoin.nodes.plugins.module_utils.errors import JoinError, refuse

from tests import openshift
from tests.unit.planned import blockers
from tests.unit.world import World

INFRASTRUCTURE = "/apis/config.openshift.io/v1/infrastructures/cluster"
POINTER = "/api/v1/namespaces/openshift-machine-api/secrets/worker-user-data"


class OpenShift(World):
    def observation(self):
        found = super().observation()
        found["objects"].clear()
        data = {"userData": openshift.encoded(json.dumps(openshift.pointer("worker")))}
        found["objects"][POINTER] = {"metadata": {"name": "worker-user-data"}, "data": data}
        found["objects"][INFRASTRUCTURE] = self.platform and {"status": {"platformStatus": {"type": self.platform}}}
        return found


def plan(cluster_platform, host="w4", **settings):
    world = OpenShift(workers={host: {"via": "ignition", "node_ip": "10.0.0.24", **settings}})
    world.platform, world.limit = cluster_platform, [host]
    return world.plan()


def writing(path, text):
    files = [openshift.file(path, text)]
    return {"ignition_config": {"ignition": {"version": "3.2.0"}, "storage": {"files": files}}}


@pytest.mark.parametrize(
    ("platform", "settings", "message"),
    [
        ("AWS", {}, "private DNS name"),
        ("AWS", {"node_name": "worker-4"}, "private DNS name"),
        ("AWS", {"node_name": "ec2-203-0-113-7.compute-1.amazonaws.com"}, "private DNS name"),
        (None, {"platform": "aws"}, "private DNS name"),
        ("AlibabaCloud", {}, "instance ID"),
        ("OpenStack", {}, "the server's name"),
        ("PowerVS", {}, "the instance's host name"),
        ("None", writing("/etc/hostname", "Other\n"), "'other', from your /etc/hostname"),
        ("GCP", {"files": [{"path": "/etc/hostname", "content": "other"}]}, "'other', from your /etc/hostname"),
        ("OpenStack", writing("/etc/kubernetes/node.env", "KUBELET_NODE_NAME=other"), "'other', from your"),
    ],
)
def test_a_name_that_the_kubelet_will_not_use_is_blocked(platform, settings, message):
    found = str(blockers(plan(platform, **settings)))
    assert "kubejoin_node_name" in found and message in found


@pytest.mark.parametrize(
    ("platform", "host", "settings"),
    [
        ("AWS", "w4", {"node_name": "ip-10-0-0-24.ec2.internal"}),
        ("AWS", "w4", {"node_name": "i-0123456789abcdef0.eu-west-1.compute.internal"}),
        ("AWS", "ip-10-0-0-24.example.com", {}),
        ("AWS", "w4", writing("/etc/kubernetes/node.env", 'A=b\nKUBELET_NODE_NAME="w4"\n')),
        ("AWS", "ip-10-0-0-24.ec2.internal", writing("/etc/hostname", "other")),
        ("AlibabaCloud", "cn-hangzhou.i-bp1abc", {}),
        ("OpenStack", "w4", {"node_name": "server-4"}),
        ("OpenStack", "w4", {"node_name_from": "inventory"}),
        ("None", "w4", {"platform": "aws"}),
        ("None", "w4", writing("/etc/hostname", "# mine\nW4\n")),
        *((platform, "w4", {}) for platform in ("GCP", "Azure", "VSphere", "Nutanix", "BareMetal", None)),
    ],
)
def test_the_kubelets_own_name_passes(platform, host, settings):
    assert not blockers(plan(platform, host, **settings))


def test_a_kubeconfig_need_not_be_allowed_to_read_the_platform(monkeypatch):
    class Api:
        def send(self, method, path, tolerate=()):
            if path != "/version" and 403 not in tolerate:
                raise refuse("forbidden")
            return {"gitVersion": "v1.34.0"} if path == "/version" else None

        def get(self, path):
            return self.send("GET", path)

    monkeypatch.setattr(cluster_reads, "reach", lambda access: nullcontext(Api()))
    for name in ("labelled_nodes", "_has_ready_node", "find_nodes", "_our_secrets"):
        monkeypatch.setattr(cluster_reads, name, lambda *_: [])
    request = {"accesses": [{"etcd": None}], "names": [], "host_ids": [], "all_nodes": False}
    assert cluster_reads._observation({**request, "paths": [INFRASTRUCTURE]}, 0)["objects"] == {INFRASTRUCTURE: None}
    with pytest.raises(JoinError, match="forbidden"):
        cluster_reads._observation({**request, "paths": [POINTER]}, 0)
