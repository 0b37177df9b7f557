"""What must not suffer while nodes are rolled: a client that writes, and a Deployment with a budget."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from .clusters import IDLE_IMAGE, Cluster
from .machines import until

_KUBECTL = "kubectl --kubeconfig /root/admin.conf --request-timeout 5s"
_HEALTHY = "get pdb guarded -o 'jsonpath={.status.currentHealthy}{\"\\n\"}'"
_LOOP = f"""until [ -e /root/stop ]; do
  name=write-$((++n))
  {_KUBECTL} create configmap $name && echo $name >>/root/acknowledged
  {_KUBECTL} {_HEALTHY} >>/root/healthy
  sleep 1
done"""


def _deploy(cluster: Cluster, replicas: int) -> None:
    labels = {"app": "guarded"}
    spread = {"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway"}
    pod = {
        "hostNetwork": True,
        "terminationGracePeriodSeconds": 1,
        "topologySpreadConstraints": [{**spread, "labelSelector": {"matchLabels": labels}}],
        "containers": [{"name": "idle", "image": IDLE_IMAGE}],
    }
    template = {"metadata": {"labels": labels}, "spec": pod}
    spec = {"replicas": replicas, "minReadySeconds": 2, "selector": {"matchLabels": labels}, "template": template}
    cluster.create({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "guarded"}, "spec": spec})
    cluster.kubectl(f"create pdb guarded --selector app=guarded --min-available {replicas - 1}")
    until(lambda: cluster.kubectl(_HEALTHY).strip() == str(replicas), "the Deployment")


@contextmanager
def undisturbed(cluster: Cluster, replicas: int) -> Iterator[None]:
    """From the load balancer's machine, through the endpoint."""
    client = cluster.lab.machines["lb"]
    _deploy(cluster, replicas)
    client.sh("rm -f /root/stop /root/acknowledged /root/healthy")
    client.write("/root/admin.conf", cluster.admin.path("/etc/kubernetes/admin.conf").read_text())
    with subprocess.Popen(client.command(_LOOP), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        try:
            yield
        finally:
            client.write("/root/stop", "")
    acknowledged = set(client.sh("cat /root/acknowledged").split())
    assert len(acknowledged) > 20 and acknowledged <= {each["metadata"]["name"] for each in cluster.get("configmaps")}
    assert min(map(int, client.sh("cat /root/healthy").split())) >= replicas - 1
