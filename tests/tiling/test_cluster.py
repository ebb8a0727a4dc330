import pytest
from distributed import Client, Worker

from lsscloud import open_dem, route_flow
from lsscloud.errors import ClusterError, InputError
from tests.terrains import as_dem, hills

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


def test_a_worker_on_another_python_is_named_before_any_code_travels(monkeypatch):
    def versions(worker, packages=None):
        return {"host": {"python": "3.9.18.final.0"}, "packages": {}}

    monkeypatch.setattr(Worker, "versions", versions)
    with (
        Client(processes=False, n_workers=1, protocol="tcp://", **LOOPBACK),
        pytest.raises(ClusterError, match=r"worker .* runs Python 3\.9, and this process"),
    ):
        route_flow(as_dem(hills(20, 20)))


def test_a_chunk_that_would_never_finish_is_refused():
    with pytest.raises(InputError, match="--chunk 1 cuts the grid into 10,000 tiles"):
        route_flow(as_dem(hills(100, 100)), chunk=1)
    assert open_dem(as_dem(hills(10, 10)), chunk=1).shape == (10, 10)
