"""RKE2 and k3s, against a stand-in for their programs. All around it is real."""

import json
import time

import pytest
import yaml
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.deliveries.ssh import Ssh
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.distributions import DISTRIBUTIONS
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.inputs.variables import Settings
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.model import Host, Role

from tests import support
from tests.lab import demo, secrets
from tests.lab.harness import rancher
from tests.lab.harness.clusters import LEASE, Cluster, Controller, expired
from tests.lab.harness.machines import until

PASSWORD = "a:password with spaces"
CIDR = "10.99.0.0/16"
CHART = "-n kube-system configmap rancher-vsphere-csi"


@pytest.fixture(scope="module")
def backend(lab):
    cluster = Cluster.found(lab, *lab.boot(cp1=11))
    rancher.make_backend(cluster)
    return cluster


@pytest.fixture
def cluster(lab, backend):
    """The API server behind the stand-in, with nothing that an earlier server or agent put there."""
    lab.destroy(*(lab.machines.keys() - {"lb", "cp1"}))
    backend.kubectl("delete nodes,secrets -n kube-system --all")
    backend.kubectl(f"delete {LEASE} --ignore-not-found")
    backend.kubectl(f"delete {CHART} kubejoin-vip --ignore-not-found")
    return backend


@pytest.fixture(params=rancher.VERSIONS)
def flavour(request):
    return request.param


@pytest.fixture
def one_server(lab, cluster, flavour, tmp_path_factory):
    lab.boot(s1=41)
    found(Controller(lab, tmp_path_factory.mktemp("founding")), flavour, {}, {})


def found(controller, flavour, servers, agents):
    """Over SSH, on s1."""
    config = {"token": PASSWORD, "cluster-cidr": CIDR, **({"profile": "cis"} if flavour == "rke2" else {})}
    servers = {"s1": {"distribution_config": config, "mirror": rancher.MIRROR}, **servers}
    controller.inventory(
        servers, agents, prepare=True, distribution=flavour, kubernetes_version=rancher.VERSIONS[flavour]
    )
    return controller.join("-e", "kubejoin_create=s1", "-vvvv", "--diff").succeeded()


def config_of(machine, flavour):
    return yaml.safe_load(machine.path(f"/etc/rancher/{flavour}/config.yaml").read_text())


def test_a_joining_server_keeps_the_cloud_providers_chart(lab, cluster, controller):
    lab.boot(v1=41, v2=42)
    common = {"prepare": True, "mirror": rancher.MIRROR}
    base = {"cloud-provider-name": "rancher-vsphere", "kube-apiserver-arg": ["oidc-client-id=lab"]}
    first = {"v1": {"distribution_config": base, "node_ip": "10.77.0.41"}}
    chart = f"get {CHART} --ignore-not-found -o name"
    controller.inventory(first, {}, distribution="rke2", kubernetes_version=rancher.VERSIONS["rke2"], **common)
    controller.join("-e", "kubejoin_create=v1").succeeded()
    assert "vsphere" in cluster.kubectl(chart)

    controller.inventory({**first, "v2": {"external_ip": "10.77.0.42"}}, {}, **common)
    refused = controller.join()
    assert "vsphere" in cluster.kubectl(chart)
    refused.failed_with("kube-apiserver-arg: the other servers set it", "remove the external address")

    second = {"distribution_config": {"kube-apiserver-arg": []}, "node_ip": "10.77.0.42"}
    controller.inventory({**first, "v2": second}, {}, **common)
    assert "1 joined" in controller.join().succeeded().output
    assert "vsphere" in cluster.kubectl(chart)


