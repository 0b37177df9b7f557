"""A node that cannot work is never called joined, and the run says why within a minute."""

import json
import re

import pytest
import yaml

from tests.lab.harness.clusters import IDLE_IMAGE, network_plugin
from tests.lab.harness.machines import until

FINISHED = "kubejoin.nodes/finished"
# Long enough to tell a run that gives the reason from one that merely gives up.
TIMEOUT = {"join_timeout": "100s"}
SWAP_UNIT = "[Swap]\nWhat=/absent\n[Install]\nWantedBy=swap.target\n"
NO_IP = '#!/bin/sh\n[ "$4" != to ] || { echo "ip: not found" >&2; exit 127; }\nexec /usr/bin/ip "$@"\n'
CRASH = "busybox sleep 2; echo no pod CIDR; exit 1"
DENIAL = """
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: names}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [nodes]}]
  validations: [{expression: "object.metadata.name != 'denied'", message: ask the platform team}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: names}
spec: {policyName: names, validationActions: [Deny]}
"""


def finished(cluster):
    return {name for name, node in cluster.nodes().items() if FINISHED in node["metadata"].get("annotations", {})}


def filter_port(machine, port, chain="INPUT", change="-A"):
    machine.sh(f"iptables {change} {chain} -p tcp --dport {port} ! -{chain[0].lower()} lo -j DROP")


def lose_sandbox_image(machine):
    machine.sh("sed -i s/pause:3.10.1/pause:absent/ /etc/containerd/config.toml; systemctl restart containerd")


def failed_early(run, *phrases):
    run.failed_with(*phrases)
    assert "kubejoin_join_timeout" not in run.output, run.output
    assert max(map(int, re.findall(r"(\d+) s so far", run.output)), default=0) < 60, run.output
    return run


@pytest.fixture
def edit_config(cluster):
    """Change one of kubeadm's ConfigMaps, until the test ends."""
    before = {}

    def store(name, key, text):
        cluster.kubectl(f"-n kube-system patch cm {name} --patch-file /dev/stdin", json.dumps({"data": {key: text}}))

    def edit(name, **changes):
        [(key, text)] = json.loads(cluster.kubectl(f"-n kube-system get cm {name} -o json"))["data"].items()
        before.setdefault((name, key), text)
        store(name, key, yaml.safe_dump({**yaml.safe_load(text), **changes}))

    yield edit
    for (name, key), text in before.items():
        store(name, key, text)


def test_a_node_comes_back_after_a_reboot(lab, cluster, controller):
    disabled, masked, swapping, clone = lab.boot(disabled=21, masked=22, swapping=23, clone=24)
    disabled.sh("systemctl disable kubelet containerd")
    masked.sh("rm /etc/systemd/system/kubelet.service; systemctl mask --now kubelet")
    swapping.write("/etc/systemd/system/absent.swap", SWAP_UNIT)
    swapping.sh("systemctl enable absent.swap")
    clone.sh(f"umount /etc/machine-id; echo {cluster.admin.sh('cat /etc/machine-id').strip()} >/etc/machine-id")
    controller.inventory({"cp1": {}}, {name: {} for name in ("disabled", "masked", "swapping", "clone")}, **TIMEOUT)
    failed_early(
        controller.join(),
        "masked: the kubelet's unit is masked",
        "swapping: swap will be on after the next boot",
        "in absent.swap too",
        "clone: its /etc/machine-id is also that of cp1",
        "1 joined",
    )
    disabled.reboot()
    until(lambda: disabled.succeeds("curl -f localhost:10248/healthz"), "the kubelet", 40)


def test_the_clusters_settings_must_fit_the_host(lab, cluster, controller, edit_config):
    lab.boot(cp2=12, w1=21, w2=22)
    edit_config("kubelet-config", resolvConf="/run/systemd/resolve/resolv.conf")
    edit_config("kubeadm-config", apiServer={"extraArgs": [{"name": "advertise-address", "value": cluster.admin.ip}]})
    own = {"kubelet_args": {"resolv-conf": "/etc/resolv.conf"}}
    controller.inventory({"cp1": {}, "cp2": own}, {"w1": {}, "w2": own}, **TIMEOUT)
    controller.join("--check").failed_with(
        "w1: the kubelet's resolvConf is /run/systemd/resolve/resolv.conf, which this host lacks",
        "cp2: apiServer.extraArgs gives every control plane the advertise-address 10.77.0.11, which is cp1's",
    )
    controller.join("--limit", "w2").succeeded()
    controller.inventory({"cp1": {}}, {"booted": {"via": "cloud-init"}})
    controller.join().succeeded()
    record = lab.boot_from(controller.output("booted"), "booted", 23).await_record()
    assert (record["state"], record["step"]) == ("failed", "check the kubelet's files")


