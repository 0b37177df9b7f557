"""Each finding, from what the probe reports."""

import pytest
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.planning.diagnosis import is_exempt

from tests.unit.planned import blockers, row, sent_configuration
from tests.unit.world import World, facts, member

ENDPOINT = "api.example.com:8443"
CONTAINERD = {"name": "containerd", "cgroup_driver": "systemd", "tells_driver": False}
DUAL = [{"interface": "eth0", "address": address} for address in ("10.0.0.50", "fd00::50")]
ENCRYPTED = {
    "extraArgs": [
        {"name": "encryption-provider-config", "value": "/in/enc.yaml"},
        {"name": "audit-log-path", "value": "/a"},
    ],
    "extraVolumes": [{"hostPath": "/etc/enc", "mountPath": "/in/"}],
}


def plan_for(found, settings=None, control_plane=False, **configuration):
    hosts = {"h": settings or {}}
    world = World(hosts, **configuration) if control_plane else World(workers=hosts, **configuration)
    world.facts["h"] = facts("h", **found)
    return world.plan()


@pytest.mark.parametrize(
    ("found", "message"),
    [
        ({"ip": "10.0.0.1"}, "its address 10.0.0.1 is also that of cp1, as on a NAT interface"),
        ({"handshake": {"targets": ["10.0.0.50"]}}, "10.0.0.50 is the cluster's virtual address"),
        ({"route_source": "169.254.3.4"}, "no address of the host fits a route to the cluster"),
        ({"handshake": {"clock_ahead": -600}}, "its clock is 600 s behind the cluster's"),
        ({"no_proxy": ["localhost,.internal"]}, "its proxy would catch the traffic to api.example.com"),
        ({"runtime": {**CONTAINERD, "cri_disabled": True}}, "containerd has its CRI plugin disabled"),
        (
            {"runtime": {**CONTAINERD, "cgroup_driver": "cgroupfs"}},
            "uses the cgroup driver cgroupfs, and the kubelet systemd",
        ),
        ({"swap_now": True}, "swap is on"),
        ({"swap_at_boot": ["/etc/fstab"]}, "swap will be on after the next boot"),
        ({"forwarding": []}, "IPv4 forwarding is off. Fix: switch forwarding on, or set kubejoin_prepare"),
        ({"ports": [10250]}, "port 10250 is in use"),
        ({"missing_programs": ["mount"]}, "mount is not installed"),
        (
            {"faults": {ENDPOINT: "refused"}, "handshake": {"is_own": True}},
            "a proxy on each node, as Kubespray installs",
        ),
        ({"faults": {ENDPOINT: "ca"}}, "answers with the certificate of another CA"),
        ({"leftovers": ["/var/lib/rancher/k3s/agent/kubelet.kubeconfig"]}, "belongs to another cluster, of k3s"),
    ],
)
def test_findings_on_any_host(found, message):
    reported = blockers(plan_for(found))
    assert reported.startswith("h: ") and message in reported


@pytest.mark.parametrize(
    ("found", "configuration", "message"),
    [
        ({"ports": [2380]}, {}, "port 2380 is in use"),
        ({"folders": {"/var/lib/etcd": ["member"]}}, {}, "/var/lib/etcd is not empty"),
        ({"faults": {ENDPOINT: "refused"}, "handshake": {"is_own": True}}, {}, "leads back to the host itself"),
        ({}, {"apiServer": ENCRYPTED}, "lacks /etc/enc/enc.yaml, which the API server reads"),
        ({}, {"etcd": {"external": {"endpoints": ["https://10.0.0.1:2379"]}}}, "on the control planes outside kubeadm"),
        ({}, {"networking": {"serviceSubnet": "fd00:96::/112"}}, "the cluster's first family is IPv6"),
    ],
)
def test_findings_on_a_control_plane(found, configuration, message):
    assert message in blockers(plan_for(found, control_plane=True, **configuration))


