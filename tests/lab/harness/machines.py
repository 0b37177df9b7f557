"""Machines: runc containers that boot systemd, on a private network with no way out.

They are privileged and share the host's kernel. Never swap, load a module, set the clock or format a disk on one.
"""

import fcntl
import itertools
import json
import shutil
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import image
from .image import CACHE, run

VERSION = "1.34.3"
PREVIOUS, OLDEST = "1.33.4", "1.30.3"
# kubeadm 1.30 runs crictl, which neither Debian nor conda-forge has. The images that it would pull are there.
_CRICTL_STAND_IN = "#!/bin/sh\nexec ctr version >/dev/null\n"
_RUNC = ("runc", "--root", "/run/kubejoin-lab")
_CAPABILITIES = """CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP LINUX_IMMUTABLE
NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_CHROOT SYS_PTRACE SYS_ADMIN SYS_NICE
SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE SETFCAP SYSLOG"""
# The kernel's own boot id is the same on every machine, and at every boot.
_INIT = """cd /proc/sys/kernel/random; cat uuid >/run/boot-id; mount --bind /run/boot-id boot_id
cd /; exec /sbin/init "$@"
"""
_ENABLED = {"lab.service": "sysinit.target", "kubelet.service": "multi-user.target"}


def until[T](condition: Callable[[], T], what: str, seconds: float = 120) -> T:
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.2)
    return result


@dataclass(frozen=True)
class Machine:
    switch: str
    name: str
    number: int

    @property
    def ip(self) -> str:
        return f"10.77.0.{self.number}"

    @property
    def ipv6(self) -> str:
        return f"fd77::{self.number}"

    @property
    def id(self) -> str:
        return f"{self.switch}-{self.number}"

    @property
    def folder(self) -> Path:
        return CACHE / self.switch / str(self.number)

    def path(self, name: str) -> Path:
        """A file of its root filesystem, as the host sees it."""
        if name.startswith("/var/lib/kubelet/"):
            return self.folder / name.removeprefix("/var/lib/")
        return self.folder / "rootfs" / name.lstrip("/")

    def private_keys(self) -> list[str]:
        """The files that hold one, sshd's own aside."""
        folders = "/etc/kubernetes /etc/rancher /var/lib/kubelet /var/lib/kubejoin /root /home /srv /tmp"
        return self.sh(f"grep -rlsE -D skip 'PRIVATE KEY-----|client-key-data' {folders} || :").split()

    def write(self, name: str, content: str, mode: int = 0o644) -> None:
        self.path(name).parent.mkdir(parents=True, exist_ok=True)
        self.path(name).write_text(content)
        self.path(name).chmod(mode)

    def command(self, script: str) -> list[str]:
        return [*_RUNC, "exec", self.id, "bash", "-c", script]

    def sh(self, script: str, stdin: str | None = None) -> str:
        return run(*self.command(script), stdin=stdin)

    def succeeds(self, script: str) -> bool:
        return subprocess.run(self.command(script), stdin=subprocess.DEVNULL, capture_output=True).returncode == 0

    def start(self) -> None:
        with (self.folder / "console").open("w") as console:
            command = [*_RUNC, "run", "--detach", "--bundle", str(self.folder), self.id]
            subprocess.run(command, stdin=subprocess.DEVNULL, stdout=console, stderr=console, check=True)

    def favour(self) -> None:
        """With an equal share of the cores, a server among thirty busy machines would fail its health checks."""
        run(*_RUNC, "update", "--cpu-share", "16384", self.id)

    def power_off(self) -> None:
        subprocess.run([*_RUNC, "delete", "--force", self.id], capture_output=True)

    def await_boot(self) -> None:
        until(lambda: self.succeeds("systemctl is-active multi-user.target"), f"{self.name} to boot")

    def await_record(self, seconds: float = 400) -> dict[str, Any]:
        """What a first-boot join wrote when it ended."""

        def ended() -> dict[str, Any]:
            with suppress(FileNotFoundError):
                record: dict[str, Any] = json.loads(self.path("/var/lib/kubejoin/record.json").read_text())
                return {} if record["state"] == "running" else record
            return {}

        return until(ended, f"the join on {self.name} to end", seconds)

    def assert_joined(self) -> None:
        record = self.await_record()
        assert record["state"] == "joined", self.sh(
            "journalctl -u kubejoin -o cat | tail -n 40; tail -n 40 /var/log/cloud-init-output.log; :"
        )

    def reboot(self) -> None:
        self.power_off()
        self.start()
        self.await_boot()

    def destroy(self) -> None:
        self.power_off()
        for command in (
            ("ip", "-n", self.switch, "link", "delete", f"v{self.number}"),
            ("ip", "netns", "delete", self.id),
            ("umount", "--recursive", str(self.path("/"))),
        ):
            subprocess.run(command, capture_output=True)
        run("rm", "-rf", "--one-file-system", self.folder)


