"""Each fault ends in the bits of an undisturbed run, or in a clear failure that harms nothing."""

import errno
import itertools
import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask
import pytest
import s3fs
from distributed import Client, LocalCluster, SchedulerPlugin
from fsspec.implementations.local import LocalFileSystem

import lsscloud
from lsscloud import map_susceptibility, open_run, run_pipeline
from lsscloud.errors import ClusterError, DestinationError
from lsscloud.publish import lease
from lsscloud.tiling.scratch import StoredScratch
from tests.rasters import four_tiles, stac_item, write_collection
from tests.servers import HOST, FileServer, free_ports, program, serving, wait_until

AOI = [9.98, 45.98, 10.02, 46.02]
NOTEBOOK = Path(__file__).parents[2] / "pipelines/gateway.ipynb"


class Killed(BaseException):
    pass


def bits(run):
    run = open_run(run)
    layers = {name: layer.values.tobytes() for name, layer in run.cube.items()}
    return layers, run.units.to_wkb(hex=True).to_csv()


@pytest.fixture(scope="module")
def tiles(tmp_path_factory):
    """A server of COGs with their items, and the result of mapping them in peace."""
    with FileServer(tmp_path_factory.mktemp("tiles")) as server:
        _, paths = four_tiles(server.folder)
        server.items = [stac_item(path, f"{server.url}/{path.name}") for path in paths]
        write_collection(server.folder, server.items)
        server.expected = bits(map_susceptibility(server.folder, aoi=AOI))
        yield server


@pytest.fixture
def declare(tiles, tmp_path):
    def write(more="", source=f"{tiles.url}/collection.json", destination="maps"):
        dem = f'[dem]\nsource = "{source}"\naoi = {AOI}'
        text = f'destination = "{destination}"\n{dem}\n[cluster]\nchunk = 128\n{more}'
        (tmp_path / "pipeline.toml").write_text(text)
        return tmp_path / "pipeline.toml"

    yield write
    tiles.fault = lambda method, url: None


def kill_in_new_passes(monkeypatch, wanted=lambda name: True):
    """Stop a run halfway through a record, the first time that it is in each wanted pass."""
    put, killed, finished = StoredScratch.put, [], []

    def dying(scratch, key, record):
        put(scratch, key, record)
        if key.startswith("done/"):
            name = key.split("/")[1]
            if name not in killed and wanted(name):
                killed.append(name)
                os.truncate(f"{scratch.url}/{key}", 5)
                raise Killed
            finished.append(key)

    monkeypatch.setattr(StoredScratch, "put", dying)
    return killed, finished


@pytest.mark.parametrize("more", ["", '[inventory]\nsource = "made-up.csv"\n[evaluate]'])
def test_a_kill_in_every_pass_resumes_to_the_same_bits(more, declare, tiles, tmp_path, monkeypatch):
    sites = (f"{9.99 + n / 2000},{45.99 + n * 7 % 40 / 2000}" for n in range(40))
    (tmp_path / "made-up.csv").write_text("\n".join(["longitude,latitude", *sites]))
    killed, finished = kill_in_new_passes(monkeypatch)
    while not (tmp_path / "maps/collection.json").exists():
        try:
            run_pipeline(declare(more), workers=1)
        except Killed:
            assert not list(tmp_path.glob("maps/runs/*"))
    assert len(killed) > 10
    repeated = {key.split("/")[1] for key in finished if finished.count(key) > 1}
    assert all(name.startswith(("verify", "overview")) for name in repeated)
    monkeypatch.undo()
    if more:  # the inventory cuts the classes
        run_pipeline(declare(more, destination="calm"))
    assert bits(tmp_path / "maps") == (bits(tmp_path / "calm") if more else tiles.expected)
    assert not (tmp_path / "maps/.scratch").exists()


def test_no_raster_is_left_in_scratch_once_the_cube_is_written(declare, tmp_path, monkeypatch):
    kill_in_new_passes(monkeypatch, lambda name: name.startswith("verify"))
    with pytest.raises(Killed):
        run_pipeline(declare(), workers=1)
    assert not list(tmp_path.glob("maps/.scratch/*/*/0_0"))
    assert list(tmp_path.glob("maps/.scratch/*/done/*/0_0"))


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(b"rotten" * 99)])
@pytest.mark.parametrize("victim", ["*/elevation/0_0", "*/run/*.zarr/slope_unit/c/0/0"])
def test_a_lost_or_corrupt_scratch_chunk_is_made_again(
    harm, victim, declare, tiles, tmp_path, monkeypatch
):
    kill_in_new_passes(
        monkeypatch, lambda name: name.startswith("verify" if "zarr" in victim else "write")
    )
    with pytest.raises(Killed):
        run_pipeline(declare(), workers=1)
    harm(next(tmp_path.glob(f"maps/.scratch/{victim}")))
    run_pipeline(declare())
    assert bits(tmp_path / "maps") == tiles.expected