def test_founding_with_two_servers_and_an_agent(lab, cluster, flavour, controller):
    _, second, agent = lab.boot(s1=41, s2=42, a1=43)
    rancher.write_release(flavour, controller.folder / "airgap")
    registries = {"mirrors": {"*": None}, "configs": {"example.com": {"auth": {"password": PASSWORD}}}}
    settings = {"mirror": rancher.MIRROR, "labels": {"node-role.kubernetes.io/agent": ""}, "registries": registries}
    run = found(controller, flavour, {"s2": {"airgap_dir": "airgap"}}, {"a1": settings})
    secrets.assert_none_in(run.output, [PASSWORD])
    assert demo.get_nodes(lab, controller.output("")).count(" Ready ") == 3
    assert controller.join().succeeded().changed == 0

    assert config_of(second, flavour)["cluster-cidr"] == [CIDR]
    assert config_of(agent, flavour)["server"] == f"https://10.77.0.41:{9345 if flavour == 'rke2' else 6443}"
    assert secrets.TOKEN_SHAPE.fullmatch(config_of(agent, flavour)["token"].partition("::")[2]) and not cluster.tokens()
    assert agent.sh(f"stat -c %a /etc/rancher/{flavour}/*").split() == ["600", "600"]
    assert second.succeeds(f"ls /var/lib/rancher/{flavour}/agent/images/*.zst")
    assert "node-role.kubernetes.io/agent" in cluster.nodes()["a1"]["metadata"]["labels"]


@pytest.mark.parametrize("flavour", ["k3s", pytest.param("rke2", marks=pytest.mark.slow)])
def test_servers_and_agents_join_by_every_delivery(lab, cluster, flavour, one_server, controller):
    with_own_disk, _ = lab.boot(s3=44, a2=45)
    data = f"/var/lib/rancher/{flavour}"
    with_own_disk.sh(f"mount --mkdir -t tmpfs tmpfs {data}/server/db")
    servers = {"s1": {}, "s3": {}, "s4": {"via": "cloud-init"}, "s5": {"via": "ignition"}}
    agents = {"a2": {"token": PASSWORD}, "a3": {"via": "cloud-init"}, "a4": {"via": "ignition"}}
    controller.inventory(servers, agents, prepare=True, mirror=rancher.MIRROR)
    controller.join().failed_with("s4, s5: kubejoin_embed_lasting_secrets")
    lasting = ("-e", "kubejoin_embed_lasting_secrets=true")
    run = controller.join(*lasting, "-vvvv", "--diff").succeeded()
    assert f"Plan for the {flavour} cluster {rancher.VERSIONS[flavour]}" in run.output
    secrets.assert_none_in(run.output, [PASSWORD, *cluster.tokens()])
    assert config_of(lab.machines["a2"], flavour)["token"].startswith("K10")
    assert PASSWORD not in (controller.output("a3") / "user-data").read_text()

    booted = [
        lab.boot_from(controller.output(name), name, 46 + index) for index, name in enumerate(("s4", "s5", "a3", "a4"))
    ]
    for machine in booted:
        machine.assert_joined()
    assert "4 joined" in controller.join(*lasting).succeeded().output
    assert cluster.ready() >= {*servers, *agents} and not cluster.tokens()
    assert controller.join(*lasting).succeeded().changed == 0
    assert config_of(booted[0], flavour)["cluster-cidr"] == [CIDR]

    with_own_disk.write(f"/usr/local/bin/{flavour}-killall.sh", f"#!/bin/sh\n! ls {data}/server/db/etcd/member", 0o755)
    # With RKE2, the snapshots are on a share.
    share, kept = (
        ("mount -t tmpfs tmpfs .; cd $PWD", "server/db/snapshots") if flavour == "rke2" else (":", "snapshots-until-*")
    )
    with_own_disk.sh(f"mkdir {data}/server/db/snapshots; cd $_; {share}; printf backup >daily")
    removal = controller.play(
        support.ROOT / "remove-nodes.yml", "-e", "kubejoin_remove=s3,a2,a3", "-e", "kubejoin_report=report"
    ).succeeded()
    assert "its etcd member is removed (s3)" in removal.row("s3") and cluster.nodes().keys().isdisjoint(
        {"s3", "a2", "a3"}
    )
    assert f"a2.node-password.{flavour}" not in cluster.secrets()
    assert with_own_disk.sh(f"cat {data}/{kept}/daily; find {data}/server -type f ! -name daily") == "backup"
    steps = json.loads((controller.folder / "report").read_text())["hosts"][0]["steps"]
    assert steps[2:4] == ["its service is kept from starting again", "its etcd member is removed (s3)"]
    fenced, unit = lab.machines["s4"], "rke2-server" if flavour == "rke2" else "k3s"
    fenced.sh(DISTRIBUTIONS[flavour].hosts.fence_script(Host("s4", Role.CONTROL_PLANE, Settings(), Ssh())))
    assert fenced.succeeds(f"systemctl restart {unit}")
    assert not fenced.succeeds(f"touch {data}/server/db/etcd/tombstone; systemctl restart {unit}")
    lab.destroy("a3")
    # A re-imaged agent whose Node has gone quiet, and a server that the removal has left fit to join.
    lab.boot(a4=49)
    quiet = {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}
    cluster.kubectl(f"patch node a4 --subresource status -p '{json.dumps(quiet)}'")
    controller.inventory({"s1": {}, "s3": {}}, {"a4": {}}, prepare=True, mirror=rancher.MIRROR)
    assert "2 joined" in controller.join("-e", "kubejoin_replace=a4").succeeded().output