class Lab:
    """One network with its machines. Several labs can run side by side, with the same addresses."""

    def __init__(self, switch: str) -> None:
        self.switch = switch
        self.folder = CACHE / switch
        self.key = self.folder / "key"
        self.as_controller = ("ip", "netns", "exec", switch)
        self.machines: dict[str, Machine] = {}
        self.extra_files: dict[str, str] = {}  # for every machine made from now on

    def create(self, name: str, number: int, version: str = VERSION) -> Machine:
        """A machine that is wired up and not yet switched on. It takes the place of any with its name or number."""
        self.destroy(*(other.name for other in self.machines.values() if other.number == number or other.name == name))
        machine = self.machines[name] = Machine(self.switch, name, number)
        folder, root = machine.folder, machine.path("/")
        for part in ("upper", "work", "rootfs", "containerd", "kubelet"):
            (folder / part).mkdir(parents=True)
        layers = f"lowerdir={image.kubernetes(version)}:{image.debian()},upperdir={folder}/upper,workdir={folder}/work"
        run("mount", "-t", "overlay", "overlay", "-o", layers, root)
        shutil.copytree(image.FILES, root, dirs_exist_ok=True, copy_function=shutil.copyfile)
        for unit, target in _ENABLED.items():
            machine.path(f"/etc/systemd/system/{target}.wants").mkdir(exist_ok=True)
            machine.path(f"/etc/systemd/system/{target}.wants/{unit}").symlink_to(f"../{unit}")
        machine.path("/etc/kubernetes/manifests").mkdir(parents=True)
        for path, content in {
            "/etc/hostname": f"{name}\n",
            "/etc/hosts": f"127.0.0.1 localhost\n{machine.ip} {name}\n",
            "/etc/resolv.conf": "",
            "/etc/machine-id": "",
            "/etc/cloud/cloud-init.disabled": "",
            "/root/.ssh/authorized_keys": self.key.with_suffix(".pub").read_text(),
            **self.extra_files,
        }.items():
            machine.write(path, content)
        for program in ("modprobe", "swapoff"):
            machine.write(f"/usr/local/sbin/{program}", machine.path("/etc/lab/only-log").read_text(), 0o755)
        if version == OLDEST:
            machine.write("/usr/local/bin/crictl", _CRICTL_STAND_IN, 0o755)
        _wire(machine)
        (folder / "config.json").write_text(json.dumps(_container(machine)))
        return machine

    def boot(self, version: str = VERSION, **numbers: int) -> list[Machine]:
        """Blank machines with sshd, by name."""
        machines = [self.create(name, number, version) for name, number in numbers.items()]
        for machine in machines:
            machine.start()
        for machine in machines:
            machine.await_boot()
        return machines

    def boot_from(
        self, seed: Path, name: str, number: int, version: str = VERSION, before: Callable[[Machine], object] = id
    ) -> Machine:
        """Switch a machine on with a host's output folder, for the real cloud-init or the real Ignition."""
        machine = self.create(name, number, version)
        before(machine)
        if (seed / "config.ign").exists():
            image.apply_ignition(seed / "config.ign", machine.path("/"), machine.folder)
            machine.write("/usr/local/bin/afterburn", machine.path("/etc/lab/afterburn").read_text(), 0o755)
            # On a first boot, systemd applies the presets by which Ignition enables units.
            machine.write("/etc/machine-id", "uninitialized\n")
            machine.write("/etc/systemd/system-preset/99-lab.preset", "ignore *\n")
        else:
            machine.path("/etc/cloud/cloud-init.disabled").unlink()
            shutil.copytree(seed, machine.path("/var/lib/cloud/seed/nocloud"))
        machine.start()
        return machine

    @contextmanager
    def allowing_reboots(self) -> Iterator[list[str]]:
        """A container that reboots only stops. This starts it again, and lists the machines in that order."""
        rebooted: list[str] = []
        ended = threading.Event()

        def watch() -> None:
            stopped: set[str] = set()
            while not ended.wait(0.5):
                listed = subprocess.run([*_RUNC, "list"], capture_output=True, text=True).stdout.splitlines()
                # Twice in a row, since one whose power is being cut is stopped for a moment too.
                before, stopped = stopped, {line.split()[0] for line in listed if " stopped " in line}
                for machine in [each for each in self.machines.values() if each.id in stopped & before]:
                    rebooted.append(machine.name)
                    machine.power_off()
                    machine.start()

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            yield rebooted
        finally:
            ended.set()
            watcher.join()

    def destroy(self, *names: str) -> None:
        with ThreadPoolExecutor() as pool:
            list(pool.map(Machine.destroy, [self.machines.pop(name) for name in names]))

    def clear(self, *kept: str) -> None:
        """Destroy every machine but the load balancer and those named."""
        self.extra_files = {}
        self.destroy(*(self.machines.keys() - {"lb", *kept}))


