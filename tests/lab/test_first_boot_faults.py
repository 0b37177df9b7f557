"""What can befall a machine at its first boot: reboots, a twin, a missing disk."""

from tests.lab.harness.machines import until

FORMATS = {"seeded": "cloud-init", "ignited": "ignition"}


def test_a_join_outlasts_a_reboot_and_a_power_cut(lab, cluster, controller):
    commands = ["echo before >>/root/order", "echo reboot >>/root/order; reboot", "echo after >>/root/order"]
    workers = {name: {"via": via, "pre_commands": commands} for name, via in FORMATS.items()}
    controller.inventory({"cp1": {}}, {**workers, "cut": {"via": "cloud-init"}})
    controller.join().succeeded()
    *rebooting, cut = (lab.boot_from(controller.output(name), name, 21 + n) for n, name in enumerate([*FORMATS, "cut"]))

    until(cut.path("/var/lib/kubelet/kubejoin-claim").exists, "kubeadm to start")
    cut.power_off()
    assert "running" in cut.path("/var/lib/kubejoin/record.json").read_text()
    cut.start()
    for machine in rebooting:
        until(lambda machine=machine: not machine.succeeds("true"), f"{machine.name} to shut down")
        assert machine.path("/root/order").read_text() == "before\nreboot\n"
        machine.power_off()
        machine.start()
    for machine in (*rebooting, cut):
        until(
            lambda machine=machine: not machine.path("/var/lib/kubejoin/stage").exists(), f"{machine.name} to join", 240
        )
    assert [machine.sh("cat /root/order").split() for machine in rebooting] == [
        ["before", "reboot", "before", "after"]
    ] * 2
    assert "3 joined" in controller.join("-e", "kubejoin_wait_for_first_boot=true").succeeded().output


def test_of_machines_with_one_user_data_only_the_first_joins(lab, cluster, controller):
    # Both find the name free, and then both get a certificate for it.
    together = ["mkdir -p /usr/local/sbin", "cp /root/kubeadm /usr/local/sbin"]
    gate = "#!/bin/sh\n[ $1 != join ] || { touch /root/there; until [ -e /root/go ]; do sleep 0.1; done; }\n"
    gate += 'exec /usr/bin/kubeadm "$@"'
    files = [{"path": "/root/kubeadm", "content": gate, "mode": "0755"}]
    controller.inventory({"cp1": {}}, {"twin": {"via": "cloud-init", "pre_commands": together, "files": files}})
    controller.join().succeeded()
    twins = [lab.boot_from(controller.output("twin"), f"twin{n}", 20 + n) for n in (1, 2)]
    until(lambda: all(twin.path("/root/there").exists() for twin in twins), "both to start kubeadm")
    for twin in twins:
        twin.write("/root/go", "")
    states = {twin.await_record()["state"]: twin for twin in twins}
    assert states.keys() == {"joined", "failed"} and not states["failed"].succeeds("systemctl is-active kubelet")
    assert "another machine is the Node twin" in states["failed"].path("/var/log/cloud-init-output.log").read_text()

    late = lab.boot_from(controller.output("twin"), "twin3", 23)
    assert late.await_record()["state"] == "failed" and not late.path("/root/there").exists()


def test_no_kubelet_starts_without_its_disk(lab, cluster, controller):
    mounts = [["/srv/disk/kubelet", "/var/lib/kubelet/pki", "none", "bind,nofail"]]
    users = [{"name": "ops", "groups": "dialout,sudo"}]
    controller.inventory(
        {"cp1": {}}, {name: {"via": via, "mounts": mounts, "users": users} for name, via in FORMATS.items()}
    )
    controller.join().succeeded()

    def furnish(machine):
        machine.path("/srv/disk/kubelet").mkdir(parents=True)
        if machine.name == "ignited":
            # As on Fedora CoreOS, where Ignition cannot see this group.
            for name in ("/etc/group", "/etc/gshadow"):
                machine.write(name, machine.path(name).read_text().replace("dialout:", "other:"))

    machines = [lab.boot_from(controller.output(name), name, 21 + n, before=furnish) for n, name in enumerate(FORMATS)]
    for machine in machines:
        machine.assert_joined()
        assert {"dialout", "sudo"} <= set(machine.sh("id -Gn ops").split())
        machine.sh("mv /srv/disk /srv/unplugged; touch /srv/disk")
        machine.reboot()
        assert (
            machine.sh("systemctl is-active kubelet containerd; ls -A /var/lib/kubelet/pki").split() == ["inactive"] * 2
        )
        machine.sh("rm /srv/disk; mv /srv/unplugged /srv/disk")
        machine.reboot()
        assert machine.succeeds("systemctl is-active kubelet")


def test_a_node_is_not_finished_before_its_post_commands_have_succeeded(lab, cluster, controller):
    controller.inventory({"cp1": {}}, {"vm": {"via": "cloud-init", "post_commands": ["test -e /root/mended"]}})
    controller.join().succeeded()
    machine = lab.boot_from(controller.output("vm"), "vm", 21)
    assert machine.await_record()["step"] == "post_commands[0]"
    cluster.await_ready("vm")
    assert "1 unfinished" in controller.join().succeeded().output
    machine.sh("touch /root/mended; bash /var/lib/kubejoin/stage/join.sh")
    assert "1 joined" in controller.join("-e", "kubejoin_wait_for_first_boot=true").succeeded().output
