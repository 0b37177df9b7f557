"""Installing the collection as users do, away from this checkout."""

import shutil
import subprocess

from tests import support

NOT_SOURCE = shutil.ignore_patterns(".git", ".venv*", "*_cache", "__pycache__", ".ansible", "collections")


def used_checkout(folder):
    copy = shutil.copytree(support.ROOT, folder / "source", ignore=NOT_SOURCE)
    for name in (
        "kubejoin-out/vm/user-data",
        ".venv/secret",
        "inventory.yml",
        "admin.conf",
        "prod-kubeconfig",
        "group_vars/all.yml",
    ):
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        (copy / name).write_text("secret")
    return copy


def tarball(folder):
    support.ansible("ansible-galaxy", "collection", "build", used_checkout(folder), folder=folder).succeeded()
    [built] = folder.glob("*.tar.gz")
    return built


def git_url(folder):
    git, source = "git -c user.name=test -c user.email=test@example.com", used_checkout(folder)
    subprocess.run(f"git init -q && git add . && {git} commit -qm all", shell=True, check=True, cwd=source)
    return f"git+file://{source}"


def install(folder, origin):
    """With the README's join-cluster.yml beside it. Gives the variables that keep Ansible away from the checkout."""
    variables = {"ANSIBLE_CONFIG": str(folder / "empty.cfg")}
    (folder / "empty.cfg").touch()
    support.ansible("ansible-galaxy", "collection", "install", origin, folder=folder, **variables).succeeded()
    (folder / "join-cluster.yml").write_text(support.blocks("README.md", "yaml")[0])
    return variables
