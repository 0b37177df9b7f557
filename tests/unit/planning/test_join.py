import pytest
from ansible_collections.kubejoin.nodes.plugins.module_utils.errors import JoinError, refuse
from ansible_collections.kubejoin.nodes.plugins.plugin_utils import pki
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.model import tokens
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.model.plan import Action
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.steps.issue_token import IssueToken
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.steps.revoke_tokens import RevokeTokens
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.steps.share_credentials import ShareCredentials
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.steps.verify import Verify

from tests import support
from tests.unit.planned import blockers, join_configuration, rendered, row, sent_configuration, sent_files, steps
from tests.unit.world import CONTROL_PLANE, NOW, World, facts, new_folder, node

BOOT = {"via": "cloud-init"}
PIN = pki.authority(support.key_pair("ca").certificate, "").pins[0]
OTHER_CA = support.key_pair("elsewhere").certificate


def arguments(config):
    return {entry["name"]: entry["value"] for entry in config["nodeRegistration"]["kubeletExtraArgs"]}


def test_dynamic_defaults_come_from_the_node():
    world = World({"second": {}})
    world.facts["second"] = facts("CP2.example.com", runtimes=["/var/run/crio/crio.sock"])
    config = sent_configuration(world.plan(), "second")
    assert config["nodeRegistration"]["name"] == "cp2.example.com"
    assert config["nodeRegistration"]["criSocket"] == "unix:///var/run/crio/crio.sock"
    assert config["nodeRegistration"]["taints"] == [{"key": CONTROL_PLANE, "effect": "NoSchedule"}]
    assert config["controlPlane"] == {"localAPIEndpoint": {"advertiseAddress": "10.0.0.50", "bindPort": 6443}}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"node_cidr": "192.168.0.0/16"}, "192.168.1.50"),
        ({"node_interface": "eth1"}, "192.168.1.50"),
        ({"kubelet_args": {"node-ip": "192.168.1.50"}}, "192.168.1.50"),
        ({"kubelet_args": {"cloud-provider": "external"}}, None),
    ],
)
def test_the_nodes_address(settings, expected):
    assert arguments(sent_configuration(World(workers={"w": settings}).plan(), "w")).get("node-ip") == expected


@pytest.mark.parametrize(
    ("taints", "keys"), [(None, [CONTROL_PLANE]), ([], []), (["a:NoExecute"], [CONTROL_PLANE, "a"])]
)
def test_a_control_plane_loses_its_taint_only_when_told(taints, keys):
    config = sent_configuration(World({"cp2": {"taints": taints}}).plan(), "cp2")
    assert [taint["key"] for taint in config["nodeRegistration"]["taints"]] == keys


def test_variables_are_laid_over_the_base():
    base = {
        "nodeRegistration": {
            "name": "base",
            "kubeletExtraArgs": {"v": "1", "a": "b", "node-labels": f"x=1,{CONTROL_PLANE}x="},
        }
    }
    base["discovery"] = {"bootstrapToken": {"apiServerEndpoint": "10.0.0.1:6443", "unsafeSkipCAVerification": True}}
    plan = World(workers={"w": {"distribution_config": base, "kubelet_args": {"v": 2}, "labels": {"y": "2"}}}).plan()
    config = sent_configuration(plan, "w")
    assert config["nodeRegistration"]["name"] == "base"
    assert arguments(config) == {
        "a": "b",
        "v": "2",
        "node-ip": "10.0.0.50",
        "node-labels": "kubejoin.nodes/host=w,x=1,y=2",
    }
    assert steps(plan, Verify)[0].node["labels"] == {f"{CONTROL_PLANE}x": ""}
    by_token = config["discovery"]["bootstrapToken"]
    assert (by_token["apiServerEndpoint"], by_token["caCertHashes"]) == ("10.0.0.1:6443", [PIN])
    assert "unsafeSkipCAVerification" not in by_token


def test_the_api_version_follows_the_nodes_kubeadm():
    world = World(workers={"w": {}}, kubernetesVersion="v1.30.3")
    world.facts["w"] = facts("w", versions={"kubeadm": "v1.31.0", "kubelet": "Kubernetes v1.30.3"})
    assert sent_configuration(world.plan(), "w")["apiVersion"] == "kubeadm.k8s.io/v1beta4"


def test_an_outdated_cluster_info_does_not_tie_the_kubelet_to_one_server():
    world = World(workers={"w": {}})
    world.advertised = "10.0.0.1:6443"
    plan = world.plan()
    assert "file" in sent_configuration(plan, "w")["discovery"]
    assert any(b'"server": "https://api.example.com:8443"' in content for content in sent_files(plan, "w").values())


