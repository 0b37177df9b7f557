"""What the cluster gives every node, and what each release takes, against one host."""

import pytest

from tests.unit.planned import blockers
from tests.unit.world import World, facts

CP1, OWN = "10.0.0.1", "10.0.0.50"


def blocked(settings=None, found=(), kubelet=(), version="v1.34.3", role="control_planes", **configuration):
    world = World(**{role: {"h": settings or {}}}, **configuration)
    world.facts["h"], world.kubelet, world.version = facts("h", **dict(found)), dict(kubelet), version
    return blockers(world.plan())


def flags(**given):
    return {"extraArgs": [{"name": name.replace("_", "-"), "value": value} for name, value in given.items()]}


def installed(version):
    return {"versions": {"kubeadm": version, "kubelet": f"Kubernetes {version}"}}


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ({"kubelet": {"tlsCertFile": "/etc/a.crt"}}, "tlsCertFile is /etc/a.crt, which this host lacks"),
        ({"kubelet": {"address": CP1}}, "address is 10.0.0.1, which is cp1's"),
        ({"kubelet": {"healthzBindAddress": "10.9.9.9"}}, "10.9.9.9, which this host does not have"),
        ({"kubelet": {"providerID": "lab://cp1"}}, "providerID would be lab://cp1"),
        ({"scheduler": flags(bind_address=CP1)}, "scheduler.extraArgs gives every control plane the bind-address"),
        ({"etcd": {"local": flags(listen_metrics_urls=f"http://[::1]:2381,http://{CP1}:2381")}}, "which is cp1's"),
        ({"apiServer": flags(advertise_address=CP1), "settings": {"via": "cloud-init"}}, "which is cp1's"),
        ({"found": {"cpus": 1}}, "needs 2 CPUs, and this host has 1"),
        ({"found": {"memory": 980}}, "needs 1700 MB of memory, and this host has 980"),
        ({"found": {"kubelet_unit": "not-found"}}, "the kubelet has no systemd unit"),
        ({"found": installed("v1.34.3"), "version": "v1.33.5"}, "kubeadm v1.34.3 cannot join a cluster of v1.33.5"),
        (
            {
                "found": installed("v1.35.0"),
                "version": "v1.35.0",
                "settings": {"kubelet_args": {"pod-infra-container-image": "a"}},
            },
            "pod-infra-container-image: the kubelet v1.35.0 does not start with it",
        ),
        ({"settings": {"kubeadm_patches": [{"target": "kubeproxydaemonset", "patch": {}}]}}, "would ignore a patch"),
        ({"settings": {"kubelet_args": {"clusterDNS": "a"}}}, "probably cluster-dns"),
    ],
)
def test_what_cannot_work_is_blocked_by_name(case, message):
    assert message in blocked(**case)


CORRECTION = [{"op": "add", "path": "/spec/containers/0/command/-", "value": f"--advertise-address={OWN}"}]


@pytest.mark.parametrize(
    "case",
    [
        {"kubelet": {"resolvConf": "/run/r.conf"}, "found": {"paths": ["/run/r.conf"]}},
        {"kubelet": {"resolvConf": "/run/r.conf"}, "settings": {"files": [{"path": "/run/r.conf", "content": "a"}]}},
        {"kubelet": {"resolvConf": "", "address": "0.0.0.0", "healthzBindAddress": "127.0.0.1"}},
        {"kubelet": {"providerID": "lab://cp1"}, "settings": {"kubelet_args": {"provider-id": "lab://h"}}},
        {"apiServer": flags(bind_address="::", advertise_address=OWN, etcd_servers=f"https://{CP1}:2379")},
        {"apiServer": flags(advertise_address="10.0.0.9"), "found": {"handshake": {"targets": ["10.0.0.9"]}}},
        {
            "apiServer": flags(advertise_address=CP1),
            "settings": {"kubeadm_patches": [{"target": "kube-apiserver", "type": "json", "patch": CORRECTION}]},
        },
        {"apiServer": flags(advertise_address=CP1), "found": {"cpus": 1, "memory": 512}, "role": "workers"},
        {
            "found": {"cpus": 1},
            "settings": {"distribution_config": {"nodeRegistration": {"ignorePreflightErrors": ["NumCPU"]}}},
        },
        {"settings": {"kubeadm_patches": [{"target": "corednsdeployment", "patch": {}}]}},
        {"settings": {"kubelet_args": {"pod-infra-container-image": "a"}}},
    ],
)
def test_what_fits_is_let_through(case):
    assert blocked(**case) == ""


def test_two_joining_hosts_with_one_machine_id():
    world = World(workers={"a": {}, "b": {}, "c": {}})
    for number, (name, machine_id) in enumerate({"a": "same", "b": "same", "c": "own"}.items()):
        world.facts[name] = facts(name, ip=f"10.0.0.6{number}", machine_id=machine_id)
    assert [(problem.host, problem.cause[:40]) for problem in world.plan().blockers] == [
        ("a", "its /etc/machine-id is also that of b, s"),
        ("b", "its /etc/machine-id is also that of a, s"),
    ]
