"""Cross-validation: every row scored by a model that never saw its fold."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lsscloud.errors import InputError
from lsscloud.models.learner import Learner
from lsscloud.models.training.folds import random_folds, spatial_folds
from lsscloud.models.training.samples import Sample, recode
from lsscloud.options.training import ModelOptions

LEAST_ROWS = 10
#: Held-out rows, over all folds, on which each variable is shuffled.
_SHUFFLED_ROWS = 1500


def require_enough(rows: int, what: str, folds: int, note: str = "") -> None:
    """Refuse a class with too few rows to learn from, or to put some in every fold."""
    if rows < LEAST_ROWS:
        raise InputError(
            f"There are too few {what} to train on: {rows}, where a model needs {LEAST_ROWS}. "
            f"{note} Give more, or map with the default models, which need none."
        )
    if rows < folds:
        raise InputError(f"There are too few {what}, {rows}, for {folds} folds. Use fewer --folds.")


def require_scored(sample: Sample, scored: np.ndarray) -> None:
    """Refuse categories so local that most of a class has no held-out score."""
    if min(scored[sample.failed].mean(), scored[~sample.failed].mean()) < 0.25:
        raise InputError(
            f"Most rows have a category of {' or '.join(sample.categories)} that occurs in their "
            "fold alone, so skill cannot be measured. Merge the categories into broader ones."
        )


def folds_of(sample: Sample, count: int, seed: int) -> np.ndarray:
    """The fold of each row: by place where the rows have one, and else at random."""
    require_enough(sample.landslides, "landslides", count)
    require_enough(sample.absences, "absences", count)
    if sample.points is None:
        return random_folds(sample.failed, count, seed)
    folds = spatial_folds(sample.points, count, seed, anchors=sample.failed)
    if np.ptp(folds[~sample.failed]) == 0:
        raise InputError(
            f"All the absences lie in one of the {count} spatial folds, so a model would learn "
            "where they are, not what makes them stable. Draw them from all the mapped ground."
        )
    return folds


def splits(sample: Sample, folds: np.ndarray) -> Iterator[tuple[Sample, Sample]]:
    """For each fold in turn, the other rows and its own, with categories ordered by the others.

    A category that only the fold has becomes NaN.
    """
    for fold in np.unique(folds):
        seen, unseen = sample.take(folds != fold).ordered(), sample.take(folds == fold)
        values = recode(unseen.values, sample.names, sample.categories, seen.categories)
        yield seen, replace(unseen, values=values, categories=seen.categories)


def cross_validate(
    method: type[Learner], sample: Sample, folds: np.ndarray, recipe: ModelOptions
) -> tuple[np.ndarray, np.ndarray]:
    """The held-out score of each row, and how much the scores rely on each variable.

    Reliance is the mean squared change of the score when a variable is shuffled. For a calibrated
    model that is the permutation importance in Brier score, but free of the labels' noise.
    """
    rng = np.random.default_rng(recipe.seed)
    scores, reliance = np.empty(folds.size), np.zeros(len(sample.names))
    for fold, (seen, unseen) in zip(np.unique(folds), splits(sample, folds), strict=True):
        rows, learner, values = folds == fold, method.fit(seen, recipe, final=False), unseen.values
        scores[rows] = learner.scores_where_known(values)[0]
        known = rng.permutation(np.flatnonzero(~np.isnan(scores[rows])))
        known = known[: -(-_SHUFFLED_ROWS * known.size // folds.size)]
        for variable in range(reliance.size):
            shuffled = values[:, known]
            shuffled[variable] = rng.permutation(shuffled[variable])
            reliance[variable] += ((learner.scores(shuffled)[0] - scores[rows][known]) ** 2).sum()
    require_scored(sample, ~np.isnan(scores))
    return scores, reliance / (reliance.sum() or 1)
