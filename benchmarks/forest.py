"""A forest's predictions, its training, and a map made with it."""

import os
import tempfile
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import lsscloud
from benchmarks.inputs import FOLDER, SCOTLAND, scotland
from benchmarks.timing import DATA, LSSCLOUD, Row, best_of, whole_process

BALAKOT, MODEL = DATA / "pakistan-balakot", FOLDER / "trained.model"
CATEGORIES = ["steve", "dspm", "drain"]
TARGET_CELLS_PER_SECOND = 0.8e6


def _rows(count: int, noise: float) -> pd.DataFrame:
    """Rows of the forest paper's table, with a share of `noise` to make any number distinct."""
    table = pd.read_csv(DATA / "wv-maxwell-table" / "lsm_data2.csv")
    table = table.sample(count, replace=count > len(table), random_state=0)
    quantities = table.columns.difference(["class", *CATEGORIES])
    table[quantities] *= np.random.default_rng(0).normal(1, noise, (count, quantities.size))
    return table.reset_index(drop=True)


@cache
def _papers_forest():
    return lsscloud.fit(_rows(3000, 0), categorical=CATEGORIES)


def _predictions(job: str, model, rows: int, peer: str, predict, target: float) -> Row:
    """The peer gets its rows as a ready float32 array; lsscloud gets the DataFrame."""
    table = _rows(rows, 0.1)
    encoded = np.ascontiguousarray(model.encode(table))
    seconds = best_of(lambda: model.predict(table))
    note = f"{rows / seconds / 1e3:,.0f} k rows/s"
    return Row(job, seconds, peer, best_of(lambda: predict(encoded), 2), target, note)


def predict_scikit_learn() -> Row:
    model = _papers_forest()
    job = "Forest of 500 trees on 3,000 rows: 100,000 predictions, one thread"
    return _predictions(job, model, 100_000, "scikit-learn", model.estimator.predict_proba, 10)


def predict_daal4py() -> Row:
    import daal4py
    import treelite

    daal4py.daalinit(1)
    model = _papers_forest()
    with warnings.catch_warnings(action="ignore"):  # that it treats a forest as a regression
        peer = daal4py.mb.convert_model(treelite.sklearn.import_model(model.estimator))
    return _predictions("The same", model, 100_000, "daal4py", peer.predict, 5)


def predict_large_forest() -> Row:
    table = _rows(100_000, 0.1)
    # Labels as noisy as a real inventory's, which make for deep trees.
    flipped = np.random.default_rng(1).random(len(table)) < 0.1
    table["class"] = (table["class"] == "slopeD") ^ flipped
    recipe = {"trees": 50, "folds": 2, "split_variables": 6, "full_bootstrap": True}
    model = lsscloud.fit(table, categorical=CATEGORIES, **recipe)
    job = "Forest of 50 trees, each on 100,000 rows: 100,000 predictions, one thread"
    return _predictions(job, model, 100_000, "scikit-learn", model.estimator.predict_proba, 2)


def _train(folder: Path, name: str, *options: object) -> tuple[float, float]:
    inputs = folder / "dem.tif", folder / name
    return whole_process([*LSSCLOUD, "train", *inputs, MODEL, "--overwrite", *options])


def train_balakot() -> Row:
    seconds = min(_train(BALAKOT, "landslides.gpkg")[0] for _ in range(2))
    return Row("`train` on Balakot, whole process", seconds, "the limit", 5, 1)


def study_balakot() -> Row:
    _train(BALAKOT, "landslides.gpkg")
    command = [*LSSCLOUD, "study", MODEL.with_suffix(".samples.parquet"), FOLDER / "forest-study"]
    seconds = min(whole_process([*command, "--overwrite"])[0] for _ in range(2))
    return Row("`study` of Balakot's sample, whole process", seconds, "the limit", 30, 1)


def train_a_million() -> Row:
    """Made-up landslides on random land of Scotland's northern half."""
    dem = lsscloud.open_dem(SCOTLAND)
    land = np.flatnonzero(scotland()[: dem.y.size // 2] > 10)
    rows, columns = np.divmod(np.random.default_rng(0).choice(land, 10**6, False), dem.x.size)
    table = pd.DataFrame({"x": dem.x.values[columns], "y": dem.y.values[rows]})
    table.to_csv(path := FOLDER / "million.csv", index=False)
    seconds, gib = _train(SCOTLAND.parent, str(path))
    note = f"{gib:.2f} GiB, where the limit is 1.5"
    return Row("`train` on a million made-up landslides", seconds, "none", seconds, None, note)


def map_with_forest() -> Row:
    area, dem = BALAKOT, SCOTLAND
    with tempfile.TemporaryDirectory() as folder:
        model = os.path.join(folder, "forest.model")
        lsscloud.train(area / "dem.tif", area / "landslides.gpkg", model, resolution=50)
        command = [*LSSCLOUD, "map", dem, os.path.join(folder, "run"), "--model", model]
        seconds, gib = whole_process(command)
    cells = lsscloud.open_dem(dem).size
    job = "`map` of 48 M cells with 500 trees on Balakot's landslides, whole process"
    note = f"{cells / seconds / 1e6:.2f} M cells/s, {gib:.2f} GiB"
    return Row(job, seconds, "0.8 M cells/s", cells / TARGET_CELLS_PER_SECOND, 1, note)


JOBS = [
    predict_scikit_learn,
    predict_daal4py,
    predict_large_forest,
    train_balakot,
    study_balakot,
    train_a_million,
    map_with_forest,
]
