"""The playbook tests and one lab join under the oldest, a middle and the newest ansible-core."""

import os
import subprocess
import sys

from tests import conda, support

# Each with a Python that it supports.
CORES = {
    "2.16": ("3.10", "ansible-core==2.16.*"),
    "2.19": ("3.11", "ansible-core==2.19.*"),
    "newest": ("3.13", "ansible-core"),
}
TESTS = ("tests/playbooks", "tests/installing", "tests/lab/test_ssh.py::test_one_run_joins_control_planes_and_workers")


def passes(name):
    python, core = CORES[name]
    prefix = support.ROOT / f".venv-core-{name}"
    if not (prefix / "bin/pip").exists():
        conda.install([f"python={python}", "pip"], prefix)
    subprocess.run([prefix / "bin/pip", "install", "-qU", core, "pycdlib"], check=True)
    subprocess.run([prefix / "bin/pip", "show", "ansible-core"], check=True)
    variables = {**os.environ, "KUBEJOIN_ANSIBLE_BIN": str(prefix / "bin")}
    return subprocess.run([sys.executable, "-m", "pytest", "-q", "-n", "2", *TESTS], env=variables).returncode == 0


if __name__ == "__main__":
    failed = [name for name in sys.argv[1:] or CORES if not passes(name)]
    sys.exit(f"failed under ansible-core {', '.join(failed)}" if failed else 0)
