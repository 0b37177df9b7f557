"""What a drain would cost is in the plan, and is paid only with the user's consent."""

from tests.lab.harness.clusters import REMOVE
from tests.lab.harness.machines import until

SCRATCH = [{"name": "scratch", "emptyDir": {}}]


def local_volume(cluster, node, path="/srv"):
    size = {"storage": "1Mi"}
    common = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]}
    pinned = {"local": {"path": path}, "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}
    for kind, spec in (
        ("PersistentVolume", {"capacity": size, **pinned}),
        ("PersistentVolumeClaim", {"resources": {"requests": size}, "volumeName": "disk"}),
    ):
        cluster.create({"apiVersion": "v1", "kind": kind, "metadata": {"name": "disk"}, "spec": common | spec})
    return [{"name": "data", "persistentVolumeClaim": {"claimName": "disk"}}]


def test_each_cost_is_listed_and_blocks_until_it_is_allowed(cluster, controller):
    [w1] = cluster.add(w1=21)
    w1.write("/srv/kept", "data")
    cluster.run_pod("cache", "w1", volumes=SCRATCH)
    cluster.run_pod("bare", "w1", managed=False)
    cluster.run_pod("database", "w1", volumes=local_volume(cluster, "w1"))
    cluster.kubectl("create pdb strict --selector app=database --min-available 1")
    until(lambda: cluster.get("pdb")[0]["status"]["currentHealthy"], "the budget's status")
    pods = cluster.pods_on("w1")
    controller.inventory({"cp1": {}}, {"w1": {}})

    costs = ("emptydir", "default/cache-", "unmanaged-pods", "default/bare", "local-volumes", "default/database-")
    for arguments in (["--check"], []):
        controller.remove("w1", *arguments).failed_with("w1: kubejoin_drain_allow", *costs, "budget default/strict")
    controller.remove("w1", "-e", "kubejoin_drain_allow=emptydir,unmanaged-pods").failed_with("local-volumes")
    controller.remove("w1", "-e", "kubejoin_drain_allow=emptyDirs").failed_with("kubejoin_drain_allow", "emptydir")
    assert cluster.pods_on("w1") == pods and not cluster.is_cordoned("w1")

    everything = ("-e", "kubejoin_drain_allow=emptydir,unmanaged-pods,local-volumes")
    check = controller.remove("w1", *everything, "--check").succeeded()
    assert all(pod in check.output for pod in pods)
    cluster.kubectl("delete pdb strict")
    controller.remove("w1", *everything).succeeded()
    assert "w1" not in cluster.nodes() and w1.path("/srv/kept").read_text() == "data"


def test_a_cost_that_comes_after_the_plan_is_not_paid(cluster, controller):
    cluster.add(w1=21)
    controller.inventory({"cp1": {}}, {"w1": {}})
    with controller.start(REMOVE, "-e", "kubejoin_remove=w1") as run:
        with cluster.lease_held():
            run.await_output("someone@elsewhere")
            cluster.run_pod("database", "w1", volumes=local_volume(cluster, "w1"))
        run.wait().failed_with("kubejoin_drain_allow", "default/database-")
    assert cluster.pods_on("w1") and not cluster.is_cordoned("w1")


def test_a_cordon_of_the_users_own_outlasts_a_refused_drain(cluster, controller):
    cluster.add(w1=21)
    cluster.run_pod("guarded", "w1")
    cluster.kubectl("create pdb guarded --selector app=guarded --min-available 1")
    cluster.kubectl("cordon w1")
    controller.inventory({"cp1": {}}, {"w1": {}})
    controller.remove("w1", "-e", "kubejoin_join_timeout=4s").failed_with("w1 could not be drained")
    assert cluster.is_cordoned("w1")
    assert controller.join().succeeded().changed == 0


def test_a_volume_that_the_wipe_would_delete_is_a_blocker(cluster, controller):
    [w1] = cluster.add(w1=21)
    w1.write("/var/lib/kubelet/volume/kept", "data")
    local_volume(cluster, "w1", "/var/lib/kubelet/volume")
    controller.inventory({"cp1": {}}, {"w1": {}}, drain_allow="local-volumes")
    controller.remove("w1").failed_with("the PersistentVolume disk", "/var/lib/kubelet/volume")
    assert w1.path("/var/lib/kubelet/volume/kept").exists()
