"""The steps for the RHEL family, with Debian's build of the real dnf and rpm. The packages hold stand-ins."""

import shutil
import subprocess

import pytest

from tests.lab.harness import image
from tests.lab.harness.image import run
from tests.unit.fleet import Fleet
from tests.unit.planned import preparation_parts, user_data, written_files

PACKAGES = "dnf,rpm,createrepo-c,gpg,gpg-agent,curl,ca-certificates"
# Named and numbered as the Kubernetes project's are, with a later release that must be passed over.
REPOSITORY = r"""
cd /srv/v1.34/rpm
for key in other ours; do
  gpg --batch --passphrase '' --quick-generate-key $key rsa2048 sign never
  gpg --armor --export $key >/srv/$key.asc
done
package() {
  printf '%s\n' "Name: $1" "Version: $2" 'Release: 150500.1.1' 'Summary: a' 'License: a' 'AutoReqProv: no' \
    "${5:+Requires: $5}" %description a %install "mkdir -p %{buildroot}/usr/bin" \
    "printf '#!/bin/sh\\necho $4\\n' >%{buildroot}/usr/bin/$3" %files "%attr(755,root,root) /usr/bin/$3" >/tmp/spec
  rpmbuild -bb --define "_rpmdir $PWD" /tmp/spec
}
for version in 1.34.3 1.34.30; do
  package kubeadm $version kubeadm v$version cri-tools
  package kubelet $version kubelet "Kubernetes v$version" kubernetes-cni
  package kubectl $version kubectl a
done
package cri-tools 1.34.0 crictl a
package kubernetes-cni 1.7.1 loopback a
package containerd.io 1.7.0 containerd a
rpmsign --define '_gpg_name ours' --define '__gpg /usr/bin/gpg' --addsign */*.rpm
createrepo_c .
gpg --local-user ours --armor --detach-sign repodata/repomd.xml
cp /srv/ours.asc repodata/repomd.xml.key
gpgconf --kill gpg-agent
"""


def inside(root, script):
    mounting = f"mount --bind /dev {root}/dev && mount -t proc proc {root}/proc && exec chroot {root} bash -e"
    command = ["unshare", "--net", "--mount", "--pid", "--fork", "sh", "-c", mounting]
    environment = {"PATH": "/usr/sbin:/usr/bin", "HOME": "/root"}
    return subprocess.run(command, input=script, env=environment, capture_output=True, text=True)


@pytest.fixture
def root(lab, tmp_path):
    def build(folder):
        run("mmdebstrap", "--variant=minbase", f"--include={PACKAGES}", "trixie", folder)
        (folder / "srv/v1.34/rpm").mkdir(parents=True)
        made = inside(folder, REPOSITORY)
        assert made.returncode == 0, made.stderr

    copy = tmp_path / "root"
    run("cp", "-a", image.cached("dnf", PACKAGES + REPOSITORY, build), copy)
    for folder in ("etc/yum.repos.d", "etc/dnf/vars", "var/lib/kubejoin/stage"):
        (copy / folder).mkdir(parents=True, exist_ok=True)
    (copy / "etc/os-release").unlink()
    (copy / "etc/os-release").write_text('ID="rocky"\nVERSION_ID="9.4"\n')
    (copy / "etc/dnf/vars/releasever").write_text("9")
    yield copy
    shutil.rmtree(copy)


def prepare(root, **settings):
    files = written_files(user_data(prepare=True, mirror="file:///srv", **settings))
    for path, content in files.items():
        (root / path.lstrip("/")).write_bytes(content)
    functions, check = preparation_parts(files)
    steps = f"kubejoin_deadline=99; {check}; prepare_fetch; prepare_install"
    return inside(root, f"{functions}\nsystemctl() {{ :; }}\n{{ {steps}; }} </dev/null\n")


def test_the_exact_version_is_installed_and_held(root):
    done = prepare(root)
    assert done.returncode == 0, done.stdout + done.stderr
    after = inside(root, "dnf -qy upgrade >&2; kubeadm; kubelet; crictl; containerd")
    assert after.stdout == "v1.34.3\nKubernetes v1.34.3\na\na\n", after.stderr


def test_a_wrong_key_installs_nothing(root):
    assert "signature" in prepare(root, repository_key=(root / "srv/other.asc").read_text()).stderr
    assert not (root / "usr/bin/kubeadm").exists() and inside(root, "dnf -qy makecache").returncode == 0


def test_an_upgrade_stages_the_packages_and_keeps_them_held(root):
    assert prepare(root).returncode == 0
    fleet = Fleet(1, 0, "v1.34.3")
    program = {"path": "/usr/bin/x", "version": "v1.34.3", "packager": "dnf", "is_writable": True}
    fleet.upgrade_facts["cp1"] = {"programs": dict.fromkeys(("kubeadm", "kubelet", "kubectl"), program)}
    fleet.update(upgrade="1.34.30", mirror="file:///srv")
    staging, _, finishing = (text.partition("\nkubejoin_keep_lock\n")[0] for _, text in fleet.scripts)
    done = inside(root, f"{staging}\nkubeadm_stage </dev/null >&2; kubeadm; /var/lib/kubejoin/upgrade/kubelet")
    assert done.stdout == "v1.34.3\nKubernetes v1.34.30\n", done.stderr
    installing = (
        "kubeadm_install kubeadm kubelet kubectl </dev/null >&2; kubelet; grep -c ^exclude /etc/yum.repos.d/k*s.repo"
    )
    done = inside(root, f"{finishing}\n{installing}")
    assert done.stdout == "Kubernetes v1.34.30\n1\n", done.stderr
