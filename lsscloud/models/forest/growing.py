"""scikit-learn grows the trees."""

from typing import Any

import dask
import numpy as np

from lsscloud.models.training.samples import Sample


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
