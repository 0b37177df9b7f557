"""Preparation's plan, and those of its steps that the lab cannot run for real, under bash with logging stand-ins."""

import subprocess
import sys

import pytest
from ansible_collections.kubejoin.nodes.plugins.module_utils.errors import JoinError

from tests.unit.planned import blockers, preparation_parts, row, user_data, written_files
from tests.unit.world import World, facts

BARE = {
    "runtimes": [],
    "runtime": {},
    "missing_programs": ["kubeadm", "kubelet", "kubectl"],
    "versions": {},
    "forwarding": [],
}
TOOLS = "awk sed grep cat mv rm cut tr install cmp mkdir touch wc uname sha256sum md5sum curl bash mount tar gzip"
STOCK_VERSION_3 = """version = 3 # kept
[plugins.'io.containerd.cri.v1.images'.pinned_images]
  sandbox = 'old'
[plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.runc]
  runtime_type = 'mine'
  [plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.runc.options]
    BinaryName = 'crun'
[plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.other.options]
  SystemdCgroup = false
"""


def planned(found, files=(), **settings):
    world = World(workers={"w": {"prepare": True, **settings}})
    world.facts["w"], world.local_files = facts("w", **found), dict.fromkeys(files, "")
    return world.plan()


def test_the_plan_lists_what_would_be_done():
    assert row(planned(BARE | {"swap_now": True}), "w").notes == [
        "prepare: install kubeadm, kubelet and kubectl v1.34.3",
        "prepare: install, configure and start containerd",
        "prepare: switch forwarding on",
        "prepare: switch swap off, in /etc/fstab too",
    ]
    assert row(planned({}), "w").notes == [] and not blockers(planned(BARE))


@pytest.mark.parametrize(
    ("found", "settings", "message"),
    [
        ({"system": "ubuntu 20.04"}, {}, "ubuntu 20.04 is not supported"),
        ({"system": "rocky 8.10"}, {}, "rocky 8.10 is not supported"),
        ({"machine": "riscv64"}, {}, "riscv64 is not supported"),
        ({}, {"mirror": "http://mirror"}, "set kubejoin_repository_key"),
        (BARE, {"airgap_dir": "airgap"}, "airgap lacks SHA256SUMS, kubeadm"),
    ],
)
def test_refusals(found, settings, message):
    assert message in blockers(planned(found, **settings))


def test_only_what_is_lacking_is_sent():
    folder = ["SHA256SUMS", "kubeadm", "kubelet", "kubectl", "runc", "containerd-2.tar.gz", "cni-plugins.tgz"]
    assert row(planned({}, folder, airgap_dir="airgap"), "w").payload.uploads == ()
    assert len(row(planned(BARE, folder, airgap_dir="airgap"), "w").payload.uploads) == 7
    with pytest.raises(JoinError, match="cannot be sent"):
        user_data(prepare=True, airgap_dir="airgap")


