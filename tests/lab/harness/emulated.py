"""Stock Debian under QEMU's software emulation. With a kernel of its own, swap, modules and reboots are safe."""

import shutil
import subprocess
import uuid
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from . import image
from .image import run
from .machines import VERSION, Lab, until

PATIENCE = 900  # seconds: emulation is slow
_QEMU = "qemu-system-x86_64"
_PACKAGES = """linux-image-cloud-amd64 initramfs-tools systemd systemd-sysv systemd-zram-generator udev dbus
openssh-server python3 iproute2 iptables kmod procps ca-certificates curl"""
_FOR_FIRST_BOOT = """linux-image-cloud-amd64 dracut dracut-network systemd systemd-sysv udev dbus openssh-server python3
sudo iproute2 iptables kmod procps ca-certificates curl e2fsprogs fdisk gdisk cloud-init netplan.io network-manager
ignition containerd runc containernetworking-plugins"""
_DRACUT_MODULES = """base systemd systemd-initrd dracut-systemd systemd-udevd systemd-journald udev-rules rootfs-block
fs-lib kernel-modules systemd-networkd ignition"""
_MASKED = "systemd-firstboot serial-getty@ttyS0 getty.target apt-daily.timer apt-daily-upgrade.timer fstrim.timer"


def _built(name: str, packages: str, furnish: Callable[[Path], object]) -> Path:
    """A folder with the kernel, its initrd and the root filesystem."""

    def build(folder: Path) -> None:
        root = folder / "root"
        run("mmdebstrap", "--variant=minbase", f"--include={','.join(packages.split())}", "trixie", root)
        run("chroot", root, "systemctl", "mask", *_MASKED.split())
        run("chroot", root, "systemctl", "enable", "systemd-networkd")
        for file in ("hostname", "resolv.conf", "machine-id"):
            (root / "etc" / file).write_text("")
        furnish(root)
        for file, pattern in (("kernel", "vmlinuz-*"), ("initrd", "initrd.img-*")):
            next((root / "boot").glob(pattern)).rename(folder / file)
        if not shutil.which("mke2fs"):
            image.apt("install", "-y", "e2fsprogs")
        run("mke2fs", "-q", "-t", "ext4", "-d", root, folder / "disk", "6G")
        run("rm", "-rf", "--one-file-system", root)

    return image.cached(name, packages + _MASKED, build)


def _as_a_node_image(root: Path) -> None:
    """With a runtime and Kubernetes, cloud-init for NoCloud alone, and Ignition in the initramfs."""
    kubernetes = image.kubernetes(VERSION)
    own = (
        "containerd/config.toml",
        "lab/images",
        "systemd/system/kubelet.service",
        "systemd/system/containerd.service.d/lab.conf",
    )
    copies = {
        **{name: kubernetes / name for name in ("usr/bin/kubeadm", "usr/bin/kubelet", "opt/images/pause.tar")},
        **{f"etc/{name}": image.FILES / "etc" / name for name in own},
        "usr/sbin/setfiles": image.ignition() / "usr/bin/setfiles",
    }
    texts = {
        "etc/fstab": "/dev/vda / ext4 defaults 0 0\n",
        "etc/cloud/cloud.cfg.d/99-lab.cfg": "datasource_list: [NoCloud]\ndisable_root: false\nssh_deletekeys: false\n",
        "etc/selinux/config": "SELINUX=disabled\nSELINUXTYPE=targeted\n",
        "etc/sysctl.d/lab.conf": "net.ipv4.ip_forward = 1\n",
        # On a first boot, systemd applies the presets by which Ignition enables units.
        "etc/machine-id": "uninitialized\n",
        "etc/systemd/system-preset/99-lab.preset": "ignore *\n",
    }
    for name in (*copies, *texts):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(copies[name], root / name) if name in copies else (root / name).write_text(texts[name])
    run("chroot", root, "systemctl", "disable", "NetworkManager")
    [release] = (path.name for path in (root / "usr/lib/modules").iterdir())
    dracut = (
        "dracut",
        "-q",
        "--force",
        "--no-hostonly",
        "--no-compress",
        "--modules",
        " ".join(_DRACUT_MODULES.split()),
    )
    with_kernel = 'for each in proc sys dev; do mount --rbind /$each "$0/$each"; done; exec chroot "$0" "$@"'
    run("unshare", "--mount", "sh", "-c", with_kernel, root, *dracut, f"/boot/initrd.img-{release}", release)