def _wire(machine: Machine) -> None:
    # A fixed hardware address lets a machine be rebuilt without its neighbours' caches going stale.
    hardware = f"02:00:0a:4d:00:{machine.number:02x}"
    run("ip", "netns", "add", machine.id)
    pair = f"link add v{machine.number} master br0 up type veth peer name eth0 address {hardware} netns {machine.id}"
    run("ip", "-n", machine.switch, *pair.split())
    inside = f"""link set lo up
        link set eth0 up
        address add {machine.ip}/24 dev eth0
        address add {machine.ipv6}/64 dev eth0 nodad
        route add default via 10.77.0.1"""
    run("ip", "-n", machine.id, "-batch", "-", stdin=inside)


def _container(machine: Machine) -> dict[str, Any]:
    capabilities = [f"CAP_{name}" for name in _CAPABILITIES.split()]
    unified = Path("/sys/fs/cgroup/cgroup.controllers").exists()
    legacy = [] if unified else ["SYSTEMD_CGROUP_ENABLE_LEGACY_FORCE=1", "systemd.unified_cgroup_hierarchy=0"]
    mounts = [
        ("/proc", "proc", "proc", ""),
        ("/dev", "tmpfs", "tmpfs", "mode=755"),
        ("/dev/pts", "devpts", "devpts", "newinstance ptmxmode=0666 mode=0620"),
        ("/dev/shm", "tmpfs", "tmpfs", ""),
        ("/sys", "sysfs", "sysfs", "ro"),
        ("/sys/fs/cgroup", "cgroup", "cgroup", "rw"),
        ("/run", "tmpfs", "tmpfs", "mode=755"),
        # An overlay cannot hold another overlay's upper layer.
        *((f"/var/lib/{name}", "bind", str(machine.folder / name), "rbind") for name in ("containerd", "kubelet")),
    ]
    own = [{"type": kind} for kind in ("pid", "mount", "uts", "ipc", "cgroup")]
    return {
        "ociVersion": "1.0.2",
        "hostname": machine.name,
        "root": {"path": "rootfs"},
        "process": {
            "user": {"uid": 0, "gid": 0},
            "cwd": "/",
            "args": ["/bin/sh", "-ec", _INIT, "sh", *legacy],
            "env": ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin", "container=runc"],
            "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), capabilities),
        },
        "mounts": [{"destination": d, "type": t, "source": s, "options": o.split()} for d, t, s, o in mounts],
        "linux": {
            "cgroupsPath": machine.id,
            "rootfsPropagation": "shared",
            # The null device, under the name that the kubelet opens.
            "devices": [{"path": "/dev/kmsg", "type": "c", "major": 1, "minor": 3, "fileMode": 0o644}],
            "resources": {"devices": [{"allow": True, "access": "rwm"}]},
            "namespaces": [*own, {"type": "network", "path": f"/run/netns/{machine.id}"}],
            "sysctl": {
                "net.ipv4.ip_forward": "1",
                "net.ipv6.conf.all.forwarding": "1",
                "net.ipv6.conf.default.forwarding": "1",
            },
            "readonlyPaths": ["/proc/sys/kernel", "/proc/sys/vm", "/proc/sys/fs", "/proc/sysrq-trigger"],
        },
    }


def _sweep(switch: str) -> None:
    """Remove every machine on record, those of a run that was killed included."""
    machines = [Machine(switch, "", int(path.name)) for path in (CACHE / switch).glob("[0-9]*")]
    with ThreadPoolExecutor() as pool:
        list(pool.map(Machine.destroy, machines))
    subprocess.run(["ip", "netns", "delete", switch], capture_output=True)
    run("rm", "-rf", "--one-file-system", CACHE / switch)


@contextmanager
def _free_switch() -> Iterator[str]:
    for number in itertools.count():
        with (CACHE / f"kjlab{number}.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            yield f"kjlab{number}"
            return


@contextmanager
def open_lab() -> Iterator[Lab]:
    image.install_host_tools()
    with _free_switch() as switch:
        _sweep(switch)
        try:
            lab = Lab(switch)
            lab.folder.mkdir()
            run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", lab.key)
            run("ip", "netns", "add", switch)
            bridge = """link set lo up
                link add br0 address 02:00:0a:4d:00:01 type bridge
                address add 10.77.0.1/24 dev br0
                address add fd77::1/64 dev br0 nodad
                link set br0 up"""
            run("ip", "-n", switch, "-batch", "-", stdin=bridge)
            yield lab
        finally:
            _sweep(switch)