def test_ipv6_is_bracketed_before_a_port():
    world = World(workers={"w": {"registration_method": "internal-first"}})
    world.control_planes[0]["addresses"] = [{"type": "InternalIP", "address": "fd00::1"}]
    assert sent_configuration(world.plan(), "w")["discovery"]["bootstrapToken"]["apiServerEndpoint"] == "[fd00::1]:6443"


@pytest.mark.parametrize(
    ("settings", "found", "message", "stops"),
    [
        ({}, {"identity": {"name": "w", "ca_cert": OTHER_CA}}, "belongs to another cluster", True),
        ({}, {"identity": {"name": "w", "status": 404}}, "that Node has been deleted", True),
        ({}, {"identity": {"name": "w", "status": 401}}, "refuses the certificate", True),
        ({}, {"identity": {"name": "w"}}, "no API server answers", False),
        ({}, {"leftovers": ["/etc/kubernetes/kubelet.conf"]}, "a join by another tool", False),
        ({}, {"hostname": "localhost.localdomain"}, "cannot be the name of a Node", True),
        ({"node_name": "cp1"}, {}, "also that of the host cp1", True),
        ({}, {"versions": {"kubeadm": "v1.33.0"}}, "kubeadm v1.33.0 cannot join", False),
        ({}, {"versions": {"kubelet": "Kubernetes v1.30.0"}}, "too far behind", False),
        ({}, {"missing_programs": ["kubeadm"]}, "not installed: kubeadm", False),
        ({}, {"runtimes": ["/a", "/b"]}, "several container runtimes", False),
        ({}, {"faults": {"api.example.com:8443": "timeout"}}, "api.example.com:8443 does not answer", False),
        (
            {"registration_method": "internal-first"},
            {"faults": {"10.0.0.1:6443": "name"}},
            "not in the API server's",
            False,
        ),
        ({"registration_method": "external-only-ips"}, {}, "finds no such address", False),
        ({"registration_address": "x"}, {}, "has no effect with the method", False),
        ({"node_ip": "10.9.9.9"}, {}, "it has 10.0.0.50 on eth0", False),
        ({"users": [{"name": "a"}]}, {}, "kubejoin_users: applies at first boot", False),
        ({"lables": {}}, {}, "write kubejoin_labels if you meant that", False),
        ({"token": support.TOKEN}, {}, "does not know this token", False),
        ({"distribution_config": {"controlPlane": {}}}, {}, "this host is a worker", False),
        ({}, {"claim": f"{PIN} worker old 10.0.0.50", "leftovers": ["x"]}, "began as worker old", False),
    ],
)
def test_blockers(settings, found, message, stops):
    world = World(workers={"w": settings, "fine": {}})
    world.facts["w"] = facts(**{"hostname": "w", **found})
    plan = world.plan()
    assert message in blockers(plan)
    assert plan.stopped == stops
    assert row(plan, "w").payload is None and row(plan, "fine").action is Action.JOIN
    assert [step.host for step in steps(plan, IssueToken)] == ([] if stops else ["fine"])


def test_any_blocker_of_a_control_plane_stops_everything():
    world = World({"cp2": {}}, controlPlaneEndpoint=None)
    assert "no controlPlaneEndpoint" in blockers(world.plan()) and world.plan().stopped
    world = World({"cp2": {}})
    world.facts["cp2"] = refuse("unreachable")
    assert world.plan().stopped


def test_stated_facts_must_be_the_clusters():
    with pytest.raises(JoinError, match=r"kubejoin_ca_cert: says sha256:.* but the cluster has"):
        World(workers={"w": {"ca_cert": OTHER_CA}}).plan()
    with pytest.raises(JoinError, match="b: kubejoin_endpoint: differs from that of a"):
        World(workers={"a": {"endpoint": "one"}, "b": {"endpoint": "two"}}).plan()


def test_a_supplied_token_is_checked_and_never_revoked():
    world = World(workers={"w": {"token": support.TOKEN}})
    world.add_token(support.TOKEN, NOW + 60)
    plan = world.plan()
    assert not steps(plan, IssueToken | RevokeTokens)
    world.elapsed += 61
    assert "has expired" in blockers(world.plan())


def test_a_supplied_token_is_read_as_the_api_server_reads_it():
    world = World(workers={"w": {"token": support.TOKEN}})
    world.add_token(support.TOKEN, 0)
    [data] = (secret["data"] for secret in world.objects.values())
    data["expiration"] = ""
    assert not blockers(world.plan())
    del data["usage-bootstrap-signing"]
    assert "may not be used for signing" in blockers(world.plan())
    world.open_to_all = None
    assert not blockers(world.plan())


def issued(world):
    return [tokens.read_issued(body["metadata"]) for body in world.tokens().values()]