def test_a_closed_way_is_found_before_etcd_changes(lab, cluster, controller):
    [second] = lab.boot(cp2=12)
    controller.inventory({"cp1": {}, "cp2": {}}, {}, **TIMEOUT)
    filter_port(second, 2380)
    filter_port(second, 2379, "OUTPUT")
    failed_early(controller.join(), "from cp1 to 10.77.0.12:2380: no answer", "from cp2 to 10.77.0.11:2379: no answer")
    assert ":238" not in second.sh("ss -tln") and not cluster.tokens()

    second.sh("iptables -F")
    lose_sandbox_image(second)
    failed_early(controller.join(), "cannot pull its sandbox image, registry.k8s.io/pause:absent")
    assert cluster.etcd("member list").count("\n") == 1


@pytest.mark.slow
def test_workers_that_cannot_work(lab, cluster, controller):
    filtered, no_sandbox, was_ready, _, _ = lab.boot(filtered=21, sandbox=22, ready=23, denied=24, flag=25)
    filter_port(filtered, 10250)
    lose_sandbox_image(no_sandbox)
    # With a network plugin in its image, a Node is Ready although no pod can start.
    lose_sandbox_image(was_ready)
    was_ready.write("/etc/cni/net.d/10-lab.conflist", cluster.admin.sh("cat /etc/cni/net.d/10-lab.conflist"))
    cluster.kubectl("apply -f -", DENIAL)
    workers = {name: {} for name in ("filtered", "sandbox", "ready", "denied")}
    workers |= {"flag": {"kubelet_args": {"max-pod": 200}}, "field": {"kubelet_args": {"maxPods": 200}}}
    controller.inventory({"cp1": {}}, workers, **TIMEOUT)
    run = failed_early(
        controller.join(),
        "filtered: the API server cannot reach its kubelet",
        "ask the platform team",
        "unknown flag: --max-pod",
        "maxPods is not a kubelet flag",
        "probably max-pods",
    )
    for name in ("sandbox", "ready"):
        assert re.search(rf"{name}: its pods do not start\s+kube-system/network-\w+: .*pause:absent", run.output)
    assert "Waiting for denied" in run.output and "the kubelet has not registered the Node" in run.output
    assert not finished(cluster) and not cluster.tokens()

    filtered.sh("iptables -F")
    cluster.kubectl("delete -f -", DENIAL)
    controller.inventory({"cp1": {}}, {name: {} for name in ("filtered", "denied", "flag")}, **TIMEOUT)
    controller.join().succeeded()
    assert finished(cluster) == {"filtered", "denied", "flag"}


@pytest.mark.slow
def test_a_network_plugin_or_kubelet_that_starts_and_then_fails(lab, cluster, controller):
    lab.boot(crashing=21, full=22, reserved=23, cloud=24)
    crash = {"name": "main", "image": IDLE_IMAGE, "command": ["busybox", "sh", "-c", CRASH]}
    spec = {
        "hostNetwork": True,
        "nodeSelector": {"kubernetes.io/hostname": "crashing"},
        "tolerations": [{"operator": "Exists"}],
        "containers": [crash],
        "volumes": [{"name": "cni", "hostPath": {"path": "/etc/cni"}}],
    }
    labels = {"app": "overlay"}
    daemons = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": spec}}
    cluster.create({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "overlay"}, "spec": daemons})
    flags = {"full": {"max-pods": 0}, "reserved": {"kube-reserved": "cpu=100"}, "cloud": {"cloud-provider": "external"}}
    workers = {name: {"kubelet_args": own} for name, own in flags.items()}
    controller.inventory({"cp1": {}}, {"crashing": {}, **workers}, join_timeout="2m")
    run = controller.join().failed_with(
        "its container main keeps crashing: no pod CIDR",
        "Too many pods",
        "invalid Node Allocatable",
        "as cloud; it takes no pods until a cloud controller",
    )
    assert "kubejoin_join_timeout" not in run.output and finished(cluster) == {"cloud"}
    controller.inventory({"cp1": {}}, {"reserved": {"kubelet_args": {"kube-reserved": "cpu=100m"}}}, **TIMEOUT)
    controller.join().succeeded()


