"""The collection as users install it, away from this checkout."""

import shutil
import subprocess
import tarfile

import pytest

from tests import support
from tests.playbooks.test_documentation import blocks

OFFLINE_SANITY = """action-plugin-docs compile empty-init ignores line-endings no-assert no-get-exception
no-illegal-filenames no-smart-quotes replace-urlopen shebang symlinks use-argspec-type-path use-compat-six"""
_NOT_SOURCE = shutil.ignore_patterns(".git", ".venv*", "*_cache", "__pycache__", ".ansible", "collections")


@pytest.fixture
def source(tmp_path):
    """A used checkout."""
    copy = shutil.copytree(support.ROOT, tmp_path / "source", ignore=_NOT_SOURCE)
    for name in ("kubejoin-out/vm/user-data", ".venv/secret", "inventory.yml", "admin.conf", "group_vars/all.yml"):
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        (copy / name).write_text("secret")
    return copy


def install_and_use(folder, origin):
    (folder / "empty.cfg").touch()

    def run(program, *arguments):
        return support.ansible(program, *arguments, folder=folder, ANSIBLE_CONFIG=str(folder / "empty.cfg")).succeeded()

    run("ansible-galaxy", "collection", "install", origin)
    examples = shutil.copytree(support.ROOT / "docs/examples", folder / "examples")
    (folder / "join-cluster.yml").write_text(blocks("README.md", "yaml")[0])
    for playbook in ("join-cluster.yml", examples / "roles.yml"):
        run("ansible-playbook", "-i", examples / "declared/inventory.yml", playbook)
        assert (folder / "kubejoin-out/vm1/user-data").read_text().startswith("#cloud-config")
        shutil.rmtree(folder / "kubejoin-out")


def test_from_the_tarball(source, tmp_path):
    support.ansible("ansible-galaxy", "collection", "build", source, folder=tmp_path).succeeded()
    [tarball] = tmp_path.glob("*.tar.gz")
    with tarfile.open(tarball) as archive:
        top = {name.partition("/")[0] for name in archive.getnames()}
    files = {"CHANGELOG.md", "FILES.json", "LICENSE", "MANIFEST.json", "README.md", "CONTRIBUTING.md"}
    assert top == files | {"docs", "meta", "playbooks", "plugins", "roles"}
    install_and_use(tmp_path, tarball)


def test_from_git(source, tmp_path):
    git = "git -c user.name=test -c user.email=test@example.com"
    subprocess.run(f"git init -q && git add . && {git} commit -qm all", shell=True, check=True, cwd=source)
    install_and_use(tmp_path, f"git+file://{source}")


def test_the_sanity_checks_that_need_no_network(tmp_path):
    # Through the checkout's links, ansible-test would pass while seeing no file.
    copy = tmp_path / "ansible_collections/kubejoin/nodes"
    for name in ("docs", "meta", "playbooks", "plugins", "roles"):
        shutil.copytree(support.ROOT / name, copy / name, ignore=_NOT_SOURCE)
    shutil.copy(support.ROOT / "galaxy.yml", copy)
    checks = [f"--test={name}" for name in OFFLINE_SANITY.split()]
    python = subprocess.check_output([support.BIN / "python", "-V"], text=True).split()[1].rpartition(".")[0]
    support.ansible("ansible-test", "sanity", "--local", "--python", python, *checks, folder=copy).succeeded()
