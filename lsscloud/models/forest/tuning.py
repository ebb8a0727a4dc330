"""Choosing how many variables a forest's trees try at each split."""

import numpy as np

from lsscloud.models.forest.growing import grow
from lsscloud.models.forest.votes import Trees, VoteCounter
from lsscloud.models.training.samples import Sample
from lsscloud.models.training.validation import splits

CANDIDATES = 10
#: Each trial is small. The estimate below and the smoothing make up for it.
_TREES, _ROWS = 12, 600


def tune_split_variables(sample: Sample, folds: np.ndarray, seed: int) -> int:
    """The one of ten values, from 1 to all variables, with the best cross-validated Brier score."""
    tried = candidates(len(sample.names))
    if tried.size == 1:
        return 1
    losses = np.zeros(tried.size)
    for fold, (seen, unseen) in enumerate(splits(sample, folds)):
        rng = np.random.default_rng([seed, fold])
        seen = seen.take(rng.permutation(next(seen.balanced_sets(1, rng)))[:_ROWS])
        known = rng.permutation(np.flatnonzero(np.isfinite(unseen.values).all(axis=0)))
        unseen = unseen.take(known[: 10 * _ROWS])
        weights = np.where(unseen.failed, 1 / sample.landslides, 1 / sample.absences)
        for index, count in enumerate(tried):
            # The same bootstraps for every candidate, so that only the candidate differs.
            forest = grow(seen, _TREES, count, np.random.default_rng([seed, fold]))
            counter = VoteCounter(Trees.of(forest.estimators_), len(sample.names))
            share = counter.votes(unseen.values)[0] / _TREES
            # Less the noise of so few votes: an unbiased estimate for a forest of any size.
            squares = (share - unseen.failed) ** 2 - share * (1 - share) / (_TREES - 1)
            losses[index] += (weights * squares).sum()
    trend = np.polynomial.Polynomial.fit(np.log(tried), losses, min(2, tried.size - 1))
    return int(tried[trend(np.log(tried)).round(12).argmin()])


def candidates(variables: int) -> np.ndarray:
    """Ten different counts, or all there are, spread evenly in their logarithm."""
    count = min(CANDIDATES, variables)
    return np.maximum(np.rint(np.geomspace(1, variables, count)), 1 + np.arange(count)).astype(int)
