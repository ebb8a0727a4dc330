"""The same jobs through each way in, and the time it takes to start."""

import os
from functools import partial
from unittest import mock

import lsscloud
from benchmarks.inputs import FOLDER, SCOTLAND
from benchmarks.mapping import CHAIN, chain, cluster
from benchmarks.timing import DATA, LSSCLOUD, Row, best_of, whole_process

BALAKOT = DATA / "pakistan-balakot"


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


def command_against_function(name, function, *paths, **options):
    """A command has no peer but its own function, which shows what starting a process adds."""
    flags = [f"--{option}" for option in options]
    whole, warm = seconds(name, *paths, *flags), best_of(partial(function, *paths, **options), 1)
    return Row(f"`{name}`, Balakot, whole process", whole, "the function, warm", warm, None)


def train():
    paths = BALAKOT / "dem.tif", BALAKOT / "landslides.gpkg", FOLDER / "balakot.model"
    return command_against_function("train", lsscloud.train, *paths, overwrite=True)


def balakot_run():
    return lsscloud.map_susceptibility(BALAKOT / "dem.tif").url


def evaluate():
    paths = balakot_run(), BALAKOT / "landslides.gpkg"
    return command_against_function("evaluate", lsscloud.evaluate, *paths)


def summarize():
    paths = balakot_run(), BALAKOT / "landslides.gpkg", FOLDER / "summary.parquet"
    return command_against_function("summarize", lsscloud.summarize, *paths, overwrite=True)


def export():
    paths = balakot_run(), FOLDER / "gis"
    return command_against_function("export", lsscloud.export, *paths, overwrite=True)


JOBS = [
    show_help,
    first_demo,
    second_demo,
    map_from_python,
    map_from_a_pipeline,
    map_on_a_scheduler,
    train,
    evaluate,
    summarize,
    export,
]