def _install_emulator() -> None:
    if not shutil.which(_QEMU):
        image.apt("install", "-y", "--no-install-recommends", "qemu-system-x86")


@dataclass(frozen=True)
class Emulated:
    lab: Lab
    ip: str
    process: subprocess.Popen[bytes]
    console: Path

    def sh(self, script: str, stdin: str | None = None) -> str:
        options = ("StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null", "LogLevel=ERROR", "ConnectTimeout=60")
        ssh = ("ssh", "-F", "/dev/null", "-i", self.lab.key, *(f"-o{option}" for option in options))
        return run(*self.lab.as_controller, *ssh, f"root@{self.ip}", script, stdin=stdin)

    def await_boot(self, count: int = 1) -> None:
        """By its console, since every login would take time from the boot."""

        def booted() -> bool:
            said = self.console.read_text(errors="replace")
            assert self.process.poll() is None, said[-3000:]
            return said.count("Reached target multi-user.target") >= count

        until(booted, f"{self.ip} to boot: see {self.console}", PATIENCE)

    def reboot(self) -> None:
        boots = self.console.read_text(errors="replace").count("Reached target multi-user.target")
        self.sh("sync; systemd-run --on-active=1 --timer-property=AccuracySec=1 systemctl reboot --force")
        self.await_boot(boots + 1)


@contextmanager
def switched_on(lab: Lab, name: str, number: int, seed: Path | None = None) -> Iterator[Emulated]:
    """A machine that has begun to boot. Its disks and its tap go with the emulator, and that with this process.

    With a `seed`, an ISO or an Ignition config, it is a node image with a blank second disk and no address of its own.
    """
    _install_emulator()
    folder = _built("first-boot", _FOR_FIRST_BOOT, _as_a_node_image) if seed else _built("emulated", _PACKAGES, id)
    ip, tap, console = f"10.77.0.{number}", f"t{number}", lab.folder / f"{name}.console"
    credentials = {"ssh.authorized_keys.root": lab.key.with_suffix(".pub").read_text()}
    boot = "root=/dev/vda rw console=ttyS0 loglevel=3 net.ifnames=0 mitigations=off cryptomgr.notests no_timer_check"
    if seed is None:
        credentials["network.network.00-lab"] = f"[Match]\nName=eth0\n[Network]\nAddress={ip}/24\nGateway=10.77.0.1\n"
        boot, devices = f"{boot} systemd.hostname={name}", []
    else:
        with (lab.folder / f"{name}.disk").open("w") as blank:
            blank.truncate(2**30)
        devices = ["-drive", f"file={blank.name},format=raw,if=virtio,snapshot=on"]
        if seed.suffix == ".iso":
            devices += ["-drive", f"file={seed},format=raw,if=virtio,readonly=on"]
        else:
            boot += " ignition.firstboot ignition.platform.id=qemu cloud-init=disabled"
            devices += ["-fw_cfg", f"name=opt/com.coreos/config,file={seed}"]
    shown = "systemd.show_status=1 systemd.log_color=0 systemd.status_unit_format=name"
    patient = f"systemd.default_timeout_start_sec={PATIENCE} systemd.default_device_timeout_sec={PATIENCE}"
    options = [
        *f"-accel tcg -m 2048 -nodefaults -display none -serial stdio -uuid {uuid.uuid4()}".split(),
        *("-device", "virtio-rng-pci", "-kernel", folder / "kernel", "-initrd", folder / "initrd"),
        *("-append", f"{boot} {shown} {patient}"),
        *("-drive", f"file={folder}/disk,format=raw,if=virtio,snapshot=on"),
        *devices,
        *("-nic", f"tap,ifname={tap},script=no,downscript=no,model=virtio-net-pci,mac=02:00:0a:4d:00:{number:02x}"),
    ]
    for key, value in credentials.items():
        options += ["-smbios", f"type=11,value=io.systemd.credential.binary:{key}={b64encode(value.encode()).decode()}"]
    command = ["setpriv", "--pdeathsig", "KILL", *lab.as_controller, _QEMU, *options]
    with console.open("w") as output:
        # The kernel shares the cores among sessions and containers, so it needs a session of its own.
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
    try:
        until(lambda: process.poll() is not None or f" {tap}:" in run("ip", "-n", lab.switch, "link"), "its tap")
        assert process.poll() is None, console.read_text()
        run("ip", "-n", lab.switch, "link", "set", tap, "master", "br0", "up")
        yield Emulated(lab, ip, process, console)
    finally:
        process.kill()
        process.wait()
