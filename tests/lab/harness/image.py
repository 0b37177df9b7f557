"""The nodes' root filesystem, as cached layers: Debian, and on top of it one release of Kubernetes."""

import fcntl
import hashlib
import io
import json
import os
import shutil
import subprocess
import tarfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tests import conda

CACHE = Path(os.environ.get("KUBEJOIN_LAB_DIR", "/var/cache/kubejoin-lab"))
ETCD_TAG = "3.5.16-0"
PAUSE_TAGS = {"1.30": "3.9", "1.33": "3.10", "1.34": "3.10.1"}
FILES = Path(__file__).with_name("files")
_HOST_PACKAGES = {"mmdebstrap": "mmdebstrap", "runc": "runc", "ip": "iproute2", "ssh": "openssh-client"}
_PACKAGES = """systemd systemd-sysv dbus openssh-server python3 sudo iproute2 iptables conntrack containerd runc
containernetworking-plugins cloud-init kmod procps ca-certificates curl etcd-server etcd-client
busybox-static haproxy keepalived docker-registry"""
# Whatever would act on the host's kernel, devices or clock, or only costs time.
_MASKED = """etcd haproxy docker-registry systemd-udevd systemd-sysctl systemd-binfmt systemd-modules-load
systemd-remount-fs systemd-firstboot systemd-networkd systemd-networkd-wait-online systemd-timesyncd getty@tty1
console-getty apt-daily.timer apt-daily-upgrade.timer fstrim.timer"""
# kubeadm's health check before an upgrade runs it with -v.
_PAUSE = ["busybox", "sh", "-c", '[ "$0" = -v ] || exec busybox sleep 2147483647']
_LIBRARIES = ("lib64/ld-linux-x86-64.so.2", "lib/x86_64-linux-gnu/libc.so.6")


