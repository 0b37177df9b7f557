"""Preparation's plan, and those of its steps that the lab cannot run for real, under bash with logging stand-ins."""

import re
import subprocess
import sys

import pytest
from ansible_collections.kubejoin.nodes.plugins.module_utils.errors import JoinError

from tests.unit.planned import blockers, preparation_parts, row, sent_files, user_data, written_files
from tests.unit.world import World, facts

BARE = {
    "runtimes": [],
    "runtime": {},
    "missing_programs": ["kubeadm", "kubelet", "kubectl"],
    "versions": {},
    "forwarding": [],
}
TOOLS = "awk sed grep cat mv rm cut tr install cmp mkdir touch wc uname sha256sum md5sum curl bash mount tar gzip tail"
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


def planned(found, files=(), version="v1.34.3", **settings):
    world = World(workers={"w": {"prepare": True, **settings}})
    world.version, found = version, {"versions": {"kubeadm": version, "kubelet": version}, **found}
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


@pytest.mark.parametrize("system", ["ubuntu 26.04", "rocky 10.1", "centos 10", "amzn 2023"])
def test_newer_systems(system):
    assert not blockers(planned(BARE | {"system": system}))


def test_an_airgap_folder_serves_any_system():
    plan = planned({"system": "opensuse-leap 16.0"}, ["SHA256SUMS"], airgap_dir="airgap")
    assert not blockers(plan) and "prepare_system airgap" in script(plan)


def script(plan):
    return sent_files(plan, "w")["/var/lib/kubejoin/stage/join.sh"].decode()


@pytest.mark.parametrize(
    ("kubernetes", "containerd", "noted"),
    [
        ("v1.29.9", "1.6.20", False),
        ("v1.33.1", "1.7.24", False),
        ("v1.34.3", "1.7.24", True),
        ("v1.34.3", "1.6.39", False),
        ("v1.35.0", "1.6.39", True),
        ("v1.35.0", "1.7.28", False),
        ("v1.36.0", "1.7.30", True),
        ("v1.37.0", "1.7.30", True),
        ("v1.38.0", "2.3.0", False),
        ("v1.38.0", "", False),
    ],
)
def test_containerds_support_matrix(kubernetes, containerd, noted):
    plan = planned({"runtime": {"version": containerd}}, version=kubernetes, prepare=False)
    assert not blockers(plan) and any("support matrix" in note for note in row(plan, "w").notes) == noted


def test_containerd_1_is_replaced_or_blocks():
    old = {"runtime": {"version": "1.7.24"}}
    assert "does not start with containerd 1.7.24" in blockers(planned(old, version="v1.38.0", prepare=False))
    for found in (old, BARE):
        assert "prepare_replace_containerd https://" in script(planned(found, version="v1.36.0"))
        assert "prepare_replace_containerd" not in script(planned(found, version="v1.35.0"))
    assert row(planned(old, version="v1.38.0"), "w").notes == ["prepare: install containerd 2"]
    for found in ({}, {"runtime": {"name": "CRI-O", "version": "1.38.0"}}):
        assert "prepare_replace_containerd" not in script(planned(found, version="v1.38.0"))

    folder = ["SHA256SUMS", "kubeadm", "kubelet", "kubectl", "runc", "cni-plugins.tgz", "containerd-static-1.7.tar.gz"]
    for found in (old, BARE):
        assert "put containerd 2 in" in blockers(planned(found, folder, "v1.38.0", airgap_dir="airgap"))
    sent = row(planned(old, [*folder, "containerd-2.3.tar.gz"], airgap_dir="airgap"), "w").payload.uploads
    assert [path.rpartition("/")[2] for path in sent] == ["SHA256SUMS", "containerd-2.3.tar.gz"]


@pytest.mark.parametrize(("ignored", "blocks"), [([], True), (["SystemVerification"], False), (["all"], False)])
def test_kubeadm_has_a_check_of_its_own_against_cgroup_v1(ignored, blocks):
    base = {"nodeRegistration": {"ignorePreflightErrors": ignored}}
    plan = planned({"cgroup_v1": True}, (), "v1.35.0", kubelet_args={"fail-cgroupv1": False}, distribution_config=base)
    assert ("add SystemVerification" in blockers(plan)) == bool(blockers(plan)) == blocks


@pytest.mark.parametrize(("folder", "noted"), [("/usr/lib/cni", True), ("/usr/libexec/cni/", True), ("/ours", False)])
def test_a_packages_plugin_folder_is_noted(folder, noted):
    notes = row(planned({"runtime": {"cni_folders": [folder]}}, prepare=False), "w").notes
    assert any(f"network plugins in {folder}" in note for note in notes) == noted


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
        "=/usr/local/bin",
        "^/usr/lib",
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
@pytest.mark.parametrize(
    ("system", "packages", "dockers"),
    [
        ("ID=almalinux\nVERSION_ID=10.1", r"containerd\.io kubeadm.* kernel-modules-extra-\d", "/rhel/10/$basearch/"),
        ("ID=amzn\nVERSION_ID=2023", "containerd kubeadm.* kubectl-1.34.3$", None),
    ],
)
def test_the_packages_of_rhel_10_and_amazon_linux(tmp_path, system, packages, dockers):
    steps = ("modprobe() { false; }", 'touch "$prepare_key"', "prepare_fetch")
    assert run_steps(tmp_path, system, *steps, mirror=f"file://{tmp_path}").returncode == 0
    assert re.search(f"--downloadonly {packages}", (tmp_path / "log").read_text())
    repository = tmp_path / "etc/yum.repos.d/kubejoin-containerd.repo"
    assert dockers in repository.read_text() if dockers else not repository.exists()


