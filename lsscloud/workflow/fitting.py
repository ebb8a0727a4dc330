"""`fit`: a tested model from a table of samples."""

import os
import warnings
from functools import partial
from typing import Any

import numpy as np

from lsscloud import __version__
from lsscloud.errors import InputError, public_name
from lsscloud.evaluation.metrics import Tally, roc_auc
from lsscloud.models.learner import Learner
from lsscloud.models.logistic import one_thread
from lsscloud.models.trained.applicability import Applicability
from lsscloud.models.trained.learners import learner_for
from lsscloud.models.trained.model import TrainedModel
from lsscloud.models.trained.training_landslides import pack_points
from lsscloud.models.training.samples import Sample
from lsscloud.models.training.tables import read_sample
from lsscloud.models.training.validation import cross_validate, folds_of
from lsscloud.options.base import split_options
from lsscloud.options.computing import ComputeOptions
from lsscloud.options.signatures import takes
from lsscloud.options.training import ModelOptions, TableOptions
from lsscloud.storage.tables import read_table
from lsscloud.tiling.cluster import computing
from lsscloud.tiling.scheduling import in_order

OPTIONS = ModelOptions, TableOptions, ComputeOptions
#: What a sample table's ``attrs`` can say of the ground that it came from, and the defaults.
_GROUND = {"cell_size_m": None, "crs": None, "stream_area_m2": None, "by": "cell"}


@takes(*OPTIONS)
def fit(table: Any, label: str | None = None, positive: Any = None, **options: Any) -> TrainedModel:
    """Fit a model to a table of landslides and absences, and cross-validate it.

    Parameters
    ----------
    table
        A DataFrame, or a CSV, xlsx or Parquet file. Rows that lack a value are left out. With
        coordinate columns the folds are spatial; without, they are random, which flatters.
    label, positive
        The column that holds the two classes, and its value for a landslide.

    Examples
    --------
    >>> import pandas as pd
    >>> made_up = pd.DataFrame({"slope": range(40), "rock": ["shale", "granite"] * 20})
    >>> made_up["slid"] = (made_up.slope > 9) & (made_up.rock == "shale")
    >>> model = fit(made_up, label="slid", trees=50)
    >>> model.predict(pd.DataFrame({"slope": 30, "rock": ["shale", "granite", "chalk"]})).round()
    array([ 1.,  0., nan])
    """
    recipe, columns, where = split_options(
        options | {"label": label, "positive": positive}, *OPTIONS
    )
    method = learner_for(recipe)
    if not (method.takes_any_variable or columns.variables):
        columns = columns.model_copy(update={"variables": list(method.default_variables)})
    rows = read_table(table)
    sample = read_sample(rows, columns)
    method.check(list(sample.names), list(sample.categories))
    if len(columns.categorical) > len(sample.categories):
        raise InputError("A column of --categorical is not among --variables. Add it, or drop it.")
    if columns.table_crs and sample.points is None:
        raise InputError("--table-crs needs coordinates. Name their columns with --coordinates.")
    ground = {name: rows.attrs.get(name, default) for name, default in _GROUND.items()}
    ground["crs"] = sample.crs or ground["crs"]
    if columns.cell_size:
        ground["cell_size_m"] = [columns.cell_size] * 2
    landslides = None if sample.points is None else sample.points[sample.failed]
    with computing(where):
        return build(method, sample, recipe, ground, landslides, {"table": source_name(table)})


def source_name(source: Any) -> str | None:
    """What a run may call an input; None for one in memory."""
    return public_name(source) if isinstance(source, str | os.PathLike) else None


def build(
    method: type[Learner],
    sample: Sample,
    recipe: ModelOptions,
    ground: dict[str, Any],
    landslides: np.ndarray | None,
    sources: dict[str, Any],
    slope: np.ndarray | None = None,
) -> TrainedModel:
    """Tune, cross-validate and fit. `slope` is the rows' slope, where it is not a variable."""
    folds = folds_of(sample, recipe.folds, recipe.seed)
    recipe, ordered = method.tuned(sample, folds, recipe), sample.ordered()
    jobs: list[Any] = [
        partial(cross_validate, method, sample, folds, recipe),
        partial(method.fit, ordered, recipe),
    ]
    # Both settings are the whole process's, so one job must not undo them under the other.
    with one_thread(), warnings.catch_warnings():
        (scores, reliance), learner = in_order("train", jobs)
    sample = ordered

    names = list(sample.names)
    if slope is None and "slope" in names:
        slope = sample.values[names.index("slope")]
    summary = {
        "kind": method.kind,
        "learner": method.method or method.kind,
        "variables": names,
        "categories": dict(sample.categories),
        **{name: value for name, value in ground.items() if name != "crs"},
        "sample": {"landslides": sample.landslides, "absences": sample.absences},
        "seed": recipe.seed,
        "fitted": learner.settings(sample, recipe),
        "skill": _skill(sample, folds, scores, slope, recipe.seed),
        "class_breaks": learner.class_breaks(sample, scores),
        "reliance": dict(zip(names, reliance.round(5).tolist(), strict=True)),
        "frequency_ratios": {
            name: sample.frequency_ratios(name).round(4).tolist() for name in sample.categories
        },
        "sources": sources,
        "training_landslides": None
        if landslides is None
        else pack_points(landslides, ground["crs"]),
        "lsscloud_version": __version__,
    }
    table = sample.table()
    table.attrs = ground
    applicability = Applicability.fit(sample.values, reliance, folds, recipe.seed)
    return TrainedModel(summary, learner, applicability, table)


def _skill(
    sample: Sample, folds: np.ndarray, scores: np.ndarray, slope: np.ndarray | None, seed: int
) -> dict[str, Any]:
    scored = ~np.isnan(scores)
    failed, folds, scores = sample.failed[scored], folds[scored], scores[scored]
    tally = Tally.of(scores, failed)
    by_slope = None if slope is None else Tally.of(slope[scored], failed)
    # A fold that has only one class has no AUC of its own.
    fold_auc = [
        roc_auc(failed[own], scores[own]) if 0 < failed[own].sum() < own.sum() else None
        for own in folds == np.unique(folds)[:, None]
    ]
    low, high = tally.interval_over_folds([auc for auc in fold_auc if auc is not None], seed)
    return {
        "validation": "random" if sample.points is None else "spatial",
        "auc": tally.auc,
        "auc_low": low,
        "auc_high": high,
        "fold_auc": fold_auc,
        "slope_auc": by_slope and by_slope.auc,
        "roc": np.round(tally.roc(), 4).tolist(),
        "slope_roc": by_slope and np.round(by_slope.roc(), 4).tolist(),
        "unscored_rows": int((~scored).sum()),
    }
