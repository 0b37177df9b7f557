"""From a Debian with no containerd, kubeadm or kubelet to a Ready node."""

import json
import shutil

import pytest
from ansible_collections.kubejoin.nodes.plugins.module_utils import runtime

from tests.lab.harness import image, repository
from tests.lab.harness.machines import until
from tests.lab.harness.repository import MIRROR


@pytest.fixture(scope="module")
def keyring(tmp_path_factory):
    return tmp_path_factory.mktemp("gpg") / "home"


@pytest.fixture(scope="module")
def key(lab, keyring):
    return repository.serve_repository(lab.machines["lb"], keyring)


def bare(lab, name, number, seed=None):
    machine = lab.create(name, number)
    repository.strip(machine)
    if seed:
        machine.path("/etc/cloud/cloud-init.disabled").unlink()
        shutil.copytree(seed, machine.path("/var/lib/cloud/seed/nocloud"))
    machine.start()
    machine.await_boot()
    return machine


@pytest.mark.slow
def test_each_source_installs_nothing_forged_and_gives_a_node_that_outlasts_a_restart(lab, cluster, key, controller):
    apt, airgap = bare(lab, "apt", 21), bare(lab, "airgap", 22)
    repository.write_airgap_folder(controller.folder / "files")
    with (controller.folder / "files/runc").open("ab") as tampered:
        tampered.write(b"\0")
    theirs = apt.path("/etc/apt/sources.list.d/kubernetes.list")
    theirs.write_text("# theirs\n")
    wrong_key = repository.new_key(controller.folder / "gpg")
    controller.inventory(
        {"cp1": {}}, {"apt": {"mirror": MIRROR, "repository_key": wrong_key}, "airgap": {"airgap_dir": "files"}}
    )
    controller.join().failed_with(
        "no container runtime answers. Fix: install, configure and start containerd, or set kubejoin_prepare"
    )
    controller.join("-e", "kubejoin_prepare=true").failed_with("its signature is wrong", "bad checksum: runc")
    assert theirs.read_text() == "# theirs\n"
    for machine in (apt, airgap):
        assert not machine.succeeds("command -v kubeadm || command -v containerd || ls /etc/sysctl.d/*kubejoin*")

    # The same hosts, with the right key and whole files.
    shutil.rmtree(controller.folder / "files")
    repository.write_airgap_folder(controller.folder / "files")
    by_apt = {"mirror": MIRROR, "repository_key": key}
    workers = {"apt": by_apt, "airgap": {"airgap_dir": "files"}, "boot": {**by_apt, "via": "cloud-init"}}
    controller.inventory({"cp1": {}}, workers, prepare=True)
    airgap.sh("rm -r /opt/images; echo https_proxy=http://10.77.0.10:9 >>/etc/environment")
    assert "prepare: install kubeadm, kubelet and kubectl v1.34.3" in controller.join("--check").succeeded().output

    # Killed in the middle of dpkg's work.
    apt.write("/etc/dpkg/dpkg.cfg.d/kill", "post-invoke='test ! -e /usr/bin/kubeadm || pkill -9 -f stage/join.s[h]'\n")
    controller.join().failed_with("apt: the step 'prepare: install' failed", "1 joined")
    apt.path("/etc/dpkg/dpkg.cfg.d/kill").unlink()
    controller.join().succeeded()
    booted = bare(lab, "boot", 23, controller.output("boot"))
    booted.assert_joined()
    controller.join("-e", "kubejoin_wait_for_first_boot=true").succeeded()
    assert controller.join().succeeded().changed == 0

    assert apt.sh("apt-mark showhold").split() == sorted(repository.KUBERNETES)
    assert "10.77.0.10" in airgap.sh("tr '\\0' '\\n' </proc/$(pidof kubelet)/environ | grep ^NO_PROXY=")
    assert "pause:3.10.1" in airgap.sh("ctr -n k8s.io images ls -q")
    for machine in (apt, airgap, booted):
        assert "restrict_oom_score_adj = true" in machine.sh("containerd config dump")
        assert machine.sh("grep -c pause:0 /etc/containerd/config.toml.before-kubejoin; cut -c1 /etc/fstab") == "1\n#\n"
        machine.power_off()
    cluster.kubectl("delete nodes apt airgap boot")
    for machine in (apt, airgap, booted):
        machine.start()
    until(lambda: cluster.ready() >= workers.keys(), "the nodes to come back")


def test_hosts_that_have_the_repository_or_an_older_kubelet(lab, cluster, key, controller):
    listed, [older] = bare(lab, "listed", 25), lab.boot("1.30.3", older=26)
    listed.write("/etc/apt/keyrings/theirs.asc", key)
    source = f"Types: deb\nURIs: {MIRROR}/v1.34/deb/\nSuites: /\nSigned-By: /etc/apt/keyrings/theirs.asc\n"
    listed.write("/etc/apt/sources.list.d/theirs.sources", source)
    # As a new machine's own update does.
    holding = (
        "import fcntl, time; fcntl.lockf(lock := open('/var/lib/apt/lists/lock', 'w'), fcntl.LOCK_EX); time.sleep(8)"
    )
    busy = {"mirror": MIRROR, "repository_key": key, "pre_commands": [f'systemd-run python3 -c "{holding}"; sleep 1']}
    repository.write_airgap_folder(controller.folder / "files")
    controller.inventory({"cp1": {}}, {"listed": busy, "older": {"airgap_dir": "files"}}, prepare=True)
    controller.join().succeeded()
    assert cluster.nodes()["older"]["status"]["nodeInfo"]["kubeletVersion"] == "v1.34.3"
    assert listed.succeeds("apt-get check") and older.succeeds("systemctl is-active kubelet")


