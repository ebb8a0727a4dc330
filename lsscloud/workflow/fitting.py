"""`fit`: a tested model from a table of samples."""

import os
from typing import Any

import numpy as np

from lsscloud import __version__
from lsscloud.errors import InputError, redact
from lsscloud.evaluation.metrics import Tally, roc_auc
from lsscloud.layers.classes import LANDSLIDE_SHARES
from lsscloud.models import slope_relief
from lsscloud.models.forest.tuning import tune_split_variables
from lsscloud.models.trained.applicability import Applicability
from lsscloud.models.trained.learners import LEARNERS, kind_of
from lsscloud.models.trained.model import TrainedModel
from lsscloud.models.trained.training_landslides import pack_points
from lsscloud.models.training.samples import Sample
from lsscloud.models.training.tables import read_sample
from lsscloud.models.training.validation import cross_validate, folds_of
from lsscloud.options.base import split_options
from lsscloud.options.computing import ComputeOptions
from lsscloud.options.training import ModelOptions, TableOptions
from lsscloud.storage.tables import read_table
from lsscloud.tiling.cluster import computing
from lsscloud.tiling.progress import stage

#: What a sample table's ``attrs`` can say of the ground that it came from, and the defaults.
_GROUND = {"cell_size_m": None, "crs": None, "stream_area_m2": None, "by": "cell"}


def fit(table: Any, label: str | None = None, positive: Any = None, **options: Any) -> TrainedModel:
    """Fit a model to a table of landslides and absences, and cross-validate it.

    Parameters
    ----------
    table
        A DataFrame, or a CSV, xlsx or Parquet file. Rows that lack a value are left out. With
        coordinate columns the folds are spatial; without, they are random, which flatters.
    label, positive
        The column that holds the two classes, and its value for a landslide.
    **options
        ``kind`` (``"forest"``, ``"logistic"`` or ``"slope-relief"``), ``seed`` and ``folds``;
        the columns ``variables``, ``categorical`` and ``coordinates``; a forest's ``trees``,
        ``forests``, ``split_variables`` and ``full_bootstrap``; a logistic model's ``sampling``;
        a threshold's ``curve``; and ``workers``.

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
        options | {"label": label, "positive": positive}, ModelOptions, TableOptions, ComputeOptions
    )
    if recipe.kind == "slope-relief":
        columns = columns.model_copy(update={"variables": threshold_columns(columns.variables)})
    rows = read_table(table)
    sample = read_sample(rows, columns)
    ground = {name: rows.attrs.get(name, default) for name, default in _GROUND.items()}
    landslides = None if sample.points is None else sample.points[sample.failed]
    with computing(where):
        return build(sample, recipe, ground, landslides, {"table": source_name(table)})


def source_name(source: Any) -> str | None:
    """The path or URL of an input, without any token; None for one in memory."""
    return redact(os.fspath(source)) if isinstance(source, str | os.PathLike) else None


def threshold_columns(given: list[str] | None) -> list[str]:
    """The names of the slope-relief threshold's two variables."""
    if given and len(given) != len(slope_relief.VARIABLES):
        raise InputError(
            "The slope-relief threshold takes two variables: slope in degrees, then relief in "
            f"metres. Name just those in --variables, not {', '.join(given)}."
        )
    return given or list(slope_relief.VARIABLES)


def build(
    sample: Sample,
    recipe: ModelOptions,
    ground: dict[str, Any],
    landslides: np.ndarray | None,
    sources: dict[str, Any],
    slope: np.ndarray | None = None,
) -> TrainedModel:
    """Tune, cross-validate and fit. `slope` is the rows' slope, where it is not a variable."""
    kind, folds = kind_of(recipe), folds_of(sample, recipe.folds, recipe.seed)
    if kind == "slope_relief" and sample.categories:
        raise InputError(f"Slope and relief must be numbers, but {[*sample.categories]} is not.")
    with stage("train", 3) as advance:
        if kind == "forest" and recipe.split_variables is None:
            tuned = tune_split_variables(sample, folds, recipe.seed)
            recipe = recipe.model_copy(update={"split_variables": tuned})
        advance()
        scores, reliance = cross_validate(sample, folds, recipe)
        advance()
        sample = sample.ordered()
        learner = LEARNERS[kind].fit(sample, recipe)
        advance()

    names = list(sample.names)
    if slope is None and "slope" in names:
        slope = sample.values[names.index("slope")]
    summary = {
        "kind": kind,
        "variables": names,
        "categories": dict(sample.categories),
        **{name: value for name, value in ground.items() if name != "crs"},
        "sample": {"landslides": sample.landslides, "absences": sample.absences},
        "seed": recipe.seed,
        "fitted": learner.settings(names)
        | ({"sampling": recipe.sampling} if kind == "logistic" else {}),
        "skill": _skill(sample, folds, scores, slope, recipe.seed),
        "class_breaks": _class_breaks(kind, scores[sample.failed]),
        "reliance": dict(zip(names, reliance.round(5).tolist(), strict=True)),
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
    low, high = tally.interval(seed)
    return {
        "validation": "random" if sample.points is None else "spatial",
        "auc": tally.auc,
        "auc_low": low,
        "auc_high": high,
        # A fold that has only one class has no AUC of its own.
        "fold_auc": [
            roc_auc(failed[own], scores[own]) if 0 < failed[own].sum() < own.sum() else None
            for own in folds == np.unique(folds)[:, None]
        ],
        "slope_auc": by_slope and by_slope.auc,
        "roc": np.round(tally.roc(), 4).tolist(),
        "slope_roc": by_slope and np.round(by_slope.roc(), 4).tolist(),
        "unscored_rows": int((~scored).sum()),
    }


def _class_breaks(kind: str, held_out: np.ndarray) -> dict[str, Any]:
    # The threshold's score is a share of a block, which a landslide's own cell does not give.
    if kind == "slope_relief":
        return {"scores": [0.2, 0.4, 0.6, 0.8], "landslide_shares": None}
    breaks = np.nanquantile(held_out, 1 - np.array(LANDSLIDE_SHARES), method="lower")
    return {"scores": breaks.tolist(), "landslide_shares": list(LANDSLIDE_SHARES)}
