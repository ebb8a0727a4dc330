"""The main job: against the peer chain, at ten times the size, and on worker processes."""

import logging
import os
import shutil
import sys
import uuid
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from unittest import mock

import psutil
import rasterio
from affine import Affine
from distributed import Client

import lsscloud
from benchmarks.inputs import FOLDER, SCOTLAND
from benchmarks.timing import DATA, LSSCLOUD, Row, best_of, whole_process

CHAIN = "peer chain"


def command(dem, *options, runs=2):
    """Seconds and GiB of the quickest of some runs of ``lsscloud map``."""
    return min(_in_new_folder([*LSSCLOUD, "map", dem], options) for _ in range(runs))


@cache
def chain(dem):
    return _in_new_folder([sys.executable, Path(__file__).with_name("peer_chain.py"), dem])


def _in_new_folder(start, options=()):
    out = FOLDER / uuid.uuid4().hex
    try:
        return whole_process([*start, out, *options])
    finally:
        shutil.rmtree(out, ignore_errors=True)


@cache
def copies(count):
    """A folder of tiles: Scotland `count` times, two abreast."""
    folder = FOLDER / f"scotland-{count}"
    folder.mkdir()
    for number in range(count):
        with rasterio.open(shutil.copyfile(SCOTLAND, folder / f"{number}.tif"), "r+") as tile:
            tile.transform @= Affine.translation(number % 2 * tile.width, number // 2 * tile.height)
    return folder


def scotland():
    (seconds, memory), (peer, peer_memory) = command(SCOTLAND, runs=3), chain(SCOTLAND)
    note = f"{memory:.2f} GiB against {peer_memory:.1f}"
    return Row("`map`, Scotland (48 M cells)", seconds, CHAIN, peer, 5, note)


def ten_times():
    (seconds, memory), (small, _) = command(copies(10), runs=1), command(SCOTLAND)
    return Row("`map`, 480 M cells", seconds, "11 × 48 M cells", 11 * small, 1, f"{memory:.2f} GiB")


def half_basins_of_scotland():
    seconds, memory = command(SCOTLAND, "--units", "half-basins")
    job = "`map --units half-basins`, Scotland"
    return Row(job, seconds, CHAIN, chain(SCOTLAND)[0], note=f"{memory:.2f} GiB")


def half_basins():
    dem = DATA / "pakistan-balakot" / "dem.tif"
    whole, halves = (
        best_of(partial(lsscloud.map_susceptibility, dem, units=units))
        for units in ("catchments", "half-basins")
    )
    return Row("Half-basins, Balakot, from Python", halves, "1.5 × catchments", 1.5 * whole, 1)


@contextmanager
def cluster(workers):
    """Dask leaves its workers' settings in the environment, where they would slow the peers."""
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    with (
        mock.patch.dict(os.environ),
        Client(n_workers=workers, threads_per_worker=1, **loopback) as client,
    ):
        yield client


def worker_processes():
    def on_cluster(workers):
        with cluster(workers):
            lsscloud.demo(chunk=100)  # so that every worker has loaded its kernels
            out, before = FOLDER / f"cluster-{workers}", psutil.cpu_times()
            seconds = best_of(partial(lsscloud.map_susceptibility, dem, out), 1)
            stolen = getattr(psutil.cpu_times(), "steal", 0) - getattr(before, "steal", 0)
        shutil.rmtree(out)
        return seconds, stolen / psutil.cpu_count()

    dem, job = copies(10), "`map_susceptibility`, 480 M cells, two worker processes"
    # In turns, so that both meet the same spells of a busy machine.
    turns = [(on_cluster(2), on_cluster(1)) for _ in range(3)]
    two, one = map(min, zip(*turns, strict=True))
    ratios = ", ".join(f"{peer[0] / ours[0]:.2f}×" for ours, peer in turns)
    withheld = f"the host withheld the cores for {two[1]:.1f} s, and {one[1]:.1f} s of the peer's"
    note = f"turn by turn {ratios}; {withheld}"
    return Row(job, two[0], "one worker process", one[0], 1.7, note)


JOBS = [scotland, ten_times, half_basins, half_basins_of_scotland, worker_processes]
