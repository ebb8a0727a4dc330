"""Growing trees. scikit-learn grows those of every model.

A study grows some 14,000 only to score them once, which took most of its time in scikit-learn.
So those are grown on binned variables, by a kernel.
"""

from collections.abc import Iterable
from typing import Any

import dask
import numpy as np

from lsscloud.kernels import growing
from lsscloud.models.forest.votes import Trees
from lsscloud.models.training.samples import Sample

_LEAF_ROWS = 3


def grow(
    sample: Sample,
    trees: int,
    split_variables: int,
    rng: np.random.Generator,
    **limits: Any,
) -> Any:
    """A scikit-learn forest, the same on any number of threads. `limits` are passed on to it."""
    from sklearn import config_context
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(
        trees,
        max_features=min(split_variables, len(sample.names)),
        random_state=int(rng.integers(2**32)),
        # On a small sample the threads would only queue for the interpreter.
        n_jobs=dask.config.get("num_workers", None) or -1 if sample.values.size > 10_000 else 1,
        **limits,
    )
    with config_context(assume_finite=True, skip_parameter_validation=True):
        return forest.fit(sample.values.T, sample.failed)


def grow_extra_trees(
    sample: Sample, trees: int, split_variables: int, drawn: int, rng: np.random.Generator
) -> list[Any]:
    """Extremely randomised trees (Geurts et al. 2006), each on its own `drawn` rows of each class.

    A scikit-learn forest would give all its trees the same few absences, or unequal classes.
    """
    from sklearn import config_context
    from sklearn.tree import ExtraTreeClassifier

    table, classes = (
        sample.values.T.copy(),
        [np.flatnonzero(~sample.failed), np.flatnonzero(sample.failed)],
    )
    failed, state, grown = np.repeat([0, 1], drawn), np.random.RandomState(rng.integers(2**32)), []
    with config_context(skip_parameter_validation=True):
        for _ in range(trees):
            rows = np.concatenate([rng.choice(own, drawn, replace=False) for own in classes])
            tree = ExtraTreeClassifier(
                max_features=split_variables, min_samples_leaf=_LEAF_ROWS, random_state=state
            )
            grown.append(tree.fit(table[rows], failed, check_input=False))
    return grown


def grow_binned(
    sample: Sample,
    forests: Iterable[tuple[np.ndarray, int]],
    split_variables: int,
    drawn: int,
    rng: np.random.Generator,
) -> Trees:
    """For the rows and size of each of `forests`, trees on bootstraps of `drawn` of those rows."""
    edges, bins = np.zeros((len(sample.names), growing.BINS)), np.empty(sample.values.shape, "u1")
    for own_edges, own_bins, values in zip(edges, bins, sample.values, strict=True):
        distinct = np.unique(values).astype(float)
        middles = (distinct[1:] + distinct[:-1]) / 2
        if middles.size >= growing.BINS:
            middles = middles[np.arange(1, growing.BINS) * middles.size // growing.BINS]
        own_edges[: middles.size], own_bins[:] = middles, np.searchsorted(middles, values)
    failed, room, trees = sample.failed.astype("u1"), np.empty((2 * drawn, 7), np.int32), []
    for rows, size in forests:
        for seed in rng.integers(2**63, size=size):
            bootstrap = rng.choice(rows, drawn).astype(np.uint32)
            count = growing.grow_tree(bins, failed, bootstrap, split_variables, seed, room)
            trees.append(room[:count].copy())
    left, right, variable, cut, *counts, _ = np.concatenate(trees).T.copy()
    starts, weights = np.cumsum([0, *map(len, trees)]), np.column_stack(counts)
    return Trees(starts, left, right, variable, edges[variable, cut], weights, weights.sum(axis=1))
