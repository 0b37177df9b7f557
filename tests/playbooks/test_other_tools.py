"""An inventory that has come from Kubespray."""

import yaml

from tests import support
from tests.unit.planned import join_configuration, written_files

PLAYBOOK = support.ROOT / "join-cluster.yml"
THEIRS = {
    "node_labels": {"example.com/gpu": "yes", "rack": "theirs"},
    "node_taints": ["dedicated=gpu:NoSchedule"],
    "kubelet_max_pods": "{{ a_default_of_their_roles }}",
    "kube_pods_subnet": "10.233.64.0/18",
    "kube_service_addresses": "10.233.0.0/18",
}


def run(folder, *arguments):
    return support.ansible("ansible-playbook", "-i", "inventory.yml", PLAYBOOK, *arguments, folder=folder)


def test_its_node_settings_are_honoured_or_named(tmp_path):
    own = {"ip": "10.3.0.4", "ip6": "fd00::4", "kube_override_hostname": "gpu-4", "kubejoin_labels": {"rack": "ours"}}
    workers = {"w1": own, "w2": {"extra_agent_args": "", "kube_override_hostname": "a", "kubejoin_node_name": "b"}}
    support.inventory(tmp_path, {}, workers, {**THEIRS, **support.prefixed(support.declared(via="cloud-init"))})
    output = run(tmp_path).succeeded().output
    assert output.count("are not read") == 1 and "are not read: extra_agent_args, kubelet_max_pods" in output
    first, second = (join_configuration((tmp_path / f"kubejoin-out/{name}/user-data").read_text()) for name in workers)
    registration = first["nodeRegistration"]
    assert (registration["name"], second["nodeRegistration"]["name"]) == ("gpu-4", "b")
    assert registration["taints"] == [{"key": "dedicated", "value": "gpu", "effect": "NoSchedule"}]
    assert {each["name"]: each["value"] for each in registration["kubeletExtraArgs"]} == {
        "node-ip": "10.3.0.4,fd00::4",
        "node-labels": "example.com/gpu=yes,kubejoin.nodes/host=w1,rack=ours",
    }
    run(tmp_path, "-e", "node_taints=wrong").failed_with("w1, w2: node_taints")


def test_its_networks_are_a_new_clusters(tmp_path):
    config = {
        "apiVersion": "kubeadm.k8s.io/v1beta4",
        "kind": "ClusterConfiguration",
        "networking": {"podSubnet": "10.9.0.0/16"},
    }
    ours = {
        "via": "cloud-init",
        "endpoint": "a.example",
        "kubernetes_version": "v1.34.3",
        "embed_lasting_secrets": True,
    }
    support.inventory(
        tmp_path, {"cp1": {}}, {}, {**THEIRS, **support.prefixed({**ours, "distribution_config": config})}
    )
    run(tmp_path, "-e", "kubejoin_create=cp1").succeeded()
    written = written_files((tmp_path / "kubejoin-out/cp1/user-data").read_text())
    _, cluster = yaml.safe_load_all(written["/var/lib/kubejoin/stage/kubeadm-join.yaml"])
    assert cluster["networking"] == {"podSubnet": "10.9.0.0/16", "serviceSubnet": "10.233.0.0/18"}
