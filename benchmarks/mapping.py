"""The main job: against the peer chain, and at ten times the size."""

import logging
import os
import shutil
import sys
import uuid
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from unittest import mock

from distributed import Client

import lsscloud
from benchmarks.inputs import FOLDER, SCOTLAND, mountains
from benchmarks.timing import DATA, LSSCLOUD, Row, best_of, whole_process

CHAIN = "peer chain"
#: The job that the chain does.
MORPHOMETRIC = "--model", "morphometric", "--runout", "none"
SMALL, LARGE = (6_000, 8_000), (19_200, 25_000)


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


def scotland():
    (seconds, memory), (peer, peer_memory) = (
        command(SCOTLAND, *MORPHOMETRIC, runs=3),
        chain(SCOTLAND),
    )
    note = f"{memory:.2f} GiB against {peer_memory:.1f}"
    target = 10 if "avx512f" in Path("/proc/cpuinfo").read_text() else 8
    return Row("The morphometric map, Scotland (48 M cells)", seconds, CHAIN, peer, target, note)


def default_map():
    seconds, memory = command(SCOTLAND)
    return Row(
        "The default map, Scotland", seconds, CHAIN, chain(SCOTLAND)[0], 4, f"{memory:.2f} GiB"
    )


def half_basins_of_scotland():
    seconds, memory = command(SCOTLAND, *MORPHOMETRIC, "--units", "half-basins", runs=1)
    job = "The morphometric map with half-basins, Scotland"
    return Row(job, seconds, CHAIN, chain(SCOTLAND)[0], note=f"{memory:.2f} GiB")


def _ten_times(job, *options):
    small, large = (command(mountains(*shape), *options, runs=1) for shape in (SMALL, LARGE))
    note = f"{large[1]:.2f} GiB, of 1.5 allowed; {small[1]:.2f} GiB for 48 M cells"
    return Row(f"{job}, 480 M cells of 10 m", large[0], "11 × 48 M cells", 11 * small[0], 1, note)


def ten_times():
    return _ten_times("The default map")


def ten_times_with_half_basins():
    return _ten_times("The default map with half-basins", "--units", "half-basins")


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


JOBS = [
    scotland,
    default_map,
    half_basins_of_scotland,
    half_basins,
    ten_times,
    ten_times_with_half_basins,
]
