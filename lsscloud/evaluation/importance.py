"""Permutation importance, plain and conditional (Strobl et al. 2008, in the form of R's permimp).

Shuffling a variable among a tree's out-of-bag rows raises the tree's error by its importance. But
a mere copy of a cause looks important too, so the conditional form shuffles it only among rows that
the tree cannot tell apart by the variables associated with it.
"""

from typing import Any

import numpy as np

from lsscloud.models.training.samples import Sample

#: A variable is conditioned on when 1 - p of its χ² association exceeds this.
ASSOCIATION = 0.95
#: Out-of-bag rows for each tree, at most.
_ROWS = 2000


def permutation_importance(
    forest: Any, sample: Sample, conditional: bool, rng: np.random.Generator
) -> np.ndarray:
    """For each variable, the mean rise in the error of the trees of `forest`, grown on `sample`."""
    total = np.zeros(len(sample.names))
    for tree, drawn in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        unseen = np.flatnonzero(np.bincount(drawn, minlength=sample.failed.size) == 0)
        used = np.unique(tree.tree_.feature[tree.tree_.children_left >= 0])
        if unseen.size and used.size:
            rows = sample.take(rng.permutation(unseen)[:_ROWS])
            total[used] += _rise_in_error(tree.tree_, rows, used, conditional, rng)
    return total / len(forest.estimators_)


def _rise_in_error(
    tree: Any, unseen: Sample, used: np.ndarray, conditional: bool, rng: np.random.Generator
) -> np.ndarray:
    rows, votes = unseen.values.T.copy(), tree.value[:, 0].argmax(axis=1)

    def error() -> float:
        return np.mean(votes[tree.apply(rows)] != unseen.failed)

    cells = np.zeros((used.size, len(rows)), np.uint64)
    if conditional:
        cells = _cells(np.array([_binned(tree, rows, variable) for variable in used]), rng)
    before, after = error(), []
    for variable, cell in zip(used, cells, strict=True):
        values, shuffled = unseen.values[variable], rng.permutation(cell.size)
        donors = shuffled[np.argsort(cell[shuffled], kind="stable")]
        rows[np.argsort(cell, kind="stable"), variable] = values[donors]
        after.append(error())
        rows[:, variable] = values
    return np.array(after) - before


def _binned(tree: Any, rows: np.ndarray, variable: int) -> np.ndarray:
    """Each row's interval between the tree's split points, numbered without gaps."""
    points = np.sort(tree.threshold[tree.feature == variable])
    return np.unique(np.searchsorted(points, rows[:, variable]), return_inverse=True)[1]


def _cells(bins: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """``[variable, row]``: a label for the row's cell in the grid of the variable's associates."""
    conditions = association(bins) > ASSOCIATION
    np.fill_diagonal(conditions, False)
    # A sum of random 64-bit numbers, one for each bin, is as good as a number for each cell.
    labels = rng.integers(2**64, size=(len(bins), bins.max() + 1), dtype=np.uint64)
    return conditions.astype(np.uint64) @ np.take_along_axis(labels, bins, axis=1)


def association(bins: np.ndarray) -> np.ndarray:
    """1 - p of Pearson's χ² test between each pair of the variables in ``bins[variable, row]``."""
    from scipy.special import chdtr

    sizes, rows = bins.max(axis=1) + 1, bins.shape[1]
    starts = np.cumsum(sizes) - sizes
    member = np.zeros((sizes.sum(), rows), np.float32)
    member[bins + starts[:, None], np.arange(rows)] = 1
    together = (member @ member.T).astype(float)
    terms = together**2 / np.outer(together.diagonal(), together.diagonal())
    sums = np.add.reduceat(np.add.reduceat(terms, starts, axis=0), starts, axis=1)
    freedom = np.outer(sizes - 1, sizes - 1)
    return np.where(freedom > 0, chdtr(np.maximum(freedom, 1), rows * np.maximum(sums - 1, 0)), 0)