@linux_only
def test_containerd_2_from_a_mirror(tmp_path):
    old, new = tmp_path / "old", tmp_path / "usr/local/bin/containerd"
    old.write_text("#!/bin/sh\necho containerd github.com/containerd/containerd v1.7.28 abc\n")
    old.chmod(0o755)
    (tmp_path / "release/bin").mkdir(parents=True)
    (tmp_path / "release/bin/containerd").write_text("new")
    (tmp_path / "v2.3.6").mkdir()
    archives = [tmp_path / f"v2.3.6/containerd-static-2.3.6-linux-{machine}.tar.gz" for machine in ("amd64", "arm64")]
    unit = f'systemctl() {{ [ "$1" = show ] && echo "{{ path={old} ; }}" || echo "ExecStart=/bin/containerd -c /a"; }}'
    steps = (unit, f"prepare_replace_containerd file://{tmp_path}/v2.3.6")
    for forged in (True, False):
        for archive in archives:
            subprocess.run(["tar", "-czf", archive, "-C", tmp_path / "release", "bin"], check=True)
            checksum = subprocess.check_output(["sha256sum", old if forged else archive])
            archive.with_suffix(".gz.sha256sum").write_bytes(checksum)
        done = run_steps(tmp_path, "ID=debian\nVERSION_ID=13", *steps, kubernetes_version="v1.36.0")
        assert ("bad checksum" in done.stderr, new.exists()) == (forged, not forged), done.stderr
    assert f"ExecStart={new} -c /a\n" in next(tmp_path.glob("etc/systemd/system/containerd.service.d/*")).read_text()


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
@pytest.mark.parametrize(
    ("setting", "with_plugins", "changed"),
    [
        ('bin_dir = "{}/usr/lib/cni"', [], True),
        ("bin_dirs = ['{}/usr/libexec/cni/']", ["usr/libexec/cni", "opt/cni/bin"], True),
        ('bin_dir = "{}/usr/lib/cni"', ["usr/lib/cni"], False),
        ('bin_dir = "{}/ours"', ["opt/cni/bin"], False),
        ("bin_dirs = ['{}/usr/lib/cni', '/opt/cni/bin']", [], False),
    ],
)
def test_only_a_packages_own_plugin_folder_is_changed(tmp_path, setting, with_plugins, changed):
    for folder in with_plugins:
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "loopback").touch()
    (tmp_path / "draft").write_text(text := f"version = 3\n[cni]\n{setting.format(tmp_path)}\n")
    steps = ('containerd() { cat "$2"; }', f"prepare_edit_containerd {tmp_path}/draft true p")
    assert run_steps(tmp_path, "ID=debian\nVERSION_ID=12", *steps).returncode == 0
    assert (tmp_path / "draft").read_text().startswith(text) != changed


@linux_only
def test_the_driver_that_counts_is_that_of_runc_and_of_the_default_runtime(tmp_path):
    table = '[plugins."io.containerd.grpc.v1.cri".containerd{}]\n'.format
    options = {"runc": "false", "nvidia": "false", "other": "true"}
    text = f'version = 2\nsandbox_image = "p"\n{table("")}default_runtime_name = "nvidia"\n'
    text += "".join(f"{table(f'.runtimes.{name}.options')}SystemdCgroup = {value}\n" for name, value in options.items())
    (tmp_path / "f").write_text(text)
    suits = f"prepare_containerd_suits {tmp_path}/f true p && echo yes || echo no"
    steps = ('containerd() { cat "$2"; }', suits, f"prepare_edit_containerd {tmp_path}/f true p", suits)
    assert run_steps(tmp_path, "ID=debian\nVERSION_ID=12", *steps).stdout == "no\nyes\n"
    assert "false" not in (tmp_path / "f").read_text()


@linux_only
def test_what_containerd_2_leaves_out_of_its_dump_still_counts(tmp_path):
    (tmp_path / "f").write_text("[a]\nsandbox = 'p'\n[a.runtimes.runc.options]\nSystemdCgroup = true\n")
    steps = ('containerd() { [ "$4" != migrate ] || cat "$2"; }', f"prepare_containerd_suits {tmp_path}/f true p")
    assert run_steps(tmp_path, "ID=debian\nVERSION_ID=12", *steps).returncode == 0


@linux_only
def test_an_installed_program_gets_its_selinux_label(tmp_path):
    steps = ('restorecon() { echo "$1"; }', f"kubejoin_install {tmp_path}/etc/os-release {tmp_path}/program 755")
    assert run_steps(tmp_path, "ID=rhel\nVERSION_ID=9", *steps).stdout == f"{tmp_path}/program\n"