def test_each_failure_ends_in_time_with_its_cause(lab, cluster, flavour, one_server, controller):
    machines = dict(
        zip(
            names := ("pin", "token", "journal", "password", "sum"),
            lab.boot(**{n: 44 + i for i, n in enumerate(names)}),
            strict=True,
        )
    )
    drop_in = f"/etc/rancher/{flavour}/config.yaml.d/old.yaml"
    machines["pin"].write(drop_in, f"token: K10{'0' * 64}::node:x")
    machines["journal"].write(drop_in, "token: outdated")
    machines["password"].write("/etc/rancher/node/password", "another")
    for name in ("password", "stale"):
        cluster.kubectl(f"-n kube-system create secret generic {name}.node-password.{flavour} --from-literal hash=x")
    rancher.write_release(flavour, controller.folder / "tampered")
    next(controller.folder.glob("tampered/*images*")).write_text("tampered")
    agents = {name: {"mirror": rancher.MIRROR} for name in names} | {"sum": {"airgap_dir": "tampered"}}
    agents["token"]["token"] = "wrong"
    controller.inventory({"s1": {}}, agents, prepare=True, join_timeout="2m")
    run = controller.join().failed_with(
        "CA mismatch: the token pins another CA",
        "token: the step 'check the pin and the token' failed with status 1 wrong token",
        "wrong token: the server refuses it. Look for a token in config.yaml.d",
        "node password rejected: this name was another installation's",
        "bad checksum",
        "Summary: 1 member, 5 failed",
    )
    assert "gave up" not in run.output and not cluster.tokens()
    assert not machines["sum"].succeeds(f"command -v {flavour}")
    assert not machines["pin"].succeeds(f"systemctl is-enabled {flavour}-agent")

    controller.inventory({"s1": {}}, {"token": {"node_name": "stale"}}, prepare=True, mirror=rancher.MIRROR)
    controller.join().failed_with("the name stale belongs to an earlier installation")
    server = {"distribution_config": {"cluster-domain": "other.example"}}
    controller.inventory({"s1": {}, "token": server}, {}, prepare=True, mirror=rancher.MIRROR)
    controller.join().failed_with("critical value mismatch: give this server the others' cluster-domain")

    # However it comes to lose that key, it founds nothing.
    unit = "rke2-server" if flavour == "rke2" else "k3s"
    machines["token"].sh(f"sed -i /^server:/d /etc/rancher/{flavour}/config.yaml; systemctl start --no-block {unit}")
    until(lambda: "Control process exited" in machines["token"].sh(f"journalctl -u {unit}"), "the guard", 20)
    assert not machines["token"].path(f"/var/lib/rancher/{flavour}/server").exists()
    assert json.loads(machines["token"].path("/var/lib/kubejoin/record.json").read_text())["state"] == "failed"


