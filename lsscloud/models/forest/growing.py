"""scikit-learn grows the trees."""

from typing import Any

import dask
import numpy as np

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
