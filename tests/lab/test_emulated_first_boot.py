"""Machines with a kernel of their own and no address, that boot from our ISO and from our Ignition config."""

import json
from contextlib import ExitStack

import pytest

from tests.lab.harness import emulated
from tests.lab.harness.machines import until

pytestmark = pytest.mark.emulated

COMMON = {
    "disks": [{"device": "/dev/vdb", "table_type": "gpt", "layout": True}],
    "filesystems": [{"device": "/dev/vdb", "partition": 1, "filesystem": "ext4", "label": "kubelet"}],
    "mounts": [["LABEL=kubelet", "/var/lib/kubelet"]],
    "join_timeout": "20m",
}


def network(number):
    """The node's address is on a bond, and another on a VLAN of that."""
    own = {
        "addresses": [f"10.77.0.{number}/24", f"fd77::{number}/64"],
        "routes": [{"to": "default", "via": "10.77.0.1"}, {"to": "10.9.0.0/16", "via": "10.77.0.10", "metric": 77}],
        "nameservers": {"addresses": ["10.77.0.1"], "search": ["lab.example"]},
    }
    return {
        "ethernets": {"uplink": {"match": {"macaddress": f"02:00:0A:4D:00:{number:02X}"}}},
        "bonds": {
            "bond0": {
                "interfaces": ["uplink"],
                "parameters": {"mode": "active-backup", "mii-monitor-interval": 100},
                **own,
            }
        },
        "vlans": {"storage": {"id": 7, "link": "bond0", "mtu": 1400, "addresses": [f"10.7.0.{number}/24"]}},
    }


def assert_networked(machine, number):
    links = {link["ifname"]: link for link in json.loads(machine.sh("ip -json -details address"))}
    bond, vlan = links["bond0"], links["storage"]
    assert {each["local"] for each in bond["addr_info"]} >= {f"10.77.0.{number}", f"fd77::{number}"}
    assert (bond["linkinfo"]["info_data"]["mode"], bond["linkinfo"]["info_data"]["miimon"]) == ("active-backup", 100)
    assert (vlan["linkinfo"]["info_data"]["id"], vlan["mtu"], vlan["addr_info"][0]["local"]) == (
        7,
        1400,
        f"10.7.0.{number}",
    )
    routes = {each["dst"]: each for each in json.loads(machine.sh("ip -json route"))}
    assert (routes["default"]["gateway"], routes["10.9.0.0/16"]["metric"]) == ("10.77.0.1", 77)


def test_both_formats_give_a_machine_its_network_and_the_kubelet_its_disk(lab, cluster, controller):
    workers = {
        "iso": {"via": "cloud-init", "platform": "nocloud", "pre_commands": ["echo ran >>/root/ran", "reboot"]},
        "ign": {"via": "ignition"},
    }
    for number, own in enumerate(workers.values(), 41):
        own |= {**COMMON, "network": network(number), "node_ip": f"10.77.0.{number}"}
    controller.inventory({"cp1": {}}, workers)
    controller.join().succeeded()

    with ExitStack() as running:
        iso = running.enter_context(emulated.switched_on(lab, "iso", 41, controller.output("iso") / "cidata.iso"))
        ign = running.enter_context(emulated.switched_on(lab, "ign", 42, controller.output("ign") / "config.ign"))
        # Each boot gets its own time limit.
        iso.await_boot()
        ign.await_boot()
        iso.await_boot(2)
        until(lambda: cluster.ready() >= {"iso", "ign"}, f"both Nodes: see {iso.console}", emulated.PATIENCE)
        assert "2 joined" in controller.join("-e", "kubejoin_wait_for_first_boot=true").succeeded().output
        for number, machine in enumerate((iso, ign), 41):
            assert_networked(machine, number)
            assert machine.sh("findmnt -no SOURCE -T /var/lib/kubelet/pki") == "/dev/vdb1\n"
            assert "var-lib-kubelet.mount" in machine.sh("systemctl show -p Requires kubelet")
        assert iso.sh("cat /root/ran") == "ran\nran\n"
        assert "joined" in iso.sh("cat /var/lib/kubejoin/record.json")

        # The same config, as Fedora CoreOS would read it.
        hand_over = (
            "systemctl mask --now systemd-networkd{,.socket}; ip link delete bond0; systemctl start NetworkManager; "
        )
        ign.sh(f"systemd-run bash -c '{hand_over}sleep 45; echo handed over >/dev/console'")
        until(lambda: "handed over" in ign.console.read_text(errors="replace"), "NetworkManager", emulated.PATIENCE)
        assert_networked(ign, 42)
        assert ign.sh("nmcli -g ipv4.dns,ipv4.dns-search connection show bond0").split() == ["10.77.0.1", "lab.example"]
