import os
import platform
import shutil
import signal
import sys

import pytest

from tests.lab.harness.clusters import Controller, start_balancer
from tests.lab.harness.machines import open_lab


@pytest.fixture(scope="session")
def whole_lab():
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        pytest.skip("the lab was skipped: it needs Linux on x86_64")
    if os.geteuid() != 0:
        pytest.skip("the lab was skipped: it needs root")
    if not shutil.which("apt-get"):
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("the lab was skipped: it builds its image with apt")
    # So that `kill` cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with open_lab() as lab:
        start_balancer(lab)
        yield lab


@pytest.fixture(scope="module")
def lab(whole_lab):
    """Empty but for the load balancer. The tests of a module share its machines, and run in order."""
    yield whole_lab
    whole_lab.extra_files = {}
    whole_lab.destroy(*(name for name in whole_lab.machines if name != "lb"))


@pytest.fixture
def controller(lab, tmp_path):
    return Controller(lab, tmp_path)
