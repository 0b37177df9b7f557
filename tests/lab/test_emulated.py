"""A stock machine with a kernel of its own: cgroup v2, systemd's cgroups, real swap and a real reboot."""

import pytest

from tests.lab.harness import emulated, repository
from tests.lab.harness.clusters import JOIN
from tests.lab.harness.machines import until

# Only the swap of fstab is on. The rest waits for the next boot: a generated unit, an enabled one and a service.
SWAP = r"""
set -e
for name in listed unit service; do fallocate -l 8M /$name; chmod 600 /$name; mkswap -q /$name; done
echo /listed none swap sw 0 0 >>/etc/fstab
printf '[zram0]\n' >/etc/systemd/zram-generator.conf
printf '[Swap]\nWhat=/unit\n[Install]\nWantedBy=multi-user.target\n' >/etc/systemd/system/unit.swap
printf '[Service]\nType=oneshot\nExecStart=swapon /service\n[Install]\nWantedBy=multi-user.target\n' \
  >/usr/lib/systemd/system/dphys-swapfile.service
systemctl -q enable unit.swap dphys-swapfile
swapoff -a
swapon /listed
"""


@pytest.mark.emulated
def test_a_stock_machine_is_prepared_and_joined_and_runs_a_pod_after_a_reboot(lab, controller, request):
    lab.clear()
    with emulated.switched_on(lab, "stock", 41) as machine:
        cluster = request.getfixturevalue("cluster")  # founded while the machine boots
        repository.write_airgap_folder(controller.folder / "files")
        machine.await_boot()
        machine.sh(SWAP)
        stock = {
            "ansible_host": machine.ip,
            "ansible_ssh_timeout": 120,
            "ansible_python_interpreter": "/usr/bin/python3",
            "kubelet_args": {"cgroup-driver": "systemd"},
        }
        controller.inventory({"cp1": {}}, {"stock": stock}, prepare=True, airgap_dir="files", join_timeout="15m")
        with controller.start(JOIN) as running:
            running.process.wait(2 * emulated.PATIENCE)
            assert "prepare: switch swap off" in running.wait().succeeded().output

        machine.reboot()
        cluster.run_pod("after", "stock", managed=False, wait=False, hostNetwork=False)
        until(lambda: "Running" in cluster.kubectl("get pod after"), "the pod", emulated.PATIENCE)
        swaps, cgroups, forwarding, *pods = machine.sh(
            "wc -l </proc/swaps; stat -fc %T /sys/fs/cgroup; sysctl -n net.bridge.bridge-nf-call-iptables; "
            "cat /proc/$(pidof -s busybox)/cgroup"
        ).split()
        assert (swaps, cgroups, forwarding) == ("1", "cgroup2fs", "1")
        assert pods[0].startswith("0::/kubepods.slice/") and pods[0].endswith(".scope")
