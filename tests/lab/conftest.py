import os
import platform
import shutil
import signal
import sys

import pytest

from tests.lab.harness.clusters import Cluster, Controller, start_balancer
from tests.lab.harness.machines import open_lab

_LONGEST = ("recovery", "rancher", "upgrading", "identity", "rolling", "stale_plans", "updating", "ssh")


def pytest_collection_modifyitems(items):
    """So that no lab is left with a long file at the end."""
    places = {f"test_{name}": place for place, name in enumerate(_LONGEST)}
    items.sort(key=lambda item: places.get(item.path.stem, len(places)))


@pytest.fixture(scope="session")
def whole_lab():
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        give_up("the lab needs Linux on x86_64")
    if os.geteuid() != 0:
        give_up("the lab needs root")
    if not shutil.which("apt-get"):
        give_up("the lab builds its image with apt")
    # So that `kill` cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with open_lab() as lab:
        start_balancer(lab)
        yield lab


@pytest.fixture(scope="module")
def lab(whole_lab):
    """A module starts with the load balancer alone. A test starts from `cluster` or `lab.clear()`, in any order."""
    yield whole_lab
    whole_lab.clear()


@pytest.fixture(scope="module")
def last_cluster():
    return []


@pytest.fixture
def cluster(lab, last_cluster):
    """One control plane, cp1, founded by plain kubeadm. The last test's serves again if it can be tidied."""
    if not (last_cluster and last_cluster[0].tidy()):
        lab.clear()
        last_cluster[:] = [Cluster.found(lab, *lab.boot(cp1=11))]
    return last_cluster[0]


@pytest.fixture
def controller(lab, tmp_path):
    return Controller(lab, tmp_path)
