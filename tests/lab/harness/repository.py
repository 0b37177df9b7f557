"""A signed apt repository and an air-gap folder, made from the lab's own binaries, and machines that lack them."""

import hashlib
import shutil
import tarfile
from pathlib import Path

from . import image
from .image import run
from .machines import VERSION, Machine

MIRROR = "http://10.77.0.10:8000"
KUBERNETES = ("kubeadm", "kubelet", "kubectl")
_CONTAINERD = ("containerd", "containerd-shim-runc-v2", "ctr")
_UNITS = "usr/lib/systemd/system"


def _package(folder: Path, name: str, version: str, files: dict[str, Path]) -> str:
    root, archive = folder / name, folder / f"{name}.deb"
    for path, source in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, root / path)
    control = f"Package: {name}\nVersion: {version}\nArchitecture: amd64\nMaintainer: lab\nDescription: {name}\n"
    (root / "DEBIAN").mkdir()
    (root / "DEBIAN/control").write_text(control)
    run("dpkg-deb", "-Znone", "--root-owner-group", "--build", root, archive)
    shutil.rmtree(root)
    return f"{control}Filename: {archive.name}\nSize: {archive.stat().st_size}\nSHA256: {_sha256(archive)}\n\n"


def _sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def new_key(home: Path) -> str:
    """Made long ago, so that it can also have expired since."""
    if not shutil.which("gpg"):
        image.apt("install", "-y", "gnupg")
    home.mkdir(0o700)
    making = ("--batch", "--passphrase", "", "--quick-generate-key", "lab", "ed25519", "sign", "never")
    run("gpg", "--homedir", home, "--faked-system-time=20240101T000000", *making)
    key = run("gpg", "--homedir", home, "--armor", "--export")
    run("gpgconf", "--homedir", home, "--kill", "gpg-agent")
    return key


def expired(home: Path) -> str:
    """The same key, as a host has it that fetched it before it was extended."""
    gpg = ("gpg", "--homedir", shutil.copytree(home, home.with_name("expired")), "--batch")
    fingerprint = run(*gpg, "--with-colons", "--list-keys").partition("fpr:")[2].split()[0].strip(":")
    run(*gpg, "--faked-system-time=20240102T000000", "--quick-set-expire", fingerprint, "1d")
    run("gpgconf", *gpg[1:3], "--kill", "gpg-agent")
    return run(*gpg, "--armor", "--export")


def serve_repository(balancer: Machine, home: Path, version: str = VERSION) -> str:
    """Laid out as the Kubernetes project's is. It has containerd too, for want of Debian's archive. Gives its key."""
    folder, base = balancer.path(f"/srv/v{version.rpartition('.')[0]}/deb"), image.debian()
    folder.mkdir(parents=True, exist_ok=True)
    index = ""
    for name in KUBERNETES:
        unit = (
            {f"{_UNITS}/kubelet.service": image.FILES / "etc/systemd/system/kubelet.service"}
            if name == "kubelet"
            else {}
        )
        index += _package(folder, name, f"{version}-1.1", {f"usr/bin/{name}": image.programs(version) / name, **unit})
    paths = [*(f"usr/bin/{name}" for name in _CONTAINERD), f"{_UNITS}/containerd.service"]
    index += _package(folder, "containerd", "1.7", {path: base / path for path in paths})
    (folder / "Packages").write_text(index)
    (folder / "Release").write_text(
        f"Date: Wed, 01 Jan 2025 00:00:00 UTC\nSHA256:\n {_sha256(folder / 'Packages')} {len(index)} Packages\n"
    )
    key = new_key(home)
    run("gpg", "--homedir", home, "--yes", "--clearsign", "--output", folder / "InRelease", folder / "Release")
    run("gpgconf", "--homedir", home, "--kill", "gpg-agent")
    return key


def write_airgap_folder(folder: Path, containerd_2: bool = False) -> None:
    folder.mkdir()
    for name in KUBERNETES:
        shutil.copy(image.programs(VERSION) / name, folder)
    shutil.copy(next(image.debian().glob("usr/*bin/runc")), folder)
    shutil.copy(image.kubernetes(VERSION) / "opt/images/pause.tar", folder)
    release, root = ("2", image.containerd_2()) if containerd_2 else ("1.7", image.debian())
    with tarfile.open(folder / f"containerd-{release}-linux-amd64.tar.gz", "w:gz", compresslevel=0) as archive:
        for name in _CONTAINERD:
            archive.add(root / "usr/bin" / name, f"bin/{name}")
    with tarfile.open(folder / "cni-plugins-linux-amd64-v1.tgz", "w:gz", compresslevel=0) as archive:
        for name in ("loopback", "ptp", "host-local"):
            archive.add(image.debian() / "usr/lib/cni" / name, name)
    (folder / "SHA256SUMS").write_text("".join(f"{_sha256(path)}  {path.name}\n" for path in folder.iterdir()))


def write_release_folder(folder: Path, version: str = VERSION, with_control_plane: bool = True) -> None:
    """An air-gap folder for an upgrade. etcd's image stays the same."""
    folder.mkdir()
    images = image.kubernetes(version) / "opt/images"
    programs = [image.programs(version) / name for name in KUBERNETES]
    for path in (*programs, images / "pause.tar", *(images.glob("kube-*") if with_control_plane else ())):
        (folder / path.name).symlink_to(path)
    (folder / "SHA256SUMS").write_text("".join(f"{_sha256(path)}  {path.name}\n" for path in list(folder.iterdir())))


def install_as_packages(machine: Machine, version: str, home: Path) -> None:
    """The same programs that it has, from now on dpkg's, and held."""
    serve_repository(machine, home, version)
    machine.sh(
        f"dpkg -i /srv/v*/deb/kube*.deb; apt-mark hold {' '.join(KUBERNETES)}; rm -rf /srv/v* /etc/apt/sources.list"
    )


def strip(machine: Machine) -> None:
    """Before it boots. containerd's configuration stays, for the lab's sake, made as wrong as Docker's would be."""
    run("chroot", machine.path("/"), "dpkg", "--purge", "--force-depends", "containerd")
    doomed = [
        *(f"usr/bin/{name}" for name in KUBERNETES),
        "etc/systemd/system/**/kubelet.service",
        "etc/apt/sources.list",
    ]
    for path in (path for pattern in doomed for path in machine.path("/").glob(pattern)):
        path.unlink()
    machine.path("/etc/systemd/system/multi-user.target.wants/kubelet.service").unlink(missing_ok=True)
    config = (image.FILES / "etc/containerd/config.toml").read_text().replace("pause:3.10.1", "pause:0")
    machine.write("/etc/containerd/config.toml", f'disabled_plugins = ["io.containerd.grpc.v1.cri"]\n{config}')
    machine.write("/etc/fstab", "/swapfile none swap sw 0 0\n")
    # The lab masks swap units, so that this line is never acted on.
    machine.path("/etc/systemd/system/swapfile.swap").symlink_to("/dev/null")


def use_containerd_2(machine: Machine) -> None:
    """With its configuration in version 3."""
    machine.sh("systemctl stop containerd")
    for name in _CONTAINERD:
        machine.path(f"/usr/bin/{name}").unlink()
        shutil.copy(image.containerd_2() / "usr/bin" / name, machine.path("/usr/bin"))
    config = "/etc/containerd/config.toml"
    machine.sh(f"containerd config migrate >/root/new; sed 's/^version = .*/version = 3/' /root/new >{config}")
    machine.sh("systemctl start containerd")
