"""The random forest of Maxwell et al. (2020): scikit-learn grows the trees, and each has a vote."""

import math
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from lsscloud.models.forest.growing import grow, grow_binned
from lsscloud.models.forest.tuning import tune_split_variables
from lsscloud.models.forest.votes import Trees, VoteCounter
from lsscloud.models.learner import Learner
from lsscloud.models.training.samples import Sample
from lsscloud.options.training import MAX_TREES, ModelOptions

#: A forest that is grown only to be tested gets about this many rows in all its trees together,
#: within these numbers of trees. Fewer trees can only understate its skill.
_TRIAL_ROWS = 750_000
_TRIAL_TREES = 50, 200
#: Up to the paper's size of sample, a tree draws as many rows as there are. Past it the draw grows
#: only as the square root, which keeps the skill and spares most of the time, in maps too.
_FULL_ROWS = 3000


def usual_split_variables(variables: int) -> int:
    """Breiman's rule of thumb."""
    return math.isqrt(variables)


@dataclass(frozen=True)
class Forest(Learner):
    """Several balanced forests, merged. They are the ensemble's members."""

    kind, title, colour = "forest", "Random forest", "#008a63"
    description = (
        "Trees that were trained on known landslides vote on each cell. The score is the share of "
        "them that find it more like the landslides than like the other ground."
    )
    options = ("trees", "forests", "split_variables", "full_bootstrap")
    default_variables, scale = ("default",), "score"

    trees: Trees
    forests: int
    split_variables: int
    variables: int

    @classmethod
    def tuned(cls, sample: Sample, folds: np.ndarray, recipe: ModelOptions) -> ModelOptions:
        tried = recipe.split_variables or tune_split_variables(sample, folds, recipe.seed)
        return recipe.model_copy(update={"split_variables": tried})

    @classmethod
    def fit(
        cls, sample: Sample, recipe: ModelOptions, final: bool = True, binned: bool = False
    ) -> Self:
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
        if binned:
            return cls(grow_binned(sample, sets, tried, drawn, rng), forests, tried, variables)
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

    def contributions(self, values: np.ndarray) -> tuple[float, np.ndarray]:
        return self.trees.contributions(values)

    def settings(self, sample: Sample, recipe: ModelOptions) -> dict[str, Any]:
        return {
            "trees": self.trees.count,
            "forests": self.forests,
            "split_variables": self.split_variables,
        }

    @staticmethod
    def facts(settings: dict[str, Any]) -> dict[str, str]:
        text = "{trees:,} in {forests} merged forests, trying {split_variables} of the variables"
        return {"Trees": f"{text.format(**settings)} at a split"}

    def estimator(self) -> Any:
        from lsscloud.models.forest.estimator import random_forest

        return random_forest(self.trees, self.variables, self.split_variables)


def _sizes(trees: int, forests: int) -> np.ndarray:
    """The trees in each forest, as the kernel groups them."""
    return np.diff(np.arange(forests + 1) * trees // forests)
