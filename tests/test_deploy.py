import subprocess
from pathlib import Path

import dask
import pytest
import yaml

import lsscloud
from lsscloud.errors import ClusterError
from lsscloud.tiling import cluster
from tests.servers import HELM_VALUES, program, serving_gateway

CRONJOB = Path(__file__).parents[1] / "deploy/cronjob.yaml"


def test_the_gateway_lets_nobody_in_until_it_is_given_a_login(tmp_path):
    assert yaml.safe_load(HELM_VALUES.read_text())["traefik"]["service"]["type"] == "ClusterIP"
    login = {"type": "basic", "kwargs": {"username": "analyst", "password": ""}}
    with (
        serving_gateway(tmp_path / "gateway") as url,
        dask.config.set({"gateway.auth": login}),
        pytest.raises(ClusterError, match=r"401|Unauthorized"),
        cluster.gateway(url, 0, {}),
    ):
        pass


def test_the_cronjob_is_valid_and_ends_before_the_next_is_due():
    subprocess.run([program("kubernetes-validate"), "--strict", CRONJOB], check=True)
    job = next(yaml.safe_load_all(CRONJOB.read_text()))["spec"]["jobTemplate"]["spec"]
    assert job["activeDeadlineSeconds"] < 24 * 3600


def test_the_images_are_of_this_release():
    assert f"image: lsscloud:{lsscloud.__version__}\n" in CRONJOB.read_text()
    image = yaml.safe_load(HELM_VALUES.read_text())["gateway"]["backend"]["image"]
    assert image["tag"] == lsscloud.__version__
