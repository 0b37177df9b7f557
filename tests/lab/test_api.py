"""The API client, with the real kubectl and a real API server."""

import http.server
import json
import subprocess
import threading

import pytest
from ansible_collections.kubejoin.nodes.plugins.module_utils import api, cluster_changes, removal
from ansible_collections.kubejoin.nodes.plugins.module_utils.api_paths import NODES
from ansible_collections.kubejoin.nodes.plugins.module_utils.cluster_access import reach
from ansible_collections.kubejoin.nodes.plugins.module_utils.errors import JoinError

from tests import support
from tests.lab.harness import image
from tests.lab.harness.clusters import Cluster
from tests.lab.harness.machines import VERSION


@pytest.fixture(scope="module")
def access(lab):
    admin = Cluster.found(lab, *lab.boot(cp1=11)).admin
    kubectl = [*lab.as_controller, str(image.programs(VERSION) / "kubectl")]
    return {"kubeconfig": str(admin.path("/etc/kubernetes/admin.conf")), "decrypted": "", "kubectl": [kubectl]}


def kubeconfig_for(server, folder):
    config = {
        "clusters": [{"name": "a", "cluster": {"server": server}}],
        "contexts": [{"name": "a", "context": {"cluster": "a"}}],
        "current-context": "a",
    }
    return str(support.write_json(folder / "kubeconfig", config))


def test_a_list_is_read_to_its_last_page(access, monkeypatch):
    with reach(access) as client:
        whole = client.items("/api/v1/namespaces")
        monkeypatch.setattr(api, "_PAGE_SIZE", 1)
        assert len(list(client.pages("/api/v1/namespaces"))) >= len(whole) > 1
        assert client.items("/api/v1/namespaces") == whole


def test_a_node_that_is_newer_than_the_plan_stays(access):
    path = f"{NODES}/again"
    with reach(access) as client:
        planned = client.send("POST", NODES, {"metadata": {"name": "again"}})["metadata"]["uid"]
        client.send("DELETE", path)
        newer = client.send("POST", NODES, {"metadata": {"name": "again"}})["metadata"]["uid"]
        stale = {"name": "again", "uid": planned}
        with pytest.raises(JoinError, match="newer than the plan"):
            removal.drain(client, {"holder": "a test", "node": stale, "allowed": [], "seconds": 5, "pods": None})
        with pytest.raises(JoinError, match="newer than the plan"):
            removal.have_member_removed(client, {"node": stale, "label": "etcd", "request": "a", "confirmation": "b"})
        with pytest.raises(JoinError, match="UID"):
            cluster_changes.delete(client, {"uids": {path: planned}})
        assert [cluster_changes.delete(client, {"uids": {path: newer}})["paths"] for _ in range(2)] == [[path], []]


def test_the_path_in_a_kubeconfigs_server_chooses_the_cluster(access, tmp_path):
    command = [*access["kubectl"][0], "--kubeconfig", access["kubeconfig"], "proxy", "--api-prefix=/k8s/clusters/c-1/"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as gateway:
        try:
            server = f"http://{gateway.stdout.readline().split()[-1]}/k8s/clusters/c-1"
            with reach({**access, "kubeconfig": kubeconfig_for(server, tmp_path)}) as client:
                assert client.get(f"{NODES}/cp1")["kind"] == "Node"
        finally:
            gateway.terminate()


def test_a_throttled_request_is_sent_again(lab, tmp_path):
    """Against a stand-in: a real server cannot be made to throttle one chosen request."""
    statuses = [429, 503, 200]

    class Throttling(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status := statuses.pop(0))
            self.send_header("Retry-After", "1")
            self.end_headers()
            self.wfile.write(json.dumps({"code": status}).encode())

    with http.server.HTTPServer(("127.0.0.1", 0), Throttling) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        kubeconfig = kubeconfig_for(f"http://127.0.0.1:{server.server_port}", tmp_path)
        with reach(
            {"kubeconfig": kubeconfig, "decrypted": "", "kubectl": [[str(image.programs(VERSION) / "kubectl")]]}
        ) as client:
            assert client.get("/version") == {"code": 200}
        server.shutdown()