def trust(machine, server, flavour):
    ca_cert = server.path(f"/var/lib/rancher/{flavour}/server/tls/server-ca.crt").read_text()
    machine.sh("cat >>/etc/ssl/certs/ca-certificates.crt", ca_cert)


@pytest.mark.parametrize("flavour", ["k3s"])
def test_an_agent_that_the_server_refuses_gets_a_new_token(lab, cluster, flavour, one_server, controller):
    names, data = ("rotated", "lapsed", "trusting"), f"/var/lib/rancher/{flavour}"
    rotated, lapsed, trusting = machines = lab.boot(**{name: 44 + index for index, name in enumerate(names)})
    agents = {name: {"pre_commands": ["echo ran >>/root/ran"]} for name in names}
    controller.inventory({"s1": {}}, agents, prepare=True, mirror=rancher.MIRROR, join_timeout="1m")
    controller.join().succeeded()
    uids = {name: node["metadata"]["uid"] for name, node in cluster.nodes().items()}

    time.sleep(11)  # the API server remembers for ten seconds that a token was good
    rotated.sh(f"{flavour} certificate rotate")
    certificate = lapsed.path(f"{data}/agent/client-kubelet.crt")
    certificate.write_bytes(
        expired(certificate.read_bytes(), lab.machines["s1"].path(f"{data}/server/tls/client-ca.crt"))
    )
    trust(trusting, lab.machines["s1"], flavour)
    for machine in machines:
        machine.sh(f"systemctl restart --no-block {flavour}-agent")
        until(lambda machine=machine: "401" in machine.sh(f"journalctl -n 1 -u {flavour}-agent"), machine.name, 30)
    cluster.miss(*names)

    run = controller.join("-vvv").failed_with("trusting: ", "its system trusts the cluster's CA", "2 joined, 1 failed")
    assert all("new token" in run.row(name) for name in names)
    assert not secrets.TOKEN_SHAPE.search(run.output) and not cluster.tokens()
    agents["trusting"]["token"] = PASSWORD
    controller.inventory({"s1": {}}, agents, prepare=True, mirror=rancher.MIRROR)
    controller.join().succeeded()
    assert cluster.ready() >= set(names) and controller.join().succeeded().changed == 0
    assert uids == {name: node["metadata"]["uid"] for name, node in cluster.nodes().items()}
    assert [machine.sh("cat /root/ran; ls /var/lib/kubejoin/stage || :") for machine in machines] == ["ran\n"] * 3

    # The rotation has left copies of its keys.
    controller.remove("rotated").succeeded()
    assert not rotated.succeeds(f"grep -r 'PRIVATE KEY' {data}")


@pytest.mark.parametrize("flavour", ["k3s"])
def test_hosts_that_differ_from_the_usual(lab, cluster, flavour, one_server, controller):
    rhel8, trusting = lab.boot(rhel8=44, trusting=45)
    rhel8.write("/usr/local/sbin/systemctl", '#!/bin/sh\n/usr/bin/systemctl "$@" || [ $1 = list-unit-files ]', 0o755)
    trust(trusting, lab.machines["s1"], flavour)
    controller.inventory({"s1": {}}, {"rhel8": {}, "trusting": {}}, prepare=True, mirror=rancher.MIRROR)
    controller.join().failed_with("its system trusts the cluster's CA", "1 joined, 1 failed")
    assert "rhel8" in cluster.ready() and not trusting.path("/etc/rancher").exists()


