"""Settings and fixtures for the whole suite. Nothing here may reach beyond loopback."""

import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

_CACHE = tempfile.TemporaryDirectory(prefix="lsscloud-tests-")
os.environ.update(
    XDG_CACHE_HOME=_CACHE.name,
    AWS_EC2_METADATA_DISABLED="true",
    CPL_AWS_AUTODETECT_EC2="NO",
    PROJ_NETWORK="OFF",
    AWS_ACCESS_KEY_ID="dummy",
    AWS_SECRET_ACCESS_KEY="dummysecret",
    AWS_DEFAULT_REGION="us-east-1",
    # Nothing listens here, so a test that forgets its own endpoint fails instead of leaving.
    AWS_ENDPOINT_URL="http://127.0.0.1:9",
)

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=30,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

pytest_plugins = ["tests.servers"]


@pytest.fixture(scope="session")
def data():
    """The folder of real DEMs and inventories, which is not part of the repository."""
    folder = Path(os.environ.get("LSSCLOUD_DATA", Path(__file__).parents[1] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the real data sets; set LSSCLOUD_DATA to their folder")
    return folder
