"""`kubejoin_network`, as far as it can be judged without a machine."""

import io

import pycdlib
import pytest
import yaml
from ansible_collections.kubejoin.nodes.plugins.module_utils.errors import JoinError

from tests.unit.deliveries.test_first_boot import IGNITION, ignited_files, packed
from tests.unit.planned import blockers, join_configuration, user_data
from tests.unit.world import World

TEXT = """network:
  version: 2
  ethernets:
    lan:
      match: {macaddress: "52:54:00:AB:00:01"}
      addresses: [10.0.0.5/24]
      gateway4: 10.0.0.1
      routes: [{to: default, via: "fe80::1"}]
"""
STATIC = {"ethernets": {"eth0": {"addresses": ["10.0.0.5/24"]}}}


def eth0(**fields):
    return {"ethernets": {"eth0": {"addresses": ["10.0.0.5/24"], **fields}}}


def test_it_is_written_as_every_cloud_init_reads_it():
    files = packed(b"", network=TEXT, platform="nocloud").files
    routes = [{"to": "0.0.0.0/0", "via": "10.0.0.1"}, {"to": "::/0", "via": "fe80::1"}]
    lan = {"match": {"macaddress": "52:54:00:ab:00:01"}, "addresses": ["10.0.0.5/24"], "routes": routes}
    assert yaml.safe_load(files["network-config"]) == {"version": 2, "ethernets": {"lan": lan}}
    disk = pycdlib.PyCdlib()
    disk.open_fp(io.BytesIO(files["cidata.iso"]))
    with disk.open_file_from_iso(rr_path="/network-config") as stream:
        assert stream.read() == files["network-config"]
    on_vsphere = packed(b"", network=TEXT, platform="vsphere").files
    assert yaml.safe_load(on_vsphere["meta-data"])["network"]["ethernets"] == {"lan": lan} and len(on_vsphere) == 2


def test_a_single_static_address_is_the_nodes():
    def node_ip(**settings):
        arguments = join_configuration(packed(b"", **settings).files["user-data"])["nodeRegistration"][
            "kubeletExtraArgs"
        ]
        return next(each["value"] for each in arguments if each["name"] == "node-ip")

    assert node_ip(network=STATIC) == "10.0.0.5"
    assert node_ip(network=eth0(addresses=["10.0.0.5/24", "10.0.1.5/24"]), node_ip="10.0.1.5") == "10.0.1.5"
    assert node_ip(network=eth0(dhcp4=True), node_ip="10.0.9.9") == "10.0.9.9"


@pytest.mark.parametrize(("family", "folders"), [(None, 2), ("flatcar", 1), ("fedora-coreos", 1)])
def test_ignition_gets_the_files_of_its_system(family, folders):
    paths = [path for path in ignited_files(user_data(**IGNITION, network=STATIC, os_family=family)) if "eth0" in path]
    assert len(paths) == folders and any("NetworkManager" in path for path in paths) == (family != "flatcar")


FETCHING = {"ignition": {"version": "3.2.0", "config": {"merge": [{"source": "https://example.com/a.ign"}]}}}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"network": STATIC, "node_ip": "10.0.0.6"}, "is 10.0.0.6, but kubejoin_network gives the machine 10.0.0.5"),
        ({"network": eth0(addresses=["10.0.0.5"])}, "addresses[0]: '10.0.0.5' is not an address with its prefix"),
        ({"network": eth0(gateway4="10.0.1.1")}, "no address in the network of the gateway 10.0.1.1"),
        ({"network": eth0(adresses=[])}, "write addresses"),
        ({"network": "ethernets: {a: {dhcp4: true, match: {macaddress: 52:54:00:12:34:56}}}"}, "quote it"),
        ({"network": {"version": 1, "config": []}}, "only version 2 is read"),
        ({"network": {"ethernets": {"eth0": {}}}}, "gives the machine no address"),
        ({"network": {"vlans": {"v": {"id": 7, "link": "eth9", "dhcp4": True}}}}, "names eth9, which is not declared"),
        ({"network": {**STATIC, "bonds": {"b": {"interfaces": ["eth0"]}}}}, "belong on its bond"),
        ({"network": STATIC, "platform": "aws"}, "cloud-init takes the network from the platform"),
        ({"network": eth0(**{"link-local": []}), "os_family": "rhel"}, "eth0.link-local: needs netplan"),
        ({"network": STATIC, "pool": True}, "kubejoin_network: would be the same for every machine"),
        (
            {**IGNITION, "network": eth0(match={"name": "e*"}, **{"set-name": "a"})},
            "eth0.set-name: cannot be expressed",
        ),
        ({**IGNITION, "network": {"bridges": {"br0": {"dhcp4": True}}}}, "bridges.br0: cannot be expressed"),
        ({**IGNITION, "network": STATIC, "ignition_config": FETCHING}, "would come too late"),
    ],
)
def test_what_cannot_work_is_refused_by_name(settings, message):
    with pytest.raises(JoinError) as caught:
        packed(b"", **settings)
    assert message in str(caught.value)


def test_it_is_refused_where_it_would_be_lost():
    assert "applies at first boot" in blockers(World(workers={"w": {"network": STATIC}}).plan())
    with pytest.raises(JoinError, match="write both with the module user_data"):
        user_data(network=STATIC)


def test_proxmox_gets_snippets_and_the_value_that_names_them():
    own = {"via": "cloud-init", "platform": "proxmox", "network": STATIC}
    world = World(workers={"vm1": own})
    [note] = world.apply().hosts[1].notes
    names = {
        kind: volume.removeprefix("local:snippets/")
        for kind, volume in (p.split("=") for p in note.split()[1].split(","))
    }
    files = world.output.files_of("vm1")
    assert names.keys() == {"user", "meta", "network"} and files.keys() == set(names.values())
    assert b"instance-id: kubejoin-vm1\n" in files[names["meta"]]
    own["via"] = "ignition"
    assert world.apply().hosts[1].notes == ["cicustom: vendor=local:snippets/vm1-config.ign"]
    assert list(world.output.files_of("vm1")) == ["vm1-config.ign"]