def test_a_source_whose_key_has_expired(lab, cluster, key, keyring, controller):
    stale, old_key = bare(lab, "stale", 27), repository.expired(keyring)
    stale.write("/etc/apt/keyrings/theirs.asc", old_key)
    # Over plain HTTP, a run must be given a key.
    shutil.copytree(lab.machines["lb"].path("/srv/v1.34"), stale.path("/srv/v1.34"))
    source = "deb [signed-by=/etc/apt/keyrings/theirs.asc] file:/srv/v1.34/deb/ /\n"
    stale.write("/etc/apt/sources.list.d/kubernetes.list", source)
    controller.inventory({"cp1": {}}, {"stale": {}}, prepare=True, mirror="file:///srv")
    controller.join().failed_with("give a current key in kubejoin_repository_key")
    source = source.replace("file:/srv", MIRROR)
    stale.write("/etc/apt/sources.list.d/kubernetes.list", source)
    controller.inventory({"cp1": {}}, {"stale": {"repository_key": key}}, prepare=True, mirror=MIRROR)
    controller.join().succeeded()
    assert stale.sh("apt-get -qq check; cat /etc/apt/sources.list.d/* /etc/apt/keyrings/theirs.asc") == source + old_key


def running(machine):
    """What the probe is told by the machine's own containerd."""
    found = runtime.describe([f"/proc/{machine_pid(machine)}/root/run/containerd/containerd.sock"])
    return {name: found[name] for name in ("version", "cgroup_driver", "cni_folders", "tells_driver")}


def machine_pid(machine):
    return json.loads(image.run(*machine.command("")[:3], "state", machine.id))["pid"]


@pytest.mark.slow
def test_containerd_as_it_runs_and_containerd_2(lab, cluster, controller):
    default, hidden, unread, replaced = lab.boot(default=28, hidden=29, unread=30, replaced=31)
    two = bare(lab, "two", 32)
    config, systemd = "/etc/containerd/config.toml", "sed -i 's/SystemdCgroup = false/SystemdCgroup = true/'"
    for_the_lab = f"sed -i -E 's/(restrict_oom_score_adj|disable_apparmor) = false/\\1 = true/' {config}"
    # Debian's build has a plugin folder of its own.
    default.sh(f"containerd config default >{config}; {for_the_lab}; rm -r /usr/lib/cni; systemctl restart containerd")
    other = 'plugins."io.containerd.grpc.v1.cri".containerd.runtimes'
    runtimes = f'[{other}.runc]\nruntime_type = "io.containerd.runc.v2"\n[{other}.other]\n'
    runtimes += f'runtime_type = "io.containerd.runc.v2"\n[{other}.other.options]\nSystemdCgroup = true\n'
    runtimes += '[plugins."io.containerd.grpc.v1.cri".registry.configs."a.lab".auth]\npassword = "hunter2"\n'
    hidden.sh(f"cat >>{config}; systemctl restart containerd", runtimes)
    # Mended, but not restarted.
    unread.sh(f"cp {config} /root; containerd config default >{config}; {systemd} {config}")
    unread.sh(f"systemctl restart containerd; sleep 1; cp /root/config.toml {config}")
    two.write(config, image.run("unshare", "-n", image.containerd_2() / "usr/bin/containerd", "config", "default"))
    two.sh(f"sed -i -E 's/^version = .*/version = 3/; s/pause:[0-9.]+/pause:0/' {config}; {for_the_lab}")
    two.sh(f"{systemd} {config}")
    assert running(default)["cni_folders"] == ["/usr/lib/cni"] and running(unread)["cgroup_driver"] == "systemd"
    assert running(hidden)["cgroup_driver"] == "cgroupfs"
    before = hidden.sh(f"systemctl show -p MainPID containerd; cat {config}")

    repository.write_airgap_folder(controller.folder / "files", containerd_2=True)
    airgap = {"airgap_dir": "files"}
    workers = {"default": {}, "hidden": {}, "unread": {}, "replaced": airgap, "two": airgap}
    controller.inventory({"cp1": {}}, workers, prepare=True)
    output = controller.join("-vvv").succeeded().output
    assert "is outside containerd's support matrix for Kubernetes 1.34" in " ".join(output.split())
    assert "prepare: install containerd 2" in output and "hunter2" not in output

    assert running(default)["cni_folders"] == ["/opt/cni/bin"] and running(unread)["cgroup_driver"] == "cgroupfs"
    assert hidden.sh(f"systemctl show -p MainPID containerd; cat {config}") == before
    assert two.succeeds(f"grep -x 'version = 3' {config} && grep pause:0 {config}.before-kubejoin")
    assert "/opt/cni/bin" in running(two)["cni_folders"]
    for machine in (replaced, two):
        found = running(machine)
        assert (found["version"][:2], found["cgroup_driver"], found["tells_driver"]) == ("2.", "cgroupfs", True)
        cluster.run_pod(machine.name, machine.name)


def test_a_host_that_lacks_nothing_needs_no_network(lab, cluster, controller):
    [ready] = lab.boot(ready=24)
    before = ready.sh("systemctl show -p MainPID containerd; cat /etc/containerd/config.toml")
    controller.inventory({"cp1": {}}, {"ready": {}}, prepare=True, mirror="https://10.77.0.10:9")
    controller.join().succeeded()
    assert ready.sh("systemctl show -p MainPID containerd; cat /etc/containerd/config.toml") == before
