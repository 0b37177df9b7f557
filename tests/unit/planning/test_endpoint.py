"""The virtual address, static pods that hold the endpoint, and a founding's endpoint and manifests."""

import pytest
from ansible_collections.kubejoin.nodes.plugins.module_utils.errors import JoinError, Problem
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.distributions import vip

from tests import support
from tests.unit.planned import blockers, row, sent_files
from tests.unit.world import CONTROL_PLANE, World, facts, member, node

SEEN = {"interface": "eth0", "is_answered": False, "has_keepalived": True}
KUBE_VIP = [{"name": "kube-vip", "holds_endpoint": True}]


def founding(seen=(), files=(), **settings):
    world = World()
    world.control_planes, world.local_files = [], dict(files)
    world.consent = {"create": "cp1", "endpoint": "10.0.0.100", "vip": True, **settings}
    world.facts["cp1"] = facts("cp1", ip="10.0.0.1", virtual_address=SEEN | dict(seen))
    try:
        return blockers(world.plan())
    except JoinError as error:
        return str(error)


FIRST_BOOT = {"kubernetes_version": "v1.34.3", "embed_lasting_secrets": True}


@pytest.mark.parametrize(
    ("seen", "settings", "message"),
    [
        ({}, {"endpoint": "api.example.com"}, "it must be the address that is to float"),
        ({}, {"endpoint": "10.0.0.100:8443"}, "the API server will listen on 6443"),
        ({}, {"endpoint": "192.168.1.50"}, "is the own address of cp1"),
        ({"is_answered": True}, {}, "another machine answers"),
        ({"interface": ""}, {}, "is not on this control plane's network"),
        ({"has_keepalived": False}, {}, "needs keepalived. Fix: install it, or set kubejoin_prepare"),
        ({}, {**FIRST_BOOT, "via": "ignition"}, "a system that boots by Ignition cannot have"),
        (
            {},
            {**FIRST_BOOT, "via": "cloud-init", "network": {"ethernets": {"a": {"addresses": ["10.1.0.1/24"]}}}},
            "is not on this control plane's network",
        ),
        ({}, {"manifests": ["https://example.com/a.yaml"]}, "a URL needs its checksum"),
        ({}, {"manifests": [{"url": "https://example.com/a.yaml"}]}, "sha256: missing"),
        ({}, {"manifests": ["values.yaml"]}, "(values.yaml): its object 1 lacks apiVersion or kind"),
    ],
)
def test_a_founding_that_cannot_work_is_blocked(seen, settings, message):
    assert message in founding(seen, {"values.yaml": "ipam: {mode: kubernetes}"}, **settings)


def test_a_sound_founding_is_not():
    assert (
        founding(files={"a.yaml": "\ufeff---\r\napiVersion: v1\r\nkind: Namespace\r\n---\r\n"}, manifests=["a.yaml"])
        == ""
    )


class Floating(World):
    def observation(self):
        found = super().observation()
        found["objects"][vip.RECORD] = {"data": {"format": "1", "address": "10.0.0.100"}}
        return found


def test_a_later_control_plane_takes_part_with_no_variable_and_a_worker_does_not():
    plan = Floating({"cp2": {}}, {"w1": {}}).plan()
    assert b"nopreempt" in b"".join(sent_files(plan, "cp2").values())
    assert b"keepalived" not in b"".join(sent_files(plan, "w1").values())
    assert "was founded without it" in blockers(World({"cp2": {"vip": True}}).plan())


def two_control_planes(kind, labels=()):
    world = kind({"cp2": {}})
    world.control_planes.append(node("cp2", "10.0.0.2", {CONTROL_PLANE: "", **dict(labels)}))
    world.facts["cp2"], world.consent = facts("cp2", world.control_planes[1]), {"remove": "cp2"}
    world.etcd.append(member("cp2", "10.0.0.2"))
    return world


def test_the_last_holder_stays_and_any_other_hands_over_first():
    world = two_control_planes(Floating, {vip.LABEL: "true"})
    assert "no control plane but cp2 can hold the endpoint" in blockers(world.plan())
    world.control_planes[0]["labels"][vip.LABEL] = "true"
    names = [type(step).__name__ for step in world.plan().steps]
    assert names.index("Drain") < names.index("HandOver") < names.index("RemoveMember")


def test_static_pods_of_the_other_control_planes():
    world = two_control_planes(World)
    world.static_pods = {"cp2": KUBE_VIP}
    assert "give another control plane that static pod" in blockers(world.plan())
    world.static_pods["cp1"] = KUBE_VIP
    assert not blockers(world.plan())

    given = {"files": [{"path": "/etc/kubernetes/manifests/vip.yaml", "content": "name: kube-vip"}]}
    world = World({"cp2": {}, "cp3": given})
    world.static_pods = {"cp1": KUBE_VIP}
    assert ["static pod kube-vip" in str(row(world.plan(), name).notes) for name in ("cp2", "cp3")] == [True, False]


def test_a_founding_resumes_on_the_host_that_holds_the_address_but_not_with_other_networks():
    def documents(subnet):
        return {
            "apiVersion": "kubeadm.k8s.io/v1beta4",
            "kind": "ClusterConfiguration",
            "networking": {"podSubnet": subnet},
        }

    def fail_the_join(host, name, is_done):
        if name == "join":
            raise JoinError(Problem("a manifest is refused"))

    world = World()
    world.control_planes, world.interfere = [], fail_the_join
    world.consent = {
        "create": "cp1",
        "endpoint": "10.0.0.100",
        "vip": True,
        "distribution_config": documents("10.1.0.0/16"),
    }
    world.facts["cp1"] = own = facts("cp1", ip="10.0.0.1", virtual_address=SEEN)
    world.run()
    world.plan()
    claim = f"{world.inputs.cluster.authority.pins[0]} founder cp1 10.0.0.1\nsettled"
    own |= {"claim": claim, "leftovers": ["kubelet.conf"]}
    own["addresses"].append({"interface": "eth0", "address": "10.0.0.100"})
    assert blockers(world.plan()) == ""
    world.consent["distribution_config"] = documents("10.2.0.0/16")
    with pytest.raises(JoinError, match="founded already, with other settings"):
        world.plan()


@pytest.mark.parametrize(
    ("config", "message"),
    [({"tls": {"ca_file": "/etc/ca.crt"}}, "lacks /etc/ca.crt"), ({"auth": {"username": "a"}}, "and no password")],
)
def test_registries_that_cannot_work_are_blocked(config, message):
    assert message in blockers(World(workers={"w1": {"registries": {"configs": {"a.example": config}}}}).plan())


def test_no_kubeconfig_is_saved_where_the_control_planes_are_of_two_clusters():
    world = World({"cp2": {}})
    world._trusted_ca = lambda host, request: {"ca_cert": support.key_pair("other").certificate}
    assert "disagree on the CA" in str(world.run("get_kubeconfig").hosts["cp2"].problems)
