"""The collection as users install it, away from this checkout."""

import shutil
import subprocess
import sysconfig
import tarfile

from tests import conda, installed, support

FOLDERS = ("docs", "meta", "playbooks", "plugins", "roles")
OFFLINE_SANITY = """action-plugin-docs compile empty-init ignores line-endings no-assert no-get-exception
no-illegal-filenames no-smart-quotes replace-urlopen shebang symlinks use-argspec-type-path use-compat-six"""


def install_and_use(folder, origin):
    variables = installed.install(folder, origin)
    examples = shutil.copytree(support.ROOT / "docs/examples", folder / "examples")
    for playbook in ("join-cluster.yml", examples / "roles.yml"):
        arguments = ("-i", examples / "declared/inventory.yml", playbook)
        support.ansible("ansible-playbook", *arguments, folder=folder, **variables).succeeded()
        assert (folder / "kubejoin-out/vm1/user-data").read_text().startswith("#cloud-config")
        shutil.rmtree(folder / "kubejoin-out")


def test_from_the_tarball(tmp_path):
    with tarfile.open(tarball := installed.tarball(tmp_path)) as archive:
        names = set(archive.getnames())
    files = {"CHANGELOG.md", "FILES.json", "LICENSE", "MANIFEST.json", "README.md", "CONTRIBUTING.md"}
    assert {name.partition("/")[0] for name in names} == files | set(FOLDERS)
    # The patterns against users' secrets must catch nothing of ours.
    source = tmp_path / "source"
    assert {str(path.relative_to(source)) for name in FOLDERS for path in (source / name).rglob("*")} <= names
    install_and_use(tmp_path, tarball)


def test_from_git(tmp_path):
    install_and_use(tmp_path, installed.git_url(tmp_path))


def test_an_older_python_is_told_what_to_install(tmp_path):
    older = tmp_path / "older"
    conda.install(["python=3.13", "pip"], older)
    subprocess.run([older / "bin/pip", "install", "-q", "ansible-core==2.22.*"], check=True)
    arguments = ("-i", support.ROOT / "docs/examples/declared/inventory.yml", support.ROOT / "join-cluster.yml")
    run = support.ansible(older / "bin/ansible-playbook", *arguments, folder=tmp_path)
    run.failed_with("needs Python 3.15 on the controller, and Ansible runs in 3.13", str(older))
    assert "this is probably a bug" not in run.output and not (tmp_path / "kubejoin-out").exists()


def test_the_sanity_checks_that_need_no_network(tmp_path):
    # Through the checkout's links, ansible-test would pass while seeing no file.
    copy = tmp_path / "ansible_collections/kubejoin/nodes"
    for name in FOLDERS:
        shutil.copytree(support.ROOT / name, copy / name, ignore=installed.NOT_SOURCE)
    shutil.copy(support.ROOT / "galaxy.yml", copy)
    checks = [f"--test={name}" for name in OFFLINE_SANITY.split()]
    python = sysconfig.get_python_version()
    support.ansible("ansible-test", "sanity", "--local", "--python", python, *checks, folder=copy).succeeded()
