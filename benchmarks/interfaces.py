"""The main job through each way in, and the time it takes to start."""

import os
from functools import partial
from unittest import mock

import lsscloud
from benchmarks.inputs import FOLDER, SCOTLAND
from benchmarks.mapping import CHAIN, chain, cluster
from benchmarks.timing import LSSCLOUD, Row, best_of, whole_process


def seconds(*arguments, runs=2):
    return min(whole_process([*LSSCLOUD, *arguments])[0] for _ in range(runs))


def show_help():
    return Row("`lsscloud --help`", seconds("--help"), "the limit", 0.5, 1)


def first_demo():
    with mock.patch.dict(os.environ, NUMBA_CACHE_DIR=str(FOLDER / "no-kernels")):
        first = seconds("demo", FOLDER / "first-demo", runs=1)
    return Row("`demo`, with nothing compiled", first, "the limit", 25, 1)


def second_demo():
    return Row("`demo`, again", seconds("demo", FOLDER / "demo", "--overwrite"), "the limit", 5, 1)


def map_from_python():
    job = partial(lsscloud.map_susceptibility, SCOTLAND, FOLDER / "python", overwrite=True)
    return Row("`map_susceptibility`, Scotland", best_of(job, 2), CHAIN, chain(SCOTLAND)[0])


def map_from_a_pipeline():
    pipeline = FOLDER / "scotland.toml"
    pipeline.write_text(f"destination = 'pipeline'\nkeep = 1\n[dem]\nsource = '{SCOTLAND}'")
    return Row(
        "`run`, Scotland", seconds("run", pipeline, "--overwrite"), CHAIN, chain(SCOTLAND)[0]
    )


def map_on_a_scheduler():
    with cluster(2) as client:
        address = client.scheduler.address
        taken = seconds("map", SCOTLAND, FOLDER / "remote", "--overwrite", "--scheduler", address)
    return Row("`map --scheduler`, Scotland, two processes", taken, CHAIN, chain(SCOTLAND)[0])


JOBS = [
    show_help,
    first_demo,
    second_demo,
    map_from_python,
    map_from_a_pipeline,
    map_on_a_scheduler,
]