def test_waiting_hosts_keep_their_bytes():
    world = World({"cp2": BOOT}, {"vm": {**BOOT, "registration_method": "internal-first"}})
    first = world.apply()

    def same(plan):
        return all(rendered(plan, name) == rendered(first, name) for name in ("cp2", "vm"))

    world.control_planes.insert(0, node("cp0", "10.0.0.9", {CONTROL_PLANE: ""}))
    world.elapsed += 600
    folder, world.folder = world.folder, new_folder()
    assert same(world.plan()) and not steps(world.plan(), IssueToken | ShareCredentials), "from another controller"
    world.elapsed += 4000
    assert same(world.apply())
    assert [round(each.expires - world.now(), -1) for each in issued(world)] == [7200] * 3
    world.objects, world.folder = {}, folder
    assert same(world.apply()), "after everything has expired"


def test_a_later_control_plane_gets_the_key_of_the_one_that_waits():
    world = World({"cp2": BOOT, "cp3": BOOT})
    world.limit = ["cp2"]
    key = join_configuration(rendered(world.apply(), "cp2"))["controlPlane"]["certificateKey"]
    world.limit, world.folder = ["cp3"], new_folder()
    plan = world.apply()
    assert join_configuration(rendered(plan, "cp3"))["controlPlane"]["certificateKey"] == key
    assert [each.holders for each in issued(world) if not each.host] == [["cp2", "cp3"]]
    assert key not in str(world.objects)
    world.groups["kube_control_plane"]["cp3"] = {**BOOT, "certificate_key": support.CERTIFICATE_KEY}
    assert "would break any join that waits" in blockers(world.plan())


@pytest.mark.parametrize(
    ("present", "action"),
    [
        (node("other-name", labels={"kubejoin.nodes/host": "vm"}), Action.FINISH),
        (node("vm", labels={"kubejoin.nodes/host": "vm"}, ready=False, finished=True), Action.MEMBER),
        (node("vm", labels={"kubejoin.nodes/host": "renamed-since"}), Action.MEMBER),
        (node("vm", labels={"kubejoin.nodes/host": "cp1"}), Action.BLOCKED),
        (node("vm"), Action.MEMBER),
        (node("vm", ready=False), Action.BLOCKED),
    ],
)
def test_a_first_boot_host_whose_node_exists_gets_no_user_data(present, action):
    world = World(workers={"vm": BOOT})
    world.nodes = [present]
    plan = world.plan()
    assert (row(plan, "vm").action, row(plan, "vm").payload, steps(plan, IssueToken)) == (action, None, [])


def test_first_boot_needs_an_address_that_the_certificate_names():
    settings = {**BOOT, "registration_method": "address", "registration_address": "a.example.org"}
    assert "does not name a.example.org" in blockers(World(workers={"vm": settings}).plan())
    assert not blockers(World(workers={"vm": settings}, apiServer={"certSANs": ["*.example.org"]}).plan())


def test_external_etcd_shares_its_client_pair_where_the_cluster_keeps_it():
    external = {"caFile": "/etc/etcd/ca.pem", "certFile": "/etc/etcd/client.pem", "keyFile": "/etc/etcd/client.key"}
    world = World({"cp2": {}}, etcd={"external": external}, certificatesDir="/etc/kubernetes/ssl")
    world.files = {path.replace("/pki/", "/ssl/"): content for path, content in world.files.items()}
    assert "lacks /etc/etcd/ca.pem" in blockers(world.plan())
    client = support.key_pair("client")
    world.files |= dict(zip(external.values(), (OTHER_CA, client.certificate, client.key), strict=True))
    script = sent_files(world.plan(), "cp2")["/var/lib/kubejoin/stage/join.sh"].decode()
    assert "/etc/etcd/client.key 600" in script and "/etc/kubernetes/ssl/sa.key 600" in script
    assert "etcd/ca.key" not in script


def test_a_control_plane_that_cannot_get_its_certificates_is_shown_as_blocked():
    world = World({"cp2": {}})
    world.files = {}
    plan = world.plan()
    assert plan.stopped and row(plan, "cp2").action is Action.BLOCKED


def test_swapped_addresses_of_two_members_are_not_passed_over():
    world = World(workers={"w1": {}, "w2": {}})
    world.nodes = [node(f"w{n}", f"10.0.0.2{n}", {"kubejoin.nodes/host": f"w{n}"}, finished=True) for n in (1, 2)]
    world.facts |= {"w1": facts("w2", world.nodes[1]), "w2": facts("w1", world.nodes[0])}
    world.limit = ["w1"]
    assert "is the Node w2, which was joined as the host w2" in blockers(world.plan())
