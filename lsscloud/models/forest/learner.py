"""The random forest of Maxwell et al. (2020): scikit-learn grows the trees, and each has a vote."""

import math
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import dask
import numpy as np

from lsscloud.models.forest.votes import Trees, VoteCounter
from lsscloud.models.training.samples import Sample
from lsscloud.options.training import MAX_TREES, ModelOptions

#: A forest that is grown only to be tested gets about this many rows in all its trees together,
#: within these numbers of trees. Fewer trees can only understate its skill.
_TRIAL_ROWS = 750_000
_TRIAL_TREES = 50, 200
#: Up to the paper's size of sample, a tree draws as many rows as there are. Past it the draw grows
#: only as the square root, which keeps the skill and spares most of the time, in maps too.
_FULL_ROWS = 3000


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


def usual_split_variables(variables: int) -> int:
    """Breiman's rule of thumb."""
    return math.isqrt(variables)


@dataclass(frozen=True)
class Forest:
    """Several balanced forests, merged. They are the ensemble's members."""

    trees: Trees
    forests: int
    split_variables: int
    variables: int

    @classmethod
    def fit(cls, sample: Sample, recipe: ModelOptions, final: bool = True) -> Self:
        total, variables = recipe.trees, len(sample.names)
        drawn = 2 * min(sample.landslides, sample.absences)
        if not recipe.full_bootstrap:
            drawn = min(drawn, math.isqrt(_FULL_ROWS * drawn))
        if not final:
            total = min(total, int(np.clip(_TRIAL_ROWS // drawn, *_TRIAL_TREES)))
        forests = min(recipe.forests, total)
        tried = min(recipe.split_variables or usual_split_variables(variables), variables)
        rng = np.random.default_rng(recipe.seed)
        sets = zip(sample.balanced_sets(forests, rng), _sizes(total, forests), strict=True)
        grown = [
            grow(sample.take(rows), size, tried, rng, max_samples=drawn) for rows, size in sets
        ]
        return cls(Trees.of([tree for one in grown for tree in one]), forests, tried, variables)

    @classmethod
    def restore(cls, arrays: dict[str, np.ndarray], category_counts: list[int]) -> Self:
        trees = Trees(*(arrays[field.name] for field in fields(Trees)))
        trees.verify(len(category_counts))
        forests, split_variables = map(int, arrays["settings"])
        if not 1 <= forests <= trees.count <= MAX_TREES:
            raise ValueError("its number of trees is impossible")
        return cls(trees, forests, split_variables, len(category_counts))

    def arrays(self) -> dict[str, np.ndarray]:
        return vars(self.trees) | {"settings": np.array([self.forests, self.split_variables])}

    @cached_property
    def _counter(self) -> VoteCounter:
        return VoteCounter(self.trees, self.variables)

    def scores(self, values: np.ndarray) -> np.ndarray:
        votes = self._counter.votes(values, self.forests)
        voters = np.r_[self.trees.count, _sizes(self.trees.count, self.forests)]
        return np.vstack([votes.sum(axis=0, dtype=votes.dtype), votes]) / voters[:, None]

    def settings(self, names: list[str]) -> dict[str, Any]:
        return {
            "trees": self.trees.count,
            "forests": self.forests,
            "split_variables": self.split_variables,
        }

    def design(self, values: np.ndarray) -> np.ndarray:
        return values

    def estimator(self) -> Any:
        from lsscloud.models.trained.estimators import random_forest

        return random_forest(self.trees, self.variables, self.split_variables)


def _sizes(trees: int, forests: int) -> np.ndarray:
    """The trees in each forest, as the kernel groups them."""
    return np.diff(np.arange(forests + 1) * trees // forests)