def run(*command: object, stdin: str | None = None, cwd: Path | None = None) -> str:
    words = list(map(str, command))
    environment = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    done = subprocess.run(words, input=stdin or "", capture_output=True, text=True, cwd=cwd, env=environment)
    if done.returncode:
        raise RuntimeError(f"{' '.join(words)} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return done.stdout


@contextmanager
def _one_at_a_time(name: str) -> Iterator[None]:
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def apt(*arguments: object, cwd: Path | None = None) -> None:
    with _one_at_a_time("apt"):
        run("apt-get", "update")
        run("apt-get", *arguments, cwd=cwd)


def install_host_tools() -> None:
    with _one_at_a_time("tools"):
        if missing := [package for program, package in _HOST_PACKAGES.items() if not shutil.which(program)]:
            apt("install", "-y", "debian-archive-keyring", *missing)


def cached(name: str, recipe: str, build: Callable[[Path], object]) -> Path:
    """A folder that is built once for each recipe. An interrupted build leaves nothing that counts."""
    folder = CACHE / f"{name}-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"
    with _one_at_a_time(name):
        if not folder.exists():
            draft = CACHE / f"{name}.draft"
            for old in [draft, *CACHE.glob(f"{name}-{'?' * 12}")]:
                shutil.rmtree(old, ignore_errors=True)
            draft.mkdir(parents=True)
            build(draft)
            draft.rename(folder)
    return folder


def debian() -> Path:
    def build(root: Path) -> None:
        run("mmdebstrap", "--variant=minbase", f"--include={','.join(_PACKAGES.split())}", "trixie", root)
        run("chroot", root, "systemctl", "mask", *_MASKED.split())

    return cached("debian", _PACKAGES + _MASKED, build)


def ignition() -> Path:
    """Debian's package, unpacked."""

    def build(root: Path) -> None:
        apt("download", "ignition", cwd=root)
        run("dpkg", "-x", *root.glob("*.deb"), root)
        # The lab has no SELinux, and Ignition insists on relabelling.
        (root / "usr/bin/setfiles").write_text("#!/bin/sh\ncat >/dev/null\n")
        (root / "usr/bin/setfiles").chmod(0o755)

    return cached("ignition", "", build)


def package(name: str) -> Path:
    """Debian's own file."""
    return next(cached(f"package-{name}", "", lambda folder: apt("download", name, cwd=folder)).glob("*.deb"))


def containerd_2() -> Path:
    """The package of Debian's next release, unpacked."""

    def build(root: Path) -> None:
        (root / "lists/partial").mkdir(parents=True)
        keys = shutil.copy(debian() / "usr/share/keyrings/debian-archive-keyring.gpg", root)
        (root / "next.list").write_text(f"deb [signed-by={keys}] http://deb.debian.org/debian forky main\n")
        own = {"Etc::SourceList": root / "next.list", "Etc::SourceParts": "-", "State::Lists": root / "lists"}
        options = [f"-oDir::{name}={value}" for name, value in {**own, "Cache": root / "lists"}.items()]
        run("apt-get", *options, "update")
        run("apt-get", *options, "download", "containerd", cwd=root)
        run("dpkg", "-x", *root.glob("*.deb"), root)
        shutil.rmtree(root / "lists")

    return cached("containerd-2", "forky", build)


def apply_ignition(config: Path, root: Path, scratch: Path) -> None:
    """Only these two stages are safe: the others act on this machine's own disks, whatever the root."""
    (root / "etc/selinux").mkdir(parents=True, exist_ok=True)
    (root / "etc/selinux/config").write_text("SELINUX=disabled\nSELINUXTYPE=targeted\n")
    variables = (
        f"IGNITION_CONFIG_FILE={config}",
        "IGNITION_SYSTEM_CONFIG_DIR=/nonexistent",
        f"PATH={ignition()}/usr/bin:{os.environ['PATH']}",
    )
    files = [f"--{name}={scratch}/ignition-{name}" for name in ("config-cache", "state-file", "neednet")]
    program = next(ignition().glob("usr/lib/dracut/modules.d/*/ignition"))
    for stage in ("fetch-offline", "files"):
        options = ("--platform=file", f"--stage={stage}", f"--root={root}", "--log-to-stdout", *files)
        run("unshare", "--net", "--mount", "env", *variables, program, *options)


def ignition_findings(config: str) -> str:
    return run(ignition() / "usr/bin/ignition-validate", "-", stdin=config)


def programs(version: str) -> Path:
    """The folder of Kubernetes' own binaries, from conda-forge."""
    wanted = [f"kubernetes-{part}=={version}" for part in ("server", "node", "client")]
    downloads = CACHE / "downloads"
    return cached(f"programs-{version}", version, lambda to: conda.install(wanted, to, cache_dir=downloads)) / "bin"


def kubernetes(version: str) -> Path:
    """kubeadm, the kubelet and kubectl, and the images that kubeadm expects, made from the same binaries."""
    base, binaries = debian(), programs(version)

    def build(root: Path) -> None:
        (root / "usr/bin").mkdir(parents=True)
        (root / "opt/images").mkdir(parents=True)
        for name in ("kubeadm", "kubelet", "kubectl"):
            shutil.copy(binaries / name, root / "usr/bin")
        for name in ("kube-apiserver", "kube-controller-manager", "kube-scheduler"):
            _archive(root / f"opt/images/{name}.tar", [f"v{version}"], binaries / name, [name], base)
        _archive(root / "opt/images/etcd.tar", [ETCD_TAG], base / "usr/bin/etcd", ["etcd"], base)
        _archive(root / "opt/images/pause.tar", [*PAUSE_TAGS.values()], base / "usr/bin/busybox", _PAUSE, base)

    return cached(f"kubernetes-{version}", f"{base}{ETCD_TAG}{PAUSE_TAGS}{_PAUSE}", build)


def _archive(path: Path, tags: list[str], program: Path, command: list[str], base: Path) -> None:
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w", dereference=True) as tar:
        tar.add(program, f"usr/local/bin/{program.name}")
        for library in _LIBRARIES:
            tar.add(base / "usr" / library, library)
    digest = hashlib.sha256(layer.getvalue()).hexdigest()
    config = {
        "architecture": "amd64",
        "os": "linux",
        "config": {"Env": ["PATH=/usr/local/bin"], "Entrypoint": command},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
    }
    names = [f"registry.k8s.io/{path.stem}:{tag}" for tag in tags]
    members = {
        "layer.tar": layer.getvalue(),
        "config.json": json.dumps(config).encode(),
        "manifest.json": json.dumps([{"Config": "config.json", "RepoTags": names, "Layers": ["layer.tar"]}]).encode(),
    }
    with tarfile.open(path, "w") as tar:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