@pytest.mark.parametrize(
    ("found", "settings"),
    [
        ({"swap_now": True}, {"kubelet_args": {"fail-swap-on": False}}),
        ({"swap_now": True}, {"kubeadm_patches": [{"target": "kubeletconfiguration", "patch": {"failSwapOn": False}}]}),
        ({"runtime": {**CONTAINERD, "cgroup_driver": "cgroupfs", "tells_driver": True}}, {}),
        ({"missing_programs": ["conntrack", "crictl", "kubectl"]}, {}),
        ({"no_proxy": [".example.com"], "handshake": {"clock_ahead": 5}}, {}),
        ({"ports": [10250]}, {"distribution_config": {"nodeRegistration": {"ignorePreflightErrors": ["Port-10250"]}}}),
    ],
)
def test_what_is_no_obstacle(found, settings):
    assert not blockers(plan_for(found, settings))


def test_what_is_only_reported():
    found = {"folders": {"/var/lib/etcd": ["lost+found"]}, "firewall": "ufw", "selinux": True}
    supplied = {"files": [{"path": "/etc/enc/enc.yaml", "content": ""}]}
    plan = plan_for(found, supplied, control_plane=True, apiServer=ENCRYPTED)
    assert not blockers(plan) and [note.split()[0] for note in row(plan, "h").notes] == [
        "/var/lib/etcd",
        "ufw",
        "SELinux",
    ]


def test_dual_stack_takes_both_addresses_in_the_clusters_order():
    plan = plan_for({"addresses": DUAL}, networking={"serviceSubnet": "fd00:96::/112,10.96.0.0/12"})
    assert {"name": "node-ip", "value": "fd00::50,10.0.0.50"} in sent_configuration(plan, "h")["nodeRegistration"][
        "kubeletExtraArgs"
    ]


def test_clones():
    world = World(workers={"a": {}, "b": {}, "c": {}})
    world.facts |= {name: facts(name, ip=f"10.0.0.{ord(name)}", product_uuid="same") for name in "ab"}
    world.facts["c"] = facts("c", world.control_planes[0] | {"name": "original"}, ip="10.0.0.7")
    found = blockers(world.plan())
    assert "a: its product UUID is also that of b" in found
    assert "c: holds the certificate of the Node original, whose address 10.0.0.1 it does not have" in found


@pytest.mark.parametrize(
    ("stale", "blocks"),
    [
        (member("gone", "10.0.0.9", healthy=False), True),
        (member("", "10.0.0.9", healthy=False, learner=True), True),
        (member("cp2", "10.0.0.50", healthy=False, learner=True), True),
        (member("", "10.0.0.50", healthy=False, learner=True), False),
    ],
)
def test_a_stale_etcd_member(stale, blocks):
    world = World({"cp2": {}})
    world.etcd.append(stale)
    assert ("is stale, and would fail the join" in blockers(world.plan())) == blocks


@pytest.mark.parametrize(
    ("host", "no_proxy", "exempt"),
    [
        ("10.0.0.1", "a, 10.0.0.0/8", True),
        ("10.0.0.1", "10.0.0.10,.0.1", False),
        ("api.example.com", "example.com", True),
        ("example.com", ".example.com", False),
        ("badexample.com", "example.com", False),
        ("anything", "*", True),
        ("127.0.0.1", "", True),
    ],
)
def test_no_proxy(host, no_proxy, exempt):
    assert is_exempt(host, no_proxy) == exempt


@pytest.mark.parametrize(
    ("version", "settings", "blocks"),
    [
        ("v1.34.3", {}, False),
        ("v1.35.0", {}, True),
        ("v1.35.0", {"prepare": True}, True),
        ("v1.35.0", {"kubelet_args": {"fail-cgroupv1": False}}, False),
    ],
)
def test_cgroup_v1(version, settings, blocks):
    world = World(workers={"h": settings})
    world.version, world.facts["h"] = (
        version,
        facts("h", cgroup_v1=True, versions={"kubeadm": version, "kubelet": version}),
    )
    assert ("it uses cgroup v1" in blockers(world.plan())) == blocks


@pytest.mark.parametrize(
    ("change", "by_file"),
    [
        ({}, False),
        ({"open_to_all": None}, True),
        ({"advertised": "10.0.0.1:6443"}, True),
        ({"configuration": {"apiServer": {"extraArgs": {"anonymous-auth": "false"}}}}, True),
    ],
)
def test_discovery_is_by_file_where_cluster_info_would_not_do(change, by_file):
    world = World(workers={"h": {}})
    vars(world).update(change)
    assert ("file" in sent_configuration(world.plan(), "h")["discovery"]) == by_file