@pytest.mark.slow
def test_mistakes_in_a_network_plugins_manifest_are_named_by_every_run(lab, cluster, controller):
    lab.boot(secret=21, command=22)
    for name in ("secret", "command"):
        plugin = network_plugin()
        spec = plugin["spec"]["template"]["spec"]
        plugin["metadata"], spec["nodeSelector"] = {"name": name}, {"kubernetes.io/hostname": name}
        if name == "secret":
            spec["volumes"].append({"name": "key", "secret": {"secretName": "absent"}})
            spec["containers"][0]["volumeMounts"].append({"name": "key", "mountPath": "/key"})
        else:
            spec["containers"][0]["command"] = ["busybx"]
        cluster.create(plugin)
    controller.inventory({"cp1": {}}, {"secret": {}, "command": {}}, **TIMEOUT)
    for _ in range(2):
        run = failed_early(controller.join(), 'secret "absent" not found', '"busybx": executable file not found')
        assert re.search(r'Waiting for secret, .*secret "absent" not found', run.output)


@pytest.mark.slow
def test_a_static_pod_that_crashes_is_quoted(lab, cluster, controller):
    lab.boot(cp2=12)
    flag = [{"op": "add", "path": "/spec/containers/0/command/-", "value": "--no-such-flag"}]
    patches = [{"target": "kube-apiserver", "type": "json", "patch": flag}]
    controller.inventory({"cp1": {}, "cp2": {"kubeadm_patches": patches}}, {}, join_timeout="3m")
    run = controller.join().failed_with("kube-apiserver keeps crashing", "unknown flag: --no-such-flag")
    assert "kubejoin_join_timeout" not in run.output
    controller.inventory({"cp1": {}, "cp2": {}}, {})
    controller.join().succeeded()
    assert cluster.voters() == cluster.ready() == {"cp1", "cp2"}


@pytest.mark.slow
def test_a_machine_that_boots_at_another_address(lab, cluster, controller):
    moved = {"via": "cloud-init", "node_ip": "10.77.0.99"}
    controller.inventory({"cp1": {}}, {"moved": moved, "unchecked": {**moved, "node_ip": "10.77.0.98"}}, **TIMEOUT)
    controller.join().succeeded()
    first = lab.boot_from(controller.output("moved"), "moved", 21)
    # Without `ip`, the machine cannot find out for itself.
    second = lab.boot_from(
        controller.output("unchecked"), "unchecked", 22, before=lambda m: m.write("/usr/local/sbin/ip", NO_IP, 0o755)
    )
    assert first.await_record()["state"] == "failed"
    assert "lacks the address 10.77.0.99" in first.path("/var/log/cloud-init-output.log").read_text()
    second.assert_joined()
    cluster.await_ready("unchecked")
    failed_early(controller.join(), "unchecked: the Node unchecked has no InternalIP")
    assert "moved" not in cluster.nodes() and not finished(cluster)


@pytest.mark.slow
def test_serving_certificates_are_approved_for_known_names_only(lab, cluster, controller, edit_config):
    edit_config("kubelet-config", serverTLSBootstrap=True)
    cluster.add(stranger=23)
    lab.boot(w1=21)
    boot = {"via": "cloud-init"}
    controller.inventory({"cp1": {}}, {"known": {**boot, "node_ip": "10.77.0.22"}, "unknown": boot})
    controller.join().succeeded()
    for number, name in ((22, "known"), (24, "unknown")):
        lab.boot_from(controller.output(name), name, number)
    cluster.await_ready("known", "unknown")
    workers = {"w1": {}, "known": {**boot, "node_ip": "10.77.0.22"}, "unknown": {**boot, "machine": ""}}
    controller.inventory({"cp1": {}}, workers, **TIMEOUT)
    failed_early(controller.join(), "unknown: its kubelet asks for a serving certificate for 10.77.0.24", "2 joined")
    serving = [each for each in cluster.get("csr") if each["spec"]["signerName"].endswith("serving")]
    assert {each["spec"]["username"] for each in serving if each["status"]} == {"system:node:w1", "system:node:known"}
    [pod] = cluster.get("pods -n kube-system --field-selector spec.nodeName=w1")
    assert cluster.kubectl(f"-n kube-system logs {pod['metadata']['name']}") == ""


def test_the_real_cause_is_named(lab, cluster, controller):
    [worker] = lab.boot(w1=21)
    controller.inventory({"cp1": {}}, {"w1": {}})
    controller.join().succeeded()
    worker.sh("systemctl stop kubelet; rm /var/lib/kubelet/pki/kubelet-client*")
    controller.join().failed_with("w1: it has joined this cluster, but its kubelet's client certificate is gone")

    path = cluster.admin.path("/etc/kubernetes/admin.conf")
    before = path.read_text()
    try:
        path.write_text(cluster.with_expired_certificate(before))
        run = controller.join().failed_with(
            "certificate in /etc/kubernetes/admin.conf expired on Jan", "kubejoin_renew"
        )
    finally:
        path.write_text(before)
    assert "rights" not in run.output