def run_steps(folder, system, *steps, **settings):
    """Below a scratch root, with a PATH of plain tools and of stand-ins that only log."""
    functions, check = preparation_parts(written_files(user_data(prepare=True, **settings)))
    for path in (
        "/var/lib/",
        "/var/run/",
        " /etc/",
        "=/etc/",
        '"/etc/',
        ">/etc/",
        "/proc/swaps",
        "/sys/module",
        "=/opt/bin",
        " /opt/cni",
        " /usr/etc/",
        "=/usr/local/bin",
    ):
        functions = functions.replace(path, path.replace("/", f"{folder}/", 1))
    for name in ("bin", "etc/yum.repos.d", "etc/systemd/system", "var/lib/kubejoin/stage", "proc"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    (folder / "etc/os-release").write_text(system)
    for tool in TOOLS.split():
        if not (folder / "bin" / tool).exists():
            (folder / "bin" / tool).symlink_to(subprocess.check_output(["which", tool], text=True).strip())
    stand_ins = "".join(
        f'{name}() {{ echo "{name} $*" >>{folder}/log; [ "$2" != list ] && [ "$1" != cat ]; }}\n'
        for name in ("dnf", "systemctl", "modprobe", "swapoff", "sysctl")
    )
    code = "\n".join([functions, stand_ins, "set -e; kubejoin_deadline=99", check, *steps])
    return subprocess.run(
        [folder / "bin/bash", "-c", code], env={"PATH": f"{folder}/bin"}, capture_output=True, text=True
    )


linux_only = pytest.mark.skipif(sys.platform != "linux", reason="the steps use GNU's tools")


@linux_only
def test_the_steps_for_rhel(tmp_path):
    (tmp_path / "v1.34/rpm/repodata").mkdir(parents=True)
    (tmp_path / "v1.34/rpm/repodata/repomd.xml.key").write_text("key")
    done = run_steps(tmp_path, 'ID="rocky"\nVERSION_ID="9.4"', "prepare_fetch", mirror=f"file://{tmp_path}")
    assert done.returncode == 0, done.stderr
    repository = (tmp_path / "etc/yum.repos.d/kubernetes.repo").read_text().splitlines()
    assert {f"baseurl=file://{tmp_path}/v1.34/rpm/", "gpgcheck=1", "repo_gpgcheck=1"} <= set(repository)
    assert "includepkgs=containerd.io" in (tmp_path / "etc/yum.repos.d/kubejoin-containerd.repo").read_text()
    assert "--downloadonly containerd.io kubeadm-1.34.3 kubelet-1.34.3 kubectl-1.34.3" in (tmp_path / "log").read_text()
    assert "alpine 3 is not supported" in run_steps(tmp_path, "ID=alpine\nVERSION_ID=3").stderr


@linux_only
def test_the_steps_for_flatcar(tmp_path):
    for machine in ("amd64", "arm64"):
        (release := tmp_path / f"v1.34.3/bin/linux/{machine}").mkdir(parents=True)
        for name in ("kubeadm", "kubelet", "kubectl"):
            (release / name).write_text(name)
            (release / f"{name}.sha256").write_text(
                subprocess.check_output(["sha256sum", release / name], text=True)[:64]
            )
        plugins = tmp_path / f"v1.7.1/cni-plugins-linux-{machine}-v1.7.1.tgz"
        plugins.parent.mkdir(exist_ok=True)
        (tmp_path / "loopback").touch()
        subprocess.run(["tar", "-czf", plugins, "-C", tmp_path, "loopback"], check=True)
        plugins.with_suffix(".tgz.sha256").write_bytes(subprocess.check_output(["sha256sum", plugins]))
    arguments = (tmp_path, "ID=flatcar\nVERSION_ID=4230.2.0", "prepare_fetch", "prepare_install_files")
    for tampered in tmp_path.glob("v1.34.3/bin/linux/*/kubelet"):
        tampered.write_text("tampered")
    assert "bad checksum: kubelet" in run_steps(*arguments, mirror=f"file://{tmp_path}").stderr
    assert not (tmp_path / "opt").exists()
    for tampered in tmp_path.glob("v1.34.3/bin/linux/*/kubelet"):
        tampered.write_text("kubelet")
    assert run_steps(*arguments, mirror=f"file://{tmp_path}").returncode == 0
    assert (tmp_path / "opt/bin/kubeadm").read_text() == "kubeadm" and (tmp_path / "opt/cni/bin/loopback").exists()
    assert "/opt/bin/kubelet --config=" in (tmp_path / "etc/systemd/system/kubelet.service").read_text()


@linux_only
def test_swap_and_modules_last_across_a_reboot(tmp_path):
    for name, text in {
        "etc/fstab": "/dev/a / ext4 defaults\n/swap.img\tnone swap sw 0 0\n",
        "proc/swaps": "Filename\n/swap.img\n",
    }.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    assert (
        run_steps(
            tmp_path, "ID=ubuntu\nVERSION_ID=24.04", "prepare_swap", "prepare_swap", "prepare_kernel 4"
        ).returncode
        == 0
    )
    assert (tmp_path / "etc/fstab").read_text() == "/dev/a / ext4 defaults\n#/swap.img\tnone swap sw 0 0\n"
    assert {"swapoff -a", "modprobe br_netfilter"} <= set((tmp_path / "log").read_text().splitlines())
    assert (tmp_path / "etc/modules-load.d/kubejoin.conf").read_text() == "overlay\nbr_netfilter\n"
    assert "ipv6.conf" not in (tmp_path / "etc/sysctl.d/90-kubejoin.conf").read_text()


@linux_only
def test_editing_containerds_configuration(tmp_path):
    tomllib = pytest.importorskip("tomllib")

    def edited(text):
        (tmp_path / "config.toml").write_text(text)
        done = run_steps(
            tmp_path, "ID=debian\nVERSION_ID=12", f"prepare_edit_containerd {tmp_path}/config.toml true pause:9"
        )
        assert done.returncode == 0, done.stderr
        return tomllib.loads((tmp_path / "config.toml").read_text())

    expected = tomllib.loads(
        STOCK_VERSION_3.replace("'old'", "'pause:9'").replace("'crun'", "'crun'\nSystemdCgroup = true")
    )
    assert edited(STOCK_VERSION_3) == expected and "# kept" in (tmp_path / "config.toml").read_text()
    dockers = edited(
        'disabled_plugins = [\n  "cri", # for Docker\n  "io.containerd.snapshotter.v1.zfs"\n]\nroot = "/data"\n'
    )
    assert (dockers["version"], dockers["root"], dockers["disabled_plugins"]) == (
        2,
        "/data",
        ["io.containerd.snapshotter.v1.zfs"],
    )
    runc = {"runtime_type": "io.containerd.runc.v2", "options": {"SystemdCgroup": True}}
    assert dockers["plugins"] == {
        "io.containerd.grpc.v1.cri": {"sandbox_image": "pause:9", "containerd": {"runtimes": {"runc": runc}}}
    }


@linux_only
@pytest.mark.parametrize(("users_line", "folder"), [("", "/opt/cni/bin"), ("# ours", "/usr/libexec/cni/")])
def test_only_a_packages_own_plugin_folder_is_changed(tmp_path, users_line, folder):
    stock = '  bin_dir = "/usr/libexec/cni/"\n'
    (tmp_path / "usr/etc/containerd").mkdir(parents=True)
    (tmp_path / "usr/etc/containerd/config.toml").write_text(stock)
    (tmp_path / "draft").write_text(stock + users_line)
    run_steps(tmp_path, "ID=debian\nVERSION_ID=12", f"prepare_mend_stock_config {tmp_path}/draft")
    assert f'bin_dir = "{folder}"' in (tmp_path / "draft").read_text()


@linux_only
def test_what_containerd_2_leaves_out_of_its_dump_still_counts(tmp_path):
    migrated = """containerd() { [ "$4" != migrate ] || printf '%s\\n' "sandbox = 'p'" 'SystemdCgroup = true'; }"""
    assert (
        run_steps(tmp_path, "ID=debian\nVERSION_ID=12", migrated, "prepare_containerd_suits f true p").returncode == 0
    )


@linux_only
def test_an_installed_program_gets_its_selinux_label(tmp_path):
    steps = ('restorecon() { echo "$1"; }', f"kubejoin_install {tmp_path}/etc/os-release {tmp_path}/program 755")
    assert run_steps(tmp_path, "ID=rhel\nVERSION_ID=9", *steps).stdout == f"{tmp_path}/program\n"