def test_rke2_with_its_own_folder_names_and_selinux(lab, cluster, controller):
    server, on_aws, enforcing, no_policy = lab.boot(s1=41, a1=44, a2=45, a3=46)
    server.sh("mv $(command -v kubectl) /opt/kubectl")
    on_aws.write("/etc/hosts", f"127.0.0.1 localhost\n{on_aws.ip} ip-10-77-0-44.ec2.internal a1\n")
    for machine, module in ((enforcing, "rke2"), (no_policy, "container")):
        machine.write("/usr/local/sbin/getenforce", "#!/bin/sh\necho Enforcing", 0o755)
        machine.write("/usr/local/sbin/semodule", f"#!/bin/sh\necho {module}", 0o755)
    servers = {"s1": {"distribution_config": {"data-dir": "/srv/rke2"}}}
    agents = {"a1": {"distribution_config": {"cloud-provider-name": "aws"}}, "a2": {}, "a3": {}}
    common = {"prepare": True, "mirror": rancher.MIRROR, "join_timeout": "40s"}
    controller.inventory(servers, agents, kubernetes_version=rancher.VERSIONS["rke2"], **common)
    controller.join("-e", "kubejoin_create=s1").failed_with("install rke2-selinux", "3 joined, 1 failed")
    assert cluster.ready() == {"s1", "ip-10-77-0-44.ec2.internal", "a2"}
    assert config_of(enforcing, "rke2")["selinux"] is True and "selinux" not in config_of(on_aws, "rke2")
    # Fedora CoreOS has not mounted /usr/local yet when systemd reads its units.
    on_aws.sh("rm -r /usr/local/lib/systemd/system")
    on_aws.reboot()
    assert on_aws.succeeds("systemctl is-active rke2-agent")
    assert controller.join("--limit", "s1,a1,a2").succeeded().changed == 0
    controller.inventory({"s1": {}}, {})
    controller.join().failed_with("the host's rke2 has the data-dir /srv/rke2")


@pytest.mark.parametrize("flavour", ["rke2"])
def test_servers_share_a_virtual_address(lab, cluster, flavour, controller):
    first, second, agent = lab.boot(s1=41, s2=42, a1=43)
    common = {"prepare": True, "mirror": rancher.MIRROR}
    founding = {"kubernetes_version": rancher.VERSIONS[flavour], "vip": True, "endpoint": "10.77.0.100"}
    controller.inventory({"s1": {}}, {}, **founding, **common)
    controller.join("-e", "kubejoin_create=s1").succeeded()
    controller.inventory({"s1": {}, "s2": {}}, {"a1": {}}, **common)
    controller.join().succeeded()
    assert config_of(agent, flavour)["server"] == "https://10.77.0.100:9345"
    first.sh("systemctl stop rke2-server")
    until(lambda: "10.77.0.100" in second.sh("ip address"), "the second server to take the address", 20)
    assert "10.77.0.100" not in first.sh("ip address")


@pytest.mark.parametrize("flavour", ["k3s"])
def test_members_get_labels_and_reboots_and_the_rest_is_refused(lab, cluster, flavour, one_server, controller):
    lab.boot(a1=43)
    controller.inventory({"s1": {}}, {"a1": {"labels": {"old": "x"}}}, prepare=True, mirror=rancher.MIRROR)
    controller.join().succeeded()
    controller.inventory({"s1": {}}, {"a1": {"labels": {"new": "y"}}})
    run, report = controller.status()
    assert run.succeeded() and len(report["hosts"]["a1"]["drift"]) == 2 and report["hosts"]["s1"]["etcd"] == "member"
    with lab.allowing_reboots() as rebooted:
        controller.update("-e", "kubejoin_reboot=all").succeeded()
    labels = cluster.nodes()["a1"]["metadata"]["labels"]
    assert rebooted == ["s1", "a1"] and "new" in labels and "old" not in labels
    controller.update("-e", "kubejoin_renew=all").failed_with("kubejoin_renew: is for kubeadm")
    controller.update("-e", "kubejoin_upgrade=1.35.0").failed_with("system-upgrade-controller")
    controller.update("-e", '{"kubejoin_kubelet_args": {"v": 2}}').failed_with("cannot change that on k3s")