def test_scratch_that_outlived_its_publication_is_cleared_next_time(declare, tmp_path, monkeypatch):
    def dying(plan, out, lease, *resumed):
        if not resumed:
            raise Killed

    with monkeypatch.context() as patch:
        patch.setattr("lsscloud.workflow.mapping.clear_scratch", dying)
        with pytest.raises(Killed):
            run_pipeline(declare())
    run_pipeline(declare())
    assert sorted(os.listdir(tmp_path / "maps")) == ["collection.json", "runs"]
    assert len(os.listdir(tmp_path / "maps/runs")) == 1


def test_tiles_of_another_fingerprint_are_never_resumed(declare, tiles, tmp_path, monkeypatch):
    kill_in_new_passes(monkeypatch, lambda name: name.startswith("verify"))
    with pytest.raises(Killed):
        run_pipeline(declare("[map]\nmin_slope = 25"), workers=1)
    run_pipeline(declare())
    assert bits(tmp_path / "maps") == tiles.expected


def test_scratch_that_an_earlier_release_left_is_cleared(declare, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("lsscloud.pipeline.fingerprint.__version__", "0.0")
        kill_in_new_passes(patch)
        with pytest.raises(Killed):
            run_pipeline(declare(), scratch=str(tmp_path / "volume"))
    assert os.listdir(tmp_path / "volume")
    run_pipeline(declare(), scratch=str(tmp_path / "volume"))
    assert not os.listdir(tmp_path / "volume")


@pytest.mark.parametrize("full_at", ["/elevation/", ".zarr/", ".parquet", "/runs/"])
def test_a_full_disk_leaves_the_earlier_run_whole(full_at, declare, tiles, tmp_path, monkeypatch):
    run_pipeline(declare())

    def filling(write):
        def write_until_full(*arguments, **options):
            if any(full_at in argument for argument in arguments if isinstance(argument, str)):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return write(*arguments, **options)

        return write_until_full

    with monkeypatch.context() as patch:
        for owner, name in (
            (LocalFileSystem, "pipe_file"),
            (LocalFileSystem, "get_file"),
            (LocalFileSystem, "open"),
            (os, "link"),
            (os, "replace"),
        ):
            patch.setattr(owner, name, filling(getattr(owner, name)))
        with pytest.raises(DestinationError, match="No space left"):
            run_pipeline(declare("[map]\nmin_slope = 25"))
    assert bits(tmp_path / "maps") == tiles.expected
    run_pipeline(declare("[map]\nmin_slope = 25"))
    assert len(list(tmp_path.glob("maps/runs/*"))) == 2


def test_a_flaky_api_and_a_flaky_store_change_no_bit(declare, tiles, web, bucket, monkeypatch):
    (tiles.folder / "items").write_text(
        json.dumps({"type": "FeatureCollection", "features": tiles.items})
    )
    links = [{"rel": "items", "href": f"{tiles.url}/items"}]
    (tiles.folder / "api").write_text(
        json.dumps({"type": "Collection", "id": "dem", "links": links})
    )
    api_faults, store_faults = [429, 503, "drop"], [429, 503, "drop", 503, "drop"]
    tiles.fault = lambda _, url: api_faults.pop() if "/items" in url and api_faults else None
    turns = itertools.count(1)
    web.fault = lambda method, _: (
        store_faults.pop() if store_faults and next(turns) % 13 == 0 else None
    )
    web.upstream = os.environ["AWS_ENDPOINT_URL"]
    monkeypatch.setenv("AWS_ENDPOINT_URL", web.url)
    s3fs.S3FileSystem.clear_instance_cache()
    run_pipeline(declare(source=f"{tiles.url}/api", destination=f"{bucket}/maps"))
    assert not api_faults + store_faults
    assert bits(f"{bucket}/maps") == tiles.expected


def test_racing_pipelines_publish_one_whole_run(declare, tiles, tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "BEAT_S", 0.1)
    with ThreadPoolExecutor() as pool:
        racers = [pool.submit(run_pipeline, path) for path in [declare()] * 3]
    assert all("Another run" in str(racer.exception() or "Another run") for racer in racers)
    assert len(list(tmp_path.glob("maps/runs/*"))) == 1
    assert bits(tmp_path / "maps") == tiles.expected


def test_wrong_keys_are_caught_before_anything_is_read(declare, tiles, strict_bucket, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-the-secret")
    s3fs.S3FileSystem.clear_instance_cache()
    tiles.requests.clear()
    with pytest.raises(DestinationError, match="credentials"):
        run_pipeline(declare(destination=f"{strict_bucket}/maps"))
    assert not tiles.requests


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_stops_the_command_and_the_next_run_finishes(stop, declare, tiles, tmp_path):
    def stall_cells(method, url):
        if list(tmp_path.glob("maps/.scratch/*/done/*/*")):
            time.sleep(0.5)

    tiles.fault = stall_cells
    path = declare(source=f"{tiles.url}/collection.json?token=secret")
    command = [sys.executable, "-m", "lsscloud", "run", path, "--json", "--chunk", "16"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        wait_until(lambda: list(tmp_path.glob("maps/.scratch/*/done/*/*")), "a finished tile")
        process.send_signal(stop)
        lines = [json.loads(line) for line in process.stderr]
    if stop == signal.SIGTERM:
        assert process.returncode == 143
        assert [line["level"] for line in lines if line.get("exit_code") == 143] == ["warning"]
        assert "error" not in [line["level"] for line in lines]
        assert os.listdir(tmp_path / "maps") == [".scratch"]
    tiles.fault = lambda method, url: None
    run_pipeline(path)
    assert bits(tmp_path / "maps") == tiles.expected
    written = b"".join(file.read_bytes() for file in tmp_path.glob("maps/**/*.*") if file.is_file())
    assert b"secret" not in written + str(lines).encode()


def test_a_failure_is_a_json_line_with_its_own_exit_code(declare, tiles):
    tiles.fault = lambda method, url: 404 if ".tif" in url else None
    command = [sys.executable, "-m", "lsscloud", "run", declare(), "--logs", "json"]
    done = subprocess.run(command, capture_output=True, text=True)
    last = json.loads(done.stderr.splitlines()[-1])
    assert done.returncode == last["exit_code"] == 3
    assert ".tif does not exist" in last["message"]


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as processes:
        yield processes


def test_workers_that_cannot_do_the_work_are_caught_first(cluster, declare, tiles, monkeypatch):
    path = declare(f'scheduler = "{cluster.scheduler_address}"')
    with pytest.raises(ClusterError, match="does not share the scratch store memory://"):
        run_pipeline(path, scratch="memory://only-here")
    monkeypatch.setattr(lsscloud, "__version__", "99.0")
    with pytest.raises(
        ClusterError, match=r"worker .* has lsscloud 0.*this process has lsscloud 99"
    ):
        run_pipeline(path)


def test_a_lost_worker_changes_no_bit(cluster, declare, tiles, tmp_path):
    with Client(cluster, set_as_default=False) as client:
        victims = list(client.run(os.getpid).values())[:1]

    class Assassin(SchedulerPlugin):
        def transition(self, key, start, finish, *details, **more):
            if finish == "memory" and "write-cube" in str(key) and victims:
                os.kill(victims.pop(), signal.SIGKILL)

    cluster.scheduler.add_plugin(Assassin())
    run_pipeline(declare(f'scheduler = "{cluster.scheduler_address}"'))
    assert not victims
    assert bits(tmp_path / "maps") == tiles.expected


@pytest.mark.parametrize("during", ["read-elevation", "write-cube"])
def test_a_dropped_scheduler_connection_changes_no_bit(during, cluster, declare, tiles, tmp_path):
    dropped = []

    class Dropper(SchedulerPlugin):
        def transition(self, key, start, finish, *details, **more):
            if finish == "memory" and during in str(key) and not dropped:
                dropped.extend(cluster.scheduler.client_comms.values())
                for stream in dropped:
                    stream.comm.abort()

    cluster.scheduler.add_plugin(Dropper())
    run_pipeline(declare(f'scheduler = "{cluster.scheduler_address}"'))
    assert dropped
    assert bits(tmp_path / "maps") == tiles.expected


def test_a_scheduler_that_is_gone_is_named_and_the_run_resumes(declare, tiles, tmp_path):
    class Doom(SchedulerPlugin):
        def transition(self, key, start, finish, *details, **more):
            if finish == "memory" and "write-cube" in str(key):
                os.kill(os.getpid(), signal.SIGKILL)

    ports, local = free_ports(2), ["--host", HOST, "--dashboard-address", f"{HOST}:0"]
    address = f"tcp://{HOST}:{ports[0]}"
    worker = [program("dask"), "worker", address, "--no-nanny", "--worker-port", ports[1], *local]
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "3s"}),
        serving([program("dask"), "scheduler", "--port", ports[0], *local], ports[0], tmp_path),
        serving(worker, ports[1], tmp_path),
        Client(address) as client,
    ):
        client.register_plugin(Doom())
        with pytest.raises(ClusterError, match="connection to the Dask scheduler was lost"):
            run_pipeline(declare())
    run_pipeline(declare())
    assert bits(tmp_path / "maps") == tiles.expected


def test_a_gateway_maps_from_an_api_to_s3_as_threads_do(
    gateway, strict_bucket, stac_api, declare, tiles
):
    from dask_gateway import Gateway

    with stac_api(tiles.items) as api:
        source, maps = f"{api}/collections/made-up-dem", f"{strict_bucket}/maps"
        path = declare(f'gateway = "{gateway}"\nworkers = 2', source, maps)
        assert [run_pipeline(path)["areas"][0]["status"] for _ in "12"] == [
            "published",
            "unchanged",
        ]
        assert bits(maps) == tiles.expected

        names = {}
        for cell in json.loads(NOTEBOOK.read_text())["cells"]:
            if cell["cell_type"] == "code":
                exec("".join(cell["source"]), names)
            if "parameters" in cell["metadata"].get("tags", []):
                names |= {"GATEWAY": gateway, "WORKERS": 1, "DEM": source, "AOI": AOI}
                names["OUT"] = f"{strict_bucket}/notebook"
        assert bits(names["run"]) == tiles.expected
    with Gateway(gateway) as server:
        assert not server.list_clusters()
    assert not [name for name in s3fs.S3FileSystem().find(strict_bucket) if "/." in name]
