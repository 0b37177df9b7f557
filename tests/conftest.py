import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
pytest.register_assert_rewrite("tests.lab.secrets")


@pytest.fixture(scope="session")
def corpus():
    """Other projects' real files, which are not ours to ship."""
    folder = os.environ.get("KUBEJOIN_CORPUS")
    if not folder:
        pytest.skip("KUBEJOIN_CORPUS names no folder of real-world files")
    return Path(folder)
