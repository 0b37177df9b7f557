import json

import pytest
import yaml
from ansible.errors import AnsibleFilterError
from ansible_collections.kubejoin.nodes.plugins.filter.registration_addresses import registration_addresses
from hypothesis import given
from hypothesis import strategies as st

INTERNAL, EXTERNAL = {"type": "InternalIP", "address": "10.0.0.3"}, {"type": "ExternalIP", "address": "203.0.113.7"}


def machine(name, *addresses, ready=None):
    conditions = [] if ready is None else [{"type": "Ready", "status": ready}]
    return {"metadata": {"name": name}, "status": {"addresses": list(addresses), "conditions": conditions}}


@pytest.mark.parametrize(
    ("machines", "first", "internal", "external"),
    [
        ([machine("a", INTERNAL)], ["10.0.0.3"], ["10.0.0.3"], []),
        ([machine("a", EXTERNAL, INTERNAL)], ["10.0.0.3"], ["10.0.0.3"], ["203.0.113.7"]),
        ([machine("b", INTERNAL), machine("a", EXTERNAL)], ["203.0.113.7", "10.0.0.3"], ["10.0.0.3"], ["203.0.113.7"]),
        ([machine("a", INTERNAL, ready="False"), machine("b", EXTERNAL, ready="Unknown")], [], [], []),
        ([machine("a", {"type": "InternalIP", "address": ""}, {"type": "Hostname", "address": "a"})], [], [], []),
        ({"kind": "List", "items": [{"name": "a", "addresses": [INTERNAL]}]}, ["10.0.0.3"], ["10.0.0.3"], []),
    ],
)
def test_methods_that_look_at_machines(machines, first, internal, external):
    assert registration_addresses(machines, "internal-first") == first
    assert registration_addresses(machines, "internal-only-ips") == internal
    assert registration_addresses(machines, "external-only-ips") == external


@pytest.mark.parametrize("method", ["", None, "control-plane-endpoint"])
@pytest.mark.parametrize(
    ("endpoint", "host"),
    [
        ("server1", "server1"),
        ("server1:9445", "server1"),
        ({"host": "server1", "port": 0}, "server1"),
        ("https://[fd00::1]:6443/", "fd00::1"),
        ("fd00::1", "fd00::1"),
    ],
)
def test_the_endpoint_is_the_default(method, endpoint, host):
    assert registration_addresses([], method, endpoint=endpoint) == [host]


def test_address():
    assert registration_addresses([machine("a", INTERNAL)], "address", "100.100.100.100") == ["100.100.100.100"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("address", ""), "needs an address"),
        (("address", "two words"), "not an address"),
        (("", None, {"host": "", "port": 9445}), "needs the cluster's endpoint"),
        (("Internal-First",), "control-plane-endpoint, internal-first, internal-only-ips, external-only-ips, address"),
    ],
)
def test_errors(arguments, message):
    with pytest.raises(AnsibleFilterError, match=message):
        registration_addresses([], *arguments)


@given(st.permutations([machine(f"cp{n}", {"type": "InternalIP", "address": f"10.0.0.{9 - n}"}) for n in range(4)]))
def test_the_order_is_that_of_the_names(machines):
    assert registration_addresses(machines, "internal-first") == ["10.0.0.9", "10.0.0.8", "10.0.0.7", "10.0.0.6"]


def test_real_objects(corpus):
    nodes = json.loads((corpus / "rke2/nodes-list.json").read_text())
    assert registration_addresses(nodes, "internal-first") == ["172.31.21.92"]
    ready = yaml.safe_load((corpus / "rke2/capi-machine-ready.yaml").read_text())
    assert registration_addresses([ready], "internal-first") == ["10.10.10.10"]


@pytest.mark.parametrize(
    ("machine", "message"),
    [
        ({"name": "a", "address": "10.0.0.1"}, "has no addresses"),
        ({"name": "a", "addresses": [{"type": "internalIP"}]}, "InternalIP"),
    ],
)
def test_a_machine_that_would_give_nothing_by_mistake_is_refused(machine, message):
    with pytest.raises(AnsibleFilterError, match=message):
        registration_addresses([machine], "internal-first")
