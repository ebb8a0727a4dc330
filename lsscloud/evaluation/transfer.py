"""How well models carry over to new ground: the comparison of Woodard & Mirus (2025)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from lsscloud.errors import InputError
from lsscloud.evaluation.metrics import Tally
from lsscloud.models.logistic import regress
from lsscloud.models.training.folds import spatial_folds
from lsscloud.tiling.streaming import stream

FOLDS = REPEATS = 10
TEST_SHARE = 0.3
_LEAST_FAILED_UNITS = 20


@dataclass(frozen=True)
class _Units:
    predictors: np.ndarray
    landslides: np.ndarray
    others: np.ndarray
    fixed: dict[str, np.ndarray]

    def trial(
        self, clusters: np.ndarray, training: np.ndarray, held_out: np.ndarray, seed: int
    ) -> dict[tuple[str, str], float]:
        """Fit both regressions to the `training` units, and score everything on all `held_out`."""
        failed = self.landslides > 0
        samples = {
            "LR(1:1)": _one_to_one(failed, clusters, training, seed),
            "LR(all)": np.flatnonzero(training),
        }
        scores = {}
        for name, rows in samples.items():
            coefficients, intercept = regress(self.predictors[rows], failed[rows])
            scores[name] = (
                1 + np.tanh((self.predictors[held_out] @ coefficients + intercept) / 2)
            ) / 2
        scores |= {name: values[held_out] for name, values in self.fixed.items()}
        found = {}
        for name, values in scores.items():
            tally = Tally.of(values, self.landslides[held_out], self.others[held_out])
            found[name, "brier"] = Tally.of(values, failed[held_out]).brier
            found[name, "emd"], found[name, "auc"] = tally.emd, tally.auc
        return found


def require_foldable(units: pd.DataFrame) -> None:
    """Refuse units whose ``landslides`` are in too few of them, or in nearly all."""
    failed = units["landslides"] > 0
    if min(failed.sum(), (~failed).sum()) < _LEAST_FAILED_UNITS:
        raise InputError(
            f"There are too few slope units to fold: {failed.sum()} with landslides and "
            f"{(~failed).sum()} without, and {FOLDS} folds with a test set need "
            f"{_LEAST_FAILED_UNITS} of each. Leave out --compare, or map smaller units with "
            "--stream-area."
        )


def compare_transfer(
    units: pd.DataFrame, predictors: list[str], fixed: list[str], seed: int
) -> dict[str, Any]:
    """Cross-validate logistic regressions on `predictors`, beside the untrained scores `fixed`.

    `units` also has ``x``, ``y``, and the counts of ``landslides`` and of ``others`` cells.
    """
    failed = units["landslides"].to_numpy() > 0
    table = _Units(
        units[predictors].to_numpy(float),
        units["landslides"].to_numpy(),
        units["others"].to_numpy(),
        {name: units[name].to_numpy() for name in fixed},
    )
    rng, test = np.random.default_rng(seed), np.zeros(failed.size, bool)
    for members in (np.flatnonzero(failed), np.flatnonzero(~failed)):
        test[rng.choice(members, round(TEST_SHARE * members.size), replace=False)] = True

    def trials() -> Iterator[partial[dict[tuple[str, str], float]]]:
        for _ in range(REPEATS):
            # Clustered on the landslides, since a fold without any has no EMD.
            clusters = spatial_folds(units[["x", "y"]].to_numpy(), FOLDS, draw(), failed & ~test)
            for fold in np.unique(clusters[failed & ~test]):
                held_out = ~test & (clusters == fold)
                yield partial(table.trial, clusters, ~test & ~held_out, held_out, draw())
        yield partial(table.trial, clusters, ~test, test, draw())

    def draw() -> int:
        return int(rng.integers(2**32))

    *folds, final = stream("cross-validate", trials(), FOLDS * REPEATS + 1)
    models: dict[str, dict[str, Any]] = {}
    for (name, metric), on_test in final.items():
        values = np.array([fold[name, metric] for fold in folds])
        low, median, high = np.quantile(values, [0.25, 0.5, 0.75]).tolist()
        models.setdefault(name, {})[metric] = {
            "median": median,
            "quartiles": [low, high],
            "test": on_test,
            "folds": values.round(6).tolist(),
        }
    return {"units": failed.size, "units_with_landslides": int(failed.sum()), "models": models}


def _one_to_one(
    failed: np.ndarray, clusters: np.ndarray, training: np.ndarray, seed: int
) -> np.ndarray:
    """The training units with landslides, and as many without from each one's own cluster."""
    rng, rows = np.random.default_rng(seed), [np.flatnonzero(training & failed)]
    for cluster, count in zip(*np.unique(clusters[rows[0]], return_counts=True), strict=True):
        stable = np.flatnonzero(training & ~failed & (clusters == cluster))
        rows.append(rng.choice(stable, min(count, stable.size), replace=False))
    return np.concatenate(rows)
